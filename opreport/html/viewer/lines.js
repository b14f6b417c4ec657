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
 * @property {number} heat the same, but of a recursion only the innermost call counts
 */

export class Lines {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.isInlined = data.about.functions.map(({kind}) => kind === 'inlined');
    this.links = once(() => linkChildren(data.nodes.parent));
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
   * The line that a node's cost counts for, or 0. Code from system headers counts for the line that
   * it was inlined at.
   * @param {Sums} sums
   * @param {number} node of the data
   */
  lineOf({tree}, node) {
    const line = this.ownLines().line[node];
    return tree.owners && (tree.owners[node] === 0 || !this.fileOf(line).is_own) ? 0 : line;
  }

  /**
   * Each line's cost.
   * @param {Sums} sums
   */
  rank(sums) {
    const own = sums.ofData().own;
    const costs = new Float64Array(this.data.lines.file.length);
    for (let node = 1; node < own.length; node++) {
      if (own[node] > 0) costs[this.lineOf(sums, node)] += own[node];
    }
    costs[0] = 0;
    return costs;
  }

  /**
   * For each of some lines, the functions that were really called and have it, and those that it
   * is written in, which may be inlined; the costliest first.
   * @param {Sums[]} sides
   * @param {number[]} wanted
   */
  functionsOf(sides, wanted) {
    const {nodes, places} = this.data;
    /** @param {number} node */
    const funcOf = (node) => places.func[nodes.place[node]];
    /** @type {Map<number, Map<number, number>[]>} */
    const costs = new Map(wanted.map((line) => [line, [new Map(), new Map()]]));
    for (const sums of sides) {
      sums.ofData().own.forEach((cost, node) => {
        const sumsOfLine = cost > 0 && costs.get(this.lineOf(sums, node));
        if (!sumsOfLine) return;
        const written = this.ownLines().node[node];
        let called = written;
        for (let up = written; this.isInlined[funcOf(up)];) {
          up = nodes.parent[up];
          if (!sums.tree.owners || sums.tree.owners[up] === up) called = up;
        }
        [funcOf(called), funcOf(written)].forEach(
            (func, i) => sumsOfLine[i].set(func, (sumsOfLine[i].get(func) || 0) + cost));
      });
    }
    /** @param {Map<number, number>} sums */
    const ranked = (sums) => [...sums].sort((a, b) => b[1] - a[1]).map(([func]) => func);
    return new Map(Array.from(
        costs,
        ([line, [called, written]]) => [line, {called: ranked(called), written: ranked(written)}]));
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
   * The nodes of a function and of all that is inlined in it. `call` has for each the node at which
   * the function was entered, and 0 for the others.
   * @param {number} func
   */
  findInside(func) {
    const {nodes, places} = this.data;
    const call = new Int32Array(nodes.parent.length);
    const inside = [];
    for (let node = 1; node < call.length; node++) {
      const own = places.func[nodes.place[node]];
      call[node] = own === func ? node : this.isInlined[own] ? call[nodes.parent[node]] : 0;
      if (call[node] !== 0) inside.push(node);
    }
    return {call, inside};
  }

  /**
   * The lines of a function and of all that is inlined in it, and its instructions. A sample counts
   * once for each, however often its stack has it.
   * @param {Sums} sums
   * @param {number} func
   */
  within(sums, func) {
    const {about, nodes, places, lines} = this.data;
    const {call, inside} = this.findInside(func);
    /** @type {(keyOfPlace: Int32Array, count: number) => Uint8Array} */
    const outermostBy = (keyOfPlace, count) => markOutermost(
        this.links(), nodes.place.map((place, node) => call[node] ? keyOfPlace[place] : count),
        count + 1);
    const isOuterLine = outermostBy(places.line, lines.file.length);
    const isOuterInstruction = outermostBy(places.instruction, about.instructions.length);
    const {leaf, own} = sums.ofData();
    const total = sums.dataTotal();
    const heat = leaf.slice();
    for (let node = heat.length - 1; node > 0; node--) {
      if (call[node] !== node) heat[nodes.parent[node]] += heat[node];
    }
    /** @type {Map<number, LineCost>} */
    const costs = new Map();
    /** @param {number} node */
    const costOf = (node) => {
      const line = places.line[nodes.place[node]];
      const cost = costs.get(line) || {own: 0, inlined: 0, total: 0, heat: 0};
      costs.set(line, cost);
      return cost;
    };
    const column = () => new Float64Array(about.instructions.length);
    const instructions = {own: column(), total: column(), heat: column()};
    for (const node of inside.filter((other) => total[other] > 0)) {
      const cost = costOf(node);
      const instruction = places.instruction[nodes.place[node]];
      cost.own += own[node];
      if (isOuterLine[node]) cost.total += total[node];
      instructions.own[instruction] += own[node];
      instructions.heat[instruction] += heat[node];
      if (isOuterInstruction[node]) instructions.total[instruction] += total[node];
      const charged = new Set([cost]);
      let isRepeat = false;
      for (let up = node; up !== call[node];) {
        const caller = costOf(up = nodes.parent[up]);
        if (!charged.has(caller)) caller.inlined += own[node];
        charged.add(caller);
        isRepeat = isRepeat || caller === cost;
      }
      if (!isRepeat) cost.heat += heat[node];
    }
    return {costs, instructions};
  }
}
