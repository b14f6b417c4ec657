// What the selected threads and time cost, summed in each way that a view needs.

/** @typedef {import('./data.js').Data} Data */
/** @typedef {import('./tree.js').Tree} Tree */

/**
 * @typedef {object} Metric an event; or time on a CPU and off it together
 * @property {string} name
 * @property {string} title
 * @property {string} unit
 * @property {number[]} events
 * @property {boolean} hasWaits
 *
 * @typedef {object} Filter
 * @property {number} first bucket
 * @property {number} end
 * @property {Set<number>} threads none means all
 * @property {Weights} weights
 * @property {boolean} [onlyAtWork] without idle waits
 *
 * @typedef {{entries: Float64Array, groups: Float64Array}} Weights
 */

/**
 * @param {Data} data
 * @returns {Metric[]}
 */
export function listMetrics({about}) {
  const waits = about.events.findIndex(({is_waits}) => is_waits);
  const clock = about.events.findIndex(
      ({is_waits, is_calls, unit}) => unit === 'ns' && !is_waits && !is_calls);
  const metrics = about.events.map(({name, unit, is_waits, is_calls}, event) => {
    const title = event === waits ? 'Wait time' :
        event === clock           ? 'CPU time' :
        is_calls                  ? 'Time in calls' :
                                    name;
    return {name, title, unit, events: [event], hasWaits: is_waits};
  });
  if (waits < 0 || clock < 0) return metrics;
  return [
    ...metrics,
    {name: 'wall', title: 'CPU + wait', unit: 'ns', events: [clock, waits], hasWaits: true}
  ];
}

/**
 * The node at which an entry's own cost lies: its last frame or, for a wait, the program's own
 * call.
 * @param {Data} data
 * @param {number} entry
 */
function ownNodeOf({entries, nodes}, entry) {
  let node = entries.node[entry];
  for (let left = entries.climb[entry]; left > 0; left--) node = nodes.parent[node];
  return node;
}

/**
 * The weights of the samples in the kernel, or of those in user space.
 * @param {Data} data
 * @param {boolean} isKernel
 * @returns {Weights}
 */
export function weightsIn(data, isKernel) {
  const {about, nodes, places} = data;
  const entries = data.entries.weight.map((weight, entry) => {
    const func = about.functions[places.func[nodes.place[ownNodeOf(data, entry)]]];
    return Boolean(func.is_kernel) === isKernel ? weight : 0;
  });
  const groups = Float64Array.from(
      data.groups.end,
      (end, group) =>
          entries.subarray(data.groups.end[group - 1] || 0, end).reduce((a, b) => a + b, 0));
  return {entries, groups};
}

/**
 * @template T
 * @param {() => T} make
 * @returns {() => T}
 */
export function once(make) {
  /** @type {T | undefined} */
  let made;
  return () => made || (made = make());
}

/**
 * @param {Float64Array} amounts
 * @param {Int32Array} parent
 */
function addUp(amounts, parent) {
  const totals = amounts.slice();
  for (let node = parent.length - 1; node > 0; node--) totals[parent[node]] += totals[node];
  return totals;
}

/** One metric on one side. Each sum is made when it is first asked for. */
export class Sums {
  /**
   * @param {Data} data
   * @param {Tree} tree
   * @param {Filter} filter
   * @param {Metric} metric
   * @param {boolean} isOld
   */
  constructor(data, tree, filter, metric, isOld) {
    const {about, groups} = data;
    this.data = data;
    this.tree = tree;
    this.filter = filter;
    this.metric = metric;
    // A comparison is of the means of each side's runs.
    this.scales = about.tracks.map(({event, is_old, is_at_work}) => {
      const runs = isOld ? about.events[event].old_runs : about.events[event].runs;
      const isCounted = metric.events.includes(event) && (is_at_work || !filter.onlyAtWork);
      return isCounted && is_old === isOld ? 1 / runs : 0;
    });
    this.byThread = new Float64Array(about.threads.length);
    this.byTrack = new Float64Array(about.tracks.length);
    groups.track.forEach((track, group) => {
      const weight = this.scaleOf(group) * filter.weights.groups[group];
      this.byThread[about.tracks[track].thread] += weight;
      this.byTrack[track] += weight;
    });
    this.all = this.byThread.reduce((sum, weight) => sum + weight, 0);

    // A stack's `leaf` is its last frame. Its `own` is the same, but for a wait, where it is the
    // program's own call. In a tree of the user's own code, both are the last frame of that.
    this.ofData = once(() => this.sumEntries());
    this.dataTotal = once(() => addUp(this.ofData().leaf, data.nodes.parent));
    this.leaf = once(() => this.toTree(this.ofData().leaf));
    this.own = once(
        () => this.ofData().own === this.ofData().leaf ? this.leaf() :
                                                         this.toTree(this.ofData().own));
    this.total = once(() => addUp(this.leaf(), tree.parent));
    this.functionSelf = once(() => this.toFunctions(this.own(), null));
    this.functionTotal = once(() => this.toFunctions(this.total(), tree.outermost));
  }

