// The tree of functions, in which the data's calls from different lines are one.

/** @typedef {import('./data.js').Data} Data */
/** @typedef {ReturnType<typeof buildTree>} Tree */

/** @param {Int32Array} parent */
export function linkChildren(parent) {
  const firstChild = new Int32Array(parent.length);
  const nextSibling = new Int32Array(parent.length);
  for (let node = parent.length - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return {parent, firstChild, nextSibling};
}

/**
 * Marks the nodes whose key no ancestor has, so that a recursion can be counted once.
 * @param {ReturnType<typeof linkChildren>} links
 * @param {Int32Array} keys
 * @param {number} keyCount
 */
export function markOutermost({parent, firstChild, nextSibling}, keys, keyCount) {
  const marks = new Uint8Array(parent.length);
  const open = new Int32Array(keyCount);
  for (let node = firstChild[0]; node !== 0;) {
    marks[node] = open[keys[node]]++ === 0 ? 1 : 0;
    if (firstChild[node] !== 0) {
      node = firstChild[node];
      continue;
    }
    for (; node !== 0 && nextSibling[node] === 0; node = parent[node]) open[keys[node]]--;
    if (node !== 0) open[keys[node]]--;
    node = nextSibling[node];
  }
  return marks;
}

/**
 * @param {Data} data
 * @param {boolean} withInlines otherwise inlined code is part of the function that it is in
 */
export function buildTree({about, nodes, places}, withInlines) {
  const count = nodes.parent.length;
  const isSkipped = about.functions.map(({kind}) => kind === 'inlined' && !withInlines);
  const ofNode = new Int32Array(count);
  const parent = new Int32Array(count);
  const func = new Int32Array(count);
  // A Map would take several times as long as this table of (parent, function).
  const bits = Math.ceil(Math.log2(count + 1)) + 1;
  const slots = new Int32Array(2 ** bits);
  let size = 1;
  for (let node = 1; node < count; node++) {
    const above = ofNode[nodes.parent[node]];
    const own = places.func[nodes.place[node]];
    ofNode[node] = above;
    if (isSkipped[own]) continue;
    let slot = (Math.imul(above, 0x9e3779b1) + Math.imul(own, 0x85ebca6b)) >>> (32 - bits);
    while (slots[slot] !== 0 && (parent[slots[slot]] !== above || func[slots[slot]] !== own)) {
      slot = (slot + 1) % slots.length;
    }
    if (slots[slot] === 0) {
      parent[size] = above;
      func[size] = own;
      slots[slot] = size++;
    }
    ofNode[node] = slots[slot];
  }
  const links = linkChildren(parent.slice(0, size));
  const outermost = markOutermost(links, func, about.functions.length);
  return {...links, size, func, ofNode, outermost};
}
