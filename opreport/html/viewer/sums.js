// What the selected threads and time cost, summed in each way that a view needs.

/** @typedef {import('./data.js').Data} Data */
/** @typedef {import('./tree.js').Tree} Tree */

/**
 * @typedef {object} Metric an event; or time on a CPU and off it together
 * @property {string} name
 * @property {string} title
 * @property {string} unit
 * @property {number[]} events
 *
 * @typedef {object} Filter
 * @property {number} first bucket
 * @property {number} end
 * @property {Set<number>} threads none means all
 */

/**
 * @param {Data} data
 * @returns {Metric[]}
 */
export function listMetrics({about}) {
  const waits = about.events.findIndex(({name}) => name === 'off-cpu');
  const clock = about.events.findIndex(({name, unit}) => unit === 'ns' && name !== 'off-cpu');
  const metrics = about.events.map(({name, unit}, event) => {
    const title = event === waits ? 'Wait time' : event === clock ? 'CPU time' : name;
    return {name, title, unit, events: [event]};
  });
  if (waits < 0 || clock < 0) return metrics;
  return [...metrics, {name: 'wall', title: 'CPU + wait', unit: 'ns', events: [clock, waits]}];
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
    this.scales = about.tracks.map(({event, is_old}) => {
      const runs = isOld ? about.events[event].old_runs : about.events[event].runs;
      return metric.events.includes(event) && is_old === isOld ? 1 / runs : 0;
    });
    this.byThread = new Float64Array(about.threads.length);
    this.byBucket = new Float64Array(about.buckets);
    groups.track.forEach((track, group) => {
      const weight = this.scaleOf(group) * data.groupWeights[group];
      this.byThread[about.tracks[track].thread] += weight;
      this.byBucket[groups.bucket[group]] += weight;
    });
    this.all = this.byThread.reduce((sum, weight) => sum + weight, 0);

    // A stack's `leaf` is its last frame. Its `own` is the same, but for a wait, where it is the
    // program's own call.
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

  sumEntries() {
    const {about, entries, groups, nodes} = this.data;
    const leaf = new Float64Array(nodes.parent.length);
    const hasWaits = this.metric.events.some((event) => about.events[event].name === 'off-cpu');
    const own = hasWaits ? new Float64Array(leaf.length) : leaf;
    for (let group = 0; group < groups.end.length; group++) {
      const scale = this.scaleOf(group);
      const end = scale === 0 ? 0 : groups.end[group];
      for (let entry = group === 0 ? 0 : groups.end[group - 1]; entry < end; entry++) {
        let node = entries.node[entry];
        leaf[node] += scale * entries.weight[entry];
        if (!hasWaits) continue;
        for (let left = entries.climb[entry]; left > 0; left--) node = nodes.parent[node];
        own[node] += scale * entries.weight[entry];
      }
    }
    return {leaf, own};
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
