// What the user has chosen, which lives in the URL's fragment, and the sums that follow from it.
import {Lines} from './lines.js';
import {testFor} from './search.js';
import {listMetrics, once, Sums, weightsIn} from './sums.js';
import {buildTree, findOwners} from './tree.js';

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
    const owners = once(() => findOwners(data));
    this.trees = [false, true].map(
        (isOwn) => [false, true].map(
            (withInlines) => once(() => buildTree(data, withInlines, isOwn ? owners() : null))));
    this.weightsOfSpaces = [false, true].map((isKernel) => once(() => weightsIn(data, isKernel)));
    this.marks = new Set(this.about.marks.map(({key}) => key));
    /** @type {{text: string, matches: (func: import('./data.js').Func) => boolean}} */
    this.searched = {text: '', matches: () => true};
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
    choices.sort();
    return `#${choices}`;
  }

  /**
   * A step that the back button undoes. What changes nothing is no step.
   * @param {Changes} changes
   */
  go(changes, redraws = true) {
    if (this.linkTo(changes) === this.linkTo({})) return;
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
    return this.trees[Number(this.isOwnCode)][this.get('inlines') ? 1 : 0]();
  }

  /** Whether costs are to be charged to the user's own code. That takes stacks. */
  get wantsOwnCode() {
    return this.get('own') ? this.get('own') === '1' : this.about.begins_with_own_code;
  }

  get isOwnCode() {
    return this.wantsOwnCode && this.about.has_stacks;
  }

  /** 'user', 'kernel', or '' for both. */
  get space() {
    return ['user', 'kernel'].find((name) => name === this.get('space')) || '';
  }

  /** The selected function, or 0. */
  get selected() {
    return this.indices('fn', this.about.functions.length)[0] || 0;
  }

  /** The same, or else the hottest that the search finds; in a comparison, the most changed. */
  get subject() {
    return this.selected || this.hottest(() => true);
  }

  /**
   * If none passes the test and the search, the hottest of all.
   * @param {(func: import('./data.js').Func) => boolean} test
   */
  hottest(test) {
    const ranking = this.sidesAtWork.some(({all}) => all > 0) ? this.sidesAtWork : this.sides;
    const [now, before] = ranking.map((sums) => sums.functionSelf());
    const self =
        before ? now.map((cost, func) => Math.abs(cost - before[func]) + cost * 1e-6) : now;
    /** @param {import('./data.js').Func} func */
    const matches = (func) => this.matcher(func) && test(func);
    const found = [...self.keys()].filter(
        (func) => this.about.functions[func].image && matches(this.about.functions[func]));
    const total = this.sums().functionTotal();
    /** @param {number} func */
    const rank = (func) => self[func] + total[func] * 1e-9;
    return (found.length > 0 ? found : [...self.keys()])
        .reduce((best, func) => rank(func) > rank(best) ? func : best);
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
      threads: new Set(this.indices('threads', threads.length)),
      weights: this.space ? this.weightsOfSpaces[Number(this.space === 'kernel')]() :
                            {entries: this.data.entries.weight, groups: this.data.groupWeights},
    };
  }

  get isFiltered() {
    const {first, end, threads} = this.filter;
    return first > 0 || end < this.about.buckets || threads.size > 0 || this.space !== '';
  }

  /** The selected time, in nanoseconds. */
  get span() {
    const {first, end} = this.filter;
    return {
      since: Math.max(this.timeOf(first), this.about.since_ns),
      until: Math.min(this.timeOf(end), this.about.until_ns)
    };
  }

  sums(metric = this.metric, isOld = false, {onlyAtWork = false, isOwnCode = this.isOwnCode} = {}) {
    const selection =
        ['since', 'until', 'threads', 'inlines', 'space'].map((key) => this.get(key)).join();
    if (selection !== this.sumsFor) this.made.clear();
    this.sumsFor = selection;
    const key = `${isOld} ${onlyAtWork} ${isOwnCode} ${metric.name}`;
    const tree = this.trees[Number(isOwnCode)][this.get('inlines') ? 1 : 0];
    const sums = this.made.get(key) ||
        new Sums(this.data, tree(), {...this.filter, onlyAtWork}, metric, isOld);
    this.made.set(key, sums);
    return sums;
  }

  /** As `sides`, but without idle waits; none if the metric has no waits. */
  get sidesAtWork() {
    return this.metric.hasWaits ?
        this.sides.map((_, side) => this.sums(this.metric, side > 0, {onlyAtWork: true})) :
        [];
  }

  /** The chosen metric's sums, and then the old side's if there is one. */
  get sides() {
    return this.about.is_comparison ? [this.sums(), this.sums(this.metric, true)] : [this.sums()];
  }

  /**
   * Whether a function matches the search. Its parameters and template arguments count only if the
   * search has some.
   */
  get matcher() {
    const text = this.get('search');
    if (text !== this.searched.text) {
      /** @param {import('./data.js').Func} func */
      const namesOf =
          ({name, short}) => [short.replace(/ ‹.*/, ''), ...(/[(<]/.test(text) ? [name] : [])];
      const test = testFor(text, this.about.functions.flatMap(namesOf));
      this.searched = {text, matches: (func) => namesOf(func).some(test)};
    }
    return this.searched.matches;
  }
}
