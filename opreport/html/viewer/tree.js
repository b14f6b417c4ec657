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

/** The function that stands for samples with none of the user's frames. */
export const NO_OWN_CODE = 1;

/**
 * For each of the data's nodes, the innermost frame at or above it that is the user's own; or 0.
 * @param {Data} data
 */
export function findOwners({about, nodes, places}) {
  const owners = new Int32Array(nodes.parent.length);
  for (let node = 1; node < owners.length; node++) {
    const isOwn = about.functions[places.func[nodes.place[node]]].is_own;
    owners[node] = isOwn ? node : owners[nodes.parent[node]];
  }
  return owners;
}

/**
 * Which of the data's nodes are frames of the tree.
 * @param {Data} data
 * @param {boolean} withInlines
 * @param {Int32Array | null} owners
 */
function chooseFrames({about, nodes, places}, withInlines, owners) {
  const isInlined = about.functions.map(({kind}) => kind === 'inlined');
  const isFrame = new Uint8Array(nodes.parent.length);
  // Whether it, or a function that it is inlined in, is one.
  const isCovered = new Uint8Array(isFrame.length);
  for (let node = 1; node < isFrame.length; node++) {
    const func = places.func[nodes.place[node]];
    const isWithin = isInlined[func] && isCovered[nodes.parent[node]] === 1;
    const isWanted =
        !owners || owners[node] === node || (owners[node] === 0 && !about.functions[func].image);
    isFrame[node] = Number(isWanted && (withInlines || !isWithin));
    isCovered[node] = Number(isWanted || isWithin);
  }
  return isFrame;
}

/**
 * @param {Data} data
 * @param {boolean} withInlines otherwise inlined code is part of the function that it is in
 * @param {Int32Array | null} owners if given, it has only the user's own frames
 */
export function buildTree(data, withInlines, owners) {
  const {about, nodes, places} = data;
  const count = nodes.parent.length;
  const isFrame = chooseFrames(data, withInlines, owners);
  const room = owners ? 2 * count : count;
  const parent = new Int32Array(room);
  const func = new Int32Array(room);
  // A Map would take several times as long as this table of (parent, function).
  const bits = Math.ceil(Math.log2(room + 1)) + 1;
  const slots = new Int32Array(2 ** bits);
  let size = 1;
  /** @type {(above: number, own: number) => number} */
  const child = (above, own) => {
    let slot = (Math.imul(above, 0x9e3779b1) + Math.imul(own, 0x85ebca6b)) >>> (32 - bits);
    while (slots[slot] !== 0 && (parent[slots[slot]] !== above || func[slots[slot]] !== own)) {
      slot = (slot + 1) % slots.length;
    }
    if (slots[slot] === 0) {
      parent[size] = above;
      func[size] = own;
      slots[slot] = size++;
    }
    return slots[slot];
  };
  // Where the cost of each of the data's nodes lies.
  const ofNode = new Int32Array(count);
  for (let node = 1; node < count; node++) {
    const above = ofNode[nodes.parent[node]];
    ofNode[node] = isFrame[node] ? child(above, places.func[nodes.place[node]]) : above;
  }
  for (let node = 1; owners && node < count; node++) {
    if (owners[node] === 0) ofNode[node] = child(ofNode[node], NO_OWN_CODE);
  }
  const links = linkChildren(parent.slice(0, size));
  const outermost = markOutermost(links, func, about.functions.length);
  return {...links, size, func, ofNode, outermost, owners};
}
