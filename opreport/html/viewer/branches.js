// Calls as a tree that is made only as far as it is looked at, from the roots or from the leaves.

/** @typedef {import('./tree.js').Tree} Tree */
/** @typedef {import('./sums.js').Sums} Sums */

/**
 * @typedef {object} Branch
 * @property {number} func 0 for the root
 * @property {number} [node] in the tree, unless it is of callers
 * @property {(sums: Sums) => number} total
 * @property {(sums: Sums) => number} self
 * @property {() => boolean} hasChildren
 * @property {() => Branch[]} children
 */

/**
 * @param {Tree} tree
 * @returns {Branch}
 */
export function topDown(tree, node = 0) {
  return {
    func: tree.func[node],
    node,
    total: (sums) => sums.total()[node],
    self: (sums) => sums.own()[node],
    hasChildren: () => tree.firstChild[node] !== 0,
    children() {
      const children = [];
      for (let child = tree.firstChild[node]; child !== 0; child = tree.nextSibling[child]) {
        children.push(topDown(tree, child));
      }
      return children;
    },
  };
}

/** The stacks that end in the same functions. */
class CallerBranch {
  /**
   * @param {Tree} tree
   * @param {number} func
   */
  constructor(tree, func) {
    this.tree = tree;
    this.func = func;
    /** @type {number[]} where each stack ends */
    this.ends = [];
    /** @type {number[]} its next caller, or 0 */
    this.callers = [];
    /** @type {CallerBranch[] | null} */
    this.made = null;
  }

  /** @param {Sums} sums */
  total(sums) {
    const own = sums.own();
    let sum = 0;
    for (const end of this.ends) sum += own[end];
    return sum;
  }

  /** @param {Sums} sums */
  self(sums) {
    return this.total(sums);
  }

  hasChildren() {
    return this.callers.some(Boolean);
  }

  children() {
    if (this.made) return this.made;
    const {tree, ends, callers} = this;
    /** @type {Map<number, CallerBranch>} */
    const children = new Map();
    for (let i = 0; i < ends.length; i++) {
      if (callers[i] === 0) continue;
      const func = tree.func[callers[i]];
      let child = children.get(func);
      if (!child) children.set(func, child = new CallerBranch(tree, func));
      child.ends.push(ends[i]);
      child.callers.push(tree.parent[callers[i]]);
    }
    return this.made = [...children.values()];
  }
}

/** @type {{shown: Sums[], root: Branch | null}} sorting and zooming ask for the same again */
const lastBottomUp = {
  shown: [],
  root: null
};

/**
 * A branch's total is the part of the first function's own cost that came by way of it.
 * @param {Tree} tree
 * @param {Sums[]} shown stacks that cost none of these anything are left out
 * @returns {Branch}
 */
export function bottomUp(tree, shown) {
  if (lastBottomUp.shown.length === shown.length &&
      shown.every((sums, i) => sums === lastBottomUp.shown[i]))
    return /** @type {Branch} */ (lastBottomUp.root);
  const root = new CallerBranch(tree, 0);
  const owns = shown.map((sums) => sums.own());
  for (let node = 1; node < tree.size; node++) {
    let cost = 0;
    for (const own of owns) cost += own[node];
    if (cost > 0) root.ends.push(node);
  }
  root.callers = root.ends;
  Object.assign(lastBottomUp, {shown, root});
  return root;
}

/**
 * What a function's callers and callees cost by way of it. A stack counts once for each.
 * @param {Sums} sums
 * @param {number} func
 */
export function neighbours(sums, func) {
  const {tree} = sums;
  const total = sums.total();
  const count = sums.data.about.functions.length;
  const callers = new Float64Array(count);
  const callees = new Float64Array(count);
  /** @param {number} node */
  const isRepeat = (node) => {
    const caller = tree.parent[node];
    if (tree.outermost[node] === 1 || tree.outermost[caller] === 1) return false;
    for (let up = caller; up !== 0; up = tree.parent[up]) {
      if (tree.func[up] === tree.func[node] && tree.func[tree.parent[up]] === tree.func[caller])
        return true;
    }
    return false;
  };
  for (let node = 1; node < tree.size; node++) {
    const caller = tree.func[tree.parent[node]];
    if ((tree.func[node] !== func && caller !== func) || total[node] === 0 || isRepeat(node))
      continue;
    if (tree.func[node] === func && caller !== 0) callers[caller] += total[node];
    if (caller === func) callees[tree.func[node]] += total[node];
  }
  return {callers, callees};
}
