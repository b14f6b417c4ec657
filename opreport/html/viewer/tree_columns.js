// The columns of the tree tables: each event's self and inclusive cost, ratios, and changes.
import {make} from './dom.js';
import {amountCell, changeCell, formatAmount} from './figures.js';
import {markOf, markOfAPart} from './marks.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */

/**
 * @typedef {object} TreeRow
 * @property {number} func
 * @property {number} [node] in the top-down tree
 * @property {(sums: Sums) => number} self
 * @property {((sums: Sums) => number) | null} total
 * @property {boolean} [isFunction] it has the function's whole cost, and not one path's
 * @property {() => boolean} hasChildren
 * @property {() => TreeRow[]} children
 *
 * @typedef {object} TreeColumn
 * @property {string} id
 * @property {string} title
 * @property {string} style
 * @property {(row: TreeRow) => number} rank
 * @property {(row: TreeRow, path: number[]) => HTMLElement} cell
 */

const PARTS = /** @type {['self', 'total']} */ (['self', 'total']);
const PART_TITLES = {
  self: 'self',
  total: 'inclusive'
};

/**
 * @param {TreeRow} row
 * @param {'self' | 'total'} part
 * @param {Sums} sums
 */
export function figureOf(row, part, sums) {
  const figure = row[part];
  return figure ? figure.call(row, sums) : 0;
}

/**
 * @param {Scene} scene
 * @returns {TreeColumn[]}
 */
function comparisonColumns(scene) {
  const [now, before] = scene.sides;
  return PARTS.flatMap((part) => {
    /** @type {(row: TreeRow, path: number[]) => import('./marks.js').Mark} */
    const markOfRow = (row, path) => row.isFunction ?
        markOf(scene, part === 'self' ? 'self' : 'inclusive', row.func) :
        row.total ? markOf(scene, part === 'self' ? 'path-self' : 'path', path.join('.')) :
                    markOfAPart(markOf(scene, 'self', path[0]));
    const sides = [before, now].map(
        (sums) => ({
          id: `${sums === now ? 'new' : 'old'}-${part}`,
          title: `${sums === now ? 'New' : 'Old'} ${part === 'self' ? 'self' : 'incl.'}`,
          style: 'plain.side',
          rank: (/** @type {TreeRow} */ row) => figureOf(row, part, sums),
          cell: (/** @type {TreeRow} */ row) => make(
              'td.plain.side', {},
              row[part] && formatAmount(figureOf(row, part, sums), sums.metric.unit)),
        }));
    return [
      ...sides, {
        id: `${scene.metric.name}-${part}`,
        title: `Change, ${PART_TITLES[part]}`,
        style: 'amount.change',
        rank: (row) => Math.abs(figureOf(row, part, now) - figureOf(row, part, before)),
        cell: (row, path) => changeCell(
            scene, figureOf(row, part, now), figureOf(row, part, before), markOfRow(row, path)),
      }
    ];
  });
}

/**
 * @param {Scene} scene
 * @param {import('./data.js').About['ratios'][0]} ratio
 * @param {'self' | 'total'} part
 * @returns {TreeColumn}
 */
function ratioColumn(scene, {title, above, below, is_percent}, part) {
  const fewestSamples = 10;
  /** @param {TreeRow} row */
  const rank = (row) => {
    const [top, bottom] =
        [above, below].map((event) => figureOf(row, part, scene.sums(scene.metrics[event])));
    return bottom < fewestSamples * scene.about.events[below].period ?
        -1 :
        (is_percent ? 100 : 1) * top / bottom;
  };
  return {
    id: `${title}-${part}`,
    title: `${title} ${part === 'self' ? 'self' : 'incl.'}`,
    style: 'plain',
    rank,
    cell: (row) => make('td.plain', {}, rank(row) < 0 ? '' : rank(row).toFixed(2))
  };
}

/**
 * @param {Sums} sums
 * @param {'self' | 'total'} part
 * @returns {TreeColumn}
 */
function amountColumn(sums, part) {
  return {
    id: `${sums.metric.name}-${part}`,
    title: `${sums.metric.title}, ${PART_TITLES[part]}`,
    style: 'amount',
    rank: (row) => figureOf(row, part, sums),
    cell: (row) => amountCell(sums, figureOf(row, part, sums)),
  };
}

/**
 * @param {Scene} scene
 * @param {'self' | 'total'} sortedBy
 * @returns {TreeColumn[]}
 */
export function treeColumns(scene, sortedBy) {
  if (scene.about.is_comparison) return comparisonColumns(scene);
  const parts = scene.about.has_stacks || scene.get('inlines') ? PARTS : PARTS.slice(0, 1);
  const recorded = scene.metrics.filter((metric) => metric.events.length === 1);
  const [atWork] = scene.sidesAtWork;
  const title =
      `${scene.metric.events.length > 1 ? 'At work' : 'Held up'}, ${PART_TITLES[sortedBy]}`;
  /** @param {TreeRow} row */
  const rank = (row) => figureOf(row, sortedBy, atWork);
  return [
    ...(atWork ? [{
      id: 'work',
      title,
      style: 'plain.wide',
      rank: (/** @type {TreeRow} */ row) =>
          rank(row) + figureOf(row, sortedBy, scene.sums()) * 1e-9,
      cell: (/** @type {TreeRow} */ row) =>
          make('td.plain', {}, rank(row) > 0 && formatAmount(rank(row), 'ns')),
    }] :
                 []),
    ...(recorded.includes(scene.metric) ? [] : [amountColumn(scene.sums(), sortedBy)]),
    ...recorded.flatMap((metric) => parts.map((part) => amountColumn(scene.sums(metric), part))),
    ...scene.about.ratios.flatMap((ratio) => parts.map((part) => ratioColumn(scene, ratio, part))),
  ];
}
