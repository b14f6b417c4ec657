// What source lines and instructions cost.
import {once} from './sums.js';
import {linkChildren, markOutermost} from './tree.js';

/** @typedef {import('./data.js').Data} Data */
/** @typedef {import('./sums.js').Sums} Sums */

/**
 * @typedef {object} LineCost
 * @property {number} own
 * @property {number} inlined of the code that was inlined at it
 * @property {number} total with what it calls
 */

export class Lines {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.isInlined = data.about.functions.map(({kind}) => kind === 'inlined');
    /** @type {Uint8Array | null} */
    this.outermost = null;
    this.ownLines = once(() => this.findOwnLines());
    this.texts =
        data.about.files.map(({text}) => new Map(text.map((line) => [line.number, line.text])));
  }

  /** @param {number} line */
  fileOf(line) {
    return this.data.about.files[this.data.lines.file[line]];
  }

  /** @param {number} line */
  textOf(line) {
    return this.texts[this.data.lines.file[line]].get(this.data.lines.number[line]);
  }

  /**
   * Each line's cost, where code from system headers counts for the line that it was inlined at;
   * and a function to show it in.
   * @param {Sums} sums
   */
  rank(sums) {
    const own = sums.ofData().own;
    const costs = new Float64Array(this.data.lines.file.length);
    const nodeOfLine = new Int32Array(costs.length);
    const {line: ownLine, node: ownNode} = this.ownLines();
    for (let sampled = 1; sampled < own.length; sampled++) {
      if (own[sampled] === 0) continue;
      costs[ownLine[sampled]] += own[sampled];
      nodeOfLine[ownLine[sampled]] = ownNode[sampled];
    }
    costs[0] = 0;
    return {costs, funcs: nodeOfLine.map((node) => sums.tree.func[sums.tree.ofNode[node]])};
  }

  /** For each node, the innermost frame of its site that is not in a system header. */
  findOwnLines() {
    const {nodes, places, lines} = this.data;
    const isUsers = Array.from(lines.file, (_, line) => line !== 0 && !this.fileOf(line).is_system);
    const staysHere = Uint8Array.from(
        places.line, (line, place) => Number(isUsers[line] || !this.isInlined[places.func[place]]));
    const line = new Int32Array(nodes.place.length);
    const node = new Int32Array(line.length);
    for (let i = 1; i < line.length; i++) {
      const stays = staysHere[nodes.place[i]] === 1;
      line[i] = stays ? places.line[nodes.place[i]] : line[nodes.parent[i]];
      node[i] = stays ? i : node[nodes.parent[i]];
    }
    return {line, node};
  }

  /**
   * The lines of a function and of all that is inlined in it, and its instructions.
   * @param {Sums} sums
   * @param {number} func
   */
  within(sums, func) {
    const {about, nodes, places, lines} = this.data;
    if (!this.outermost) {
      const keys = nodes.place.map((place) => places.line[place]);
      this.outermost = markOutermost(linkChildren(nodes.parent), keys, lines.file.length);
    }
    const own = sums.ofData().own;
    const total = sums.dataTotal();
    /** @type {Map<number, LineCost>} */
    const costs = new Map();
    /** @param {number} node */
    const costOf = (node) => {
      const line = places.line[nodes.place[node]];
      const cost = costs.get(line) || {own: 0, inlined: 0, total: 0};
      costs.set(line, cost);
      return cost;
    };
    const instructions = {
      own: new Float64Array(about.instructions.length),
      total: new Float64Array(about.instructions.length)
    };
    const isInside = new Uint8Array(own.length);
    for (let node = 1; node < own.length; node++) {
      const place = nodes.place[node];
      const isInlined = this.isInlined[places.func[place]];
      if (places.func[place] !== func && !(isInlined && isInside[nodes.parent[node]])) continue;
      isInside[node] = 1;
      if (total[node] === 0) continue;
      const cost = costOf(node);
      cost.own += own[node];
      instructions.own[places.instruction[place]] += own[node];
      if (this.outermost[node]) cost.total += total[node];
      if (this.outermost[node]) instructions.total[places.instruction[place]] += total[node];
      const charged = new Set([cost]);
      for (let up = node; own[node] > 0 && places.func[nodes.place[up]] !== func;) {
        const caller = costOf(up = nodes.parent[up]);
        if (!charged.has(caller)) caller.inlined += own[node];
        charged.add(caller);
      }
    }
    return {costs, instructions};
  }
}