  /** @param {number} group */
  scaleOf(group) {
    const {first, end, threads} = this.filter;
    const bucket = this.data.groups.bucket[group];
    const track = this.data.groups.track[group];
    const isChosen = threads.size === 0 || threads.has(this.data.about.tracks[track].thread);
    return isChosen && bucket >= first && bucket < end ? this.scales[track] : 0;
  }

  /**
   * The node of the data at which an entry's own cost is shown.
   * @param {number} entry
   */
  placeOf(entry) {
    const last = this.data.entries.node[entry];
    return this.tree.owners ? this.tree.owners[last] || last : ownNodeOf(this.data, entry);
  }

  sumEntries() {
    const {entries, groups, nodes} = this.data;
    const weights = this.filter.weights.entries;
    const isOwnCode = this.tree.owners !== null;
    const leaf = new Float64Array(nodes.parent.length);
    const own = this.metric.hasWaits && !isOwnCode ? new Float64Array(leaf.length) : leaf;
    for (let group = 0; group < groups.end.length; group++) {
      const scale = this.scaleOf(group);
      const end = scale === 0 ? 0 : groups.end[group];
      for (let entry = group === 0 ? 0 : groups.end[group - 1]; entry < end; entry++) {
        leaf[isOwnCode ? this.placeOf(entry) : entries.node[entry]] += scale * weights[entry];
        if (own !== leaf) own[this.placeOf(entry)] += scale * weights[entry];
      }
    }
    return {leaf, own};
  }

  /**
   * Where the own cost of some rows went: the causes of waits and, from the user's own code, what
   * it called.
   * @param {number[]} rows
   * @param {(node: number) => number} rowOf a node of the data
   */
  destinations(rows, rowOf) {
    const {about, entries, groups, nodes} = this.data;
    /** @type {Map<number, Map<string, number>>} */
    const parts = new Map(rows.map((row) => [row, new Map()]));
    for (let group = 0; (this.tree.owners || this.metric.hasWaits) && group < groups.end.length;
         group++) {
      const scale = this.scaleOf(group);
      const {state} = about.tracks[groups.track[group]];
      for (let entry = groups.end[group - 1] || 0; scale > 0 && entry < groups.end[group];
           entry++) {
        const ofRow = parts.get(rowOf(this.placeOf(entry)));
        if (!ofRow) continue;
        const name = this.tree.owners && state === 'running' ?
            about.destinations[nodes.destination[entries.node[entry]]].name :
            state;
        ofRow.set(name, (ofRow.get(name) || 0) + scale * this.filter.weights.entries[entry]);
      }
    }
    return parts;
  }

  /** @param {Float64Array} amounts of the data's nodes */
  toTree(amounts) {
    const sums = new Float64Array(this.tree.size);
    const ofNode = this.tree.ofNode;
    for (let node = 0; node < amounts.length; node++) sums[ofNode[node]] += amounts[node];
    return sums;
  }

  /**
   * @param {Float64Array} amounts of the tree's nodes
   * @param {Uint8Array | null} counted
   */
  toFunctions(amounts, counted) {
    const sums = new Float64Array(this.data.about.functions.length);
    const func = this.tree.func;
    for (let node = 1; node < amounts.length; node++) {
      if (counted === null || counted[node] === 1) sums[func[node]] += amounts[node];
    }
    return sums;
  }
}
