// What the user has chosen, which lives in the URL's fragment, and the sums that follow from it.
import {Lines} from './lines.js';
import {listMetrics, once, Sums} from './sums.js';
import {buildTree} from './tree.js';

/** @typedef {import('./data.js').Data} Data */
/** @typedef {import('./sums.js').Metric} Metric */
/** @typedef {Record<string, string | number | null>} Changes null removes a key */

export class Scene {
  /**
   * @param {Data} data
   * @param {(isWhole: boolean) => void} render
   */
  constructor(data, render) {
    this.data = data;
    this.about = data.about;
    this.render = render;
    this.metrics = listMetrics(data);
    this.lines = new Lines(data);
    this.trees = [false, true].map((withInlines) => once(() => buildTree(data, withInlines)));
    this.choices = new URLSearchParams(location.hash.slice(1));
    this.sumsFor = '';
    /** @type {Map<string, Sums>} */
    this.made = new Map();
    window.addEventListener('popstate', () => {
      this.choices = new URLSearchParams(location.hash.slice(1));
      render(true);
    });
  }

  /** @param {string} key */
  get(key) {
    return this.choices.get(key) || '';
  }

  /**
   * A list of indices, without those that a hand-made URL has out of range.
   * @param {string} key
   * @param {number} count
   */
  indices(key, count) {
    return this.get(key)
        .split('.')
        .filter((word) => /^\d+$/.test(word))
        .map(Number)
        .filter((index) => index < count);
  }

  /** @param {Changes} changes */
  linkTo(changes) {
    const choices = new URLSearchParams(this.choices);
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === '') {
        choices.delete(key);
      } else {
        choices.set(key, String(value));
      }
    }
    return `#${choices}`;
  }

  /**
   * A step that the back button undoes.
   * @param {Changes} changes
   */
  go(changes, redraws = true) {
    history.pushState(null, '', this.linkTo(changes));
    this.choices = new URLSearchParams(location.hash.slice(1));
    this.render(redraws);
  }

  /**
   * A change within a view, which the view shows by itself unless `redraws`.
   * @param {Changes} changes
   */
  note(changes, redraws = false) {
    const link = this.linkTo(changes);
    history.replaceState(null, '', link);
    this.choices = new URLSearchParams(link.slice(1));
    this.render(redraws);
  }

  get metric() {
    const usual = this.metrics.find(({name}) => name === 'wall') || this.metrics[0];
    return this.metrics.find(({name}) => name === this.get('metric')) || usual;
  }

  get tree() {
    return this.trees[this.get('inlines') ? 1 : 0]();
  }

  /** The selected function, or 0. */
  get selected() {
    return this.indices('fn', this.about.functions.length)[0] || 0;
  }

  /** The same, or else the hottest that the search finds; in a comparison, the most changed. */
  get subject() {
    if (this.selected) return this.selected;
    const [now, before] = this.sides.map((sums) => sums.functionSelf());
    const self =
        before ? now.map((cost, func) => Math.abs(cost - before[func]) + cost * 1e-6) : now;
    const matches = this.matcher;
    const found =
        [...self.keys()].filter((func) => func > 0 && matches(this.about.functions[func]));
    return (found.length > 0 ? found : [...self.keys()])
        .reduce((best, func) => self[func] > self[best] ? func : best);
  }

  /** @param {number} bucket */
  timeOf(bucket) {
    return this.about.start_ns + bucket * this.about.step_ns;
  }

  /** @returns {import('./sums.js').Filter} */
  get filter() {
    const {start_ns, step_ns, buckets, threads} = this.about;
    /** @type {(key: string, usual: number) => number} */
    const bucketOf = (key, usual) => {
      const bucket = Math.round((parseFloat(this.get(key)) * 1e9 - start_ns) / step_ns);
      return Number.isNaN(bucket) ? usual : Math.min(Math.max(bucket, 0), buckets);
    };
    return {
      first: bucketOf('since', 0),
      end: bucketOf('until', buckets),
      threads: new Set(this.indices('threads', threads.length))
    };
  }

  get isFiltered() {
    const {first, end, threads} = this.filter;
    return first > 0 || end < this.about.buckets || threads.size > 0;
  }

  /** The selected time, in nanoseconds. */
  get span() {
    const {first, end} = this.filter;
    return {
      since: Math.max(this.timeOf(first), this.about.since_ns),
      until: Math.min(this.timeOf(end), this.about.until_ns)
    };
  }

  sums(metric = this.metric, isOld = false) {
    const selection = ['since', 'until', 'threads', 'inlines'].map((key) => this.get(key)).join();
    if (selection !== this.sumsFor) this.made.clear();
    this.sumsFor = selection;
    const key = `${isOld} ${metric.name}`;
    const sums = this.made.get(key) || new Sums(this.data, this.tree, this.filter, metric, isOld);
    this.made.set(key, sums);
    return sums;
  }

  /** The chosen metric's sums, and then the old side's if there is one. */
  get sides() {
    return this.about.is_comparison ? [this.sums(), this.sums(this.metric, true)] : [this.sums()];
  }

  /**
   * Whether a function matches the search: as text or as a regular expression, in any letter case.
   * Its parameters and template arguments count only if the search has some.
   * @returns {(func: import('./data.js').Func) => boolean}
   */
  get matcher() {
    const text = this.get('search').toLowerCase();
    /** @type {RegExp | null} */
    let pattern = null;
    try {
      pattern = new RegExp(this.get('search'), 'i');
    } catch (error) {
      // It is plain text, such as "operator(".
    }
    /** @param {string} name */
    const test = (name) =>
        name.toLowerCase().includes(text) || Boolean(pattern && pattern.test(name));
    return /[(<]/.test(text) ? ({name, short}) => test(short) || test(name) :
                               ({short}) => test(short);
  }
}
