// Why a view has nothing to show, and what would show it.
import {hint, make} from './dom.js';
import {formatShare} from './figures.js';

/** @typedef {import('./scene.js').Scene} Scene */

/**
 * For a function that has no cost in what is selected.
 * @param {Scene} scene
 * @param {number} func
 */
export function whyAbsent(scene, func) {
  const {short, is_own} = scene.about.functions[func];
  if (scene.isOwnCode && !is_own) {
    return hint(
        `${short} is not your own code. `,
        make('a', {href: scene.linkTo({own: 0})}, 'Show all code'));
  }
  const {first, end} = scene.filter;
  const where = first > 0 || end < scene.about.buckets ? ' in this range' :
      scene.isFiltered                                 ? ' in this selection' :
                                                         '';
  return hint(
      scene.metric.title === 'CPU time' ?
          `${short} did not run${where}.` :
          `${short} has no ${scene.metric.title.replace(/^Wait/, 'wait')}${where}.`);
}

/**
 * @param {Scene} scene
 * @param {string} text
 */
export function offerInlines(scene, text) {
  return hint(
      `${text} `,
      make(
          'a', {href: scene.linkTo({inlines: 1, zoom: null, row: null})},
          'Show inlined functions'));
}

/**
 * The share of the stacks that have a frame which the search finds, on each side.
 * @param {Scene} scene
 * @param {boolean} withInlines
 */
export function matchedShares(scene, withInlines) {
  const {nodes, places} = scene.data;
  const isMatch = scene.about.functions.map(
      (func) => scene.matcher(func) && (withInlines || func.kind !== 'inlined'));
  const isCovered = new Uint8Array(nodes.parent.length);
  const {tree} = scene;
  // In the tree, a match may be a stand-in, or an inlined function of the user's that has no other.
  const isCoveredInTree = new Uint8Array(tree.size);
  const matches = scene.about.functions.map(scene.matcher);
  for (let node = 1; node < tree.size; node++)
    isCoveredInTree[node] = isCoveredInTree[tree.parent[node]] || Number(matches[tree.func[node]]);
  for (let node = 1; node < isCovered.length; node++) {
    const func = places.func[nodes.place[node]];
    const isInView = !tree.owners || tree.owners[node] === node;
    isCovered[node] = isCovered[nodes.parent[node]] || Number(isMatch[func] && isInView);
  }
  const shares = scene.sides.map((sums) => {
    const part = sums.ofData().leaf.reduce(
        (sum, cost, node) =>
            isCovered[node] || isCoveredInTree[tree.ofNode[node]] ? sum + cost : sum,
        0);
    return formatShare(part, sums.all);
  });
  return shares.length === 1 ? shares[0] : `old ${shares[1]}, new ${shares[0]}`;
}

/**
 * What the search would find among the inlined functions, while they are not shown.
 * @param {Scene} scene
 */
export function hiddenMatches(scene) {
  if (!scene.get('search') || scene.get('inlines')) return false;
  const shares = matchedShares(scene, true);
  return shares !== matchedShares(scene, false) &&
      offerInlines(scene, `With inlined functions, the search finds ${shares}.`);
}
