// The rows of a function's source and of its instructions.
import {make} from './dom.js';
import {changeCell, formatAmount, formatParts, formatShare} from './figures.js';
import {changeColour, markOf} from './marks.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {ReturnType<import('./lines.js').Lines['within']>} Within */

const CONTEXT_LINES = 3;
const LONGEST_GAP = 60;  // lines without samples that are still shown
const MOST_LISTED = 500;

/**
 * @param {Scene} scene
 * @param {number} amount
 */
function costCell(scene, amount) {
  const {all, metric} = scene.sums();
  // What is left of a difference of sums is not a cost.
  const isCost = amount >= 0.5;
  return make(
      'td.cost', {
        'data-weight': isCost ? Math.round(amount) : 0,
        'title': isCost ? `${formatShare(amount, all)} of all` : null
      },
      isCost && formatAmount(amount, metric.unit));
}

/**
 * The numbers of the lines to show: from the function's first, and around those that have a cost.
 * @param {number[]} sampled
 * @param {number} declared
 */
function shownNumbers(sampled, declared) {
  const numbers = [];
  let next = 1;
  for (const number of [...sampled, ...(declared ? [declared] : [])].sort((a, b) => a - b)) {
    if (numbers.length === 0 || number - next > LONGEST_GAP || number === declared)
      next = Math.max(next, number - CONTEXT_LINES);
    while (next <= number + CONTEXT_LINES) numbers.push(next++);
  }
  return numbers;
}

/**
 * A listing that is too long to draw at once keeps the surroundings of its hottest rows.
 * @param {number[]} all
 * @param {(row: number) => number} heatOf
 */
function abridged(all, heatOf) {
  if (all.length <= MOST_LISTED) return all;
  const hottest = all.filter((row) => heatOf(row) > 0).sort((a, b) => heatOf(b) - heatOf(a));
  const kept = new Set();
  for (const row of hottest) {
    for (let near = row - CONTEXT_LINES; near <= row + CONTEXT_LINES && kept.size < MOST_LISTED;
         near++)
      kept.add(near);
  }
  return all.filter((row) => kept.has(row));
}

/**
 * @param {Scene} scene
 * @param {Within[]} within of each side
 * @param {number} chosen a line of the file to show
 * @param {number} subject
 */
export function sourceRows(scene, within, chosen, subject) {
  const {lines} = scene.data;
  const file = lines.file[chosen];
  const byNumber = new Map(within.flatMap(({costs}) => [...costs.keys()])
                               .filter((line) => line !== 0 && lines.file[line] === file)
                               .map((line) => [lines.number[line], line]));
  const declared = scene.about.functions[subject].line;
  const texts = scene.lines.texts[file];
  const none = {own: 0, inlined: 0, total: 0, heat: 0};
  const sums = scene.sums();
  const parts = sums.destinations([...byNumber.values()], (node) => scene.lines.lineOf(sums, node));
  const hottest = Math.max(
      0, ...[...byNumber.values()].map((line) => (within[0].costs.get(line) || none).heat));
  const numbers = shownNumbers(
                      [...byNumber.keys()],
                      declared !== 0 && lines.file[declared] === file ? lines.number[declared] : 0)
                      .filter((number) => texts.has(number) || byNumber.has(number));
  /** @param {number} line */
  const heatOf = (line) => line === chosen ?
      Number.MAX_VALUE :
      Math.max(...within.map(({costs}) => (costs.get(line) || none).total));
  let last = 0;
  return abridged(numbers, (number) => heatOf(byNumber.get(number) || -1)).map((number) => {
    const line = byNumber.get(number);
    const [now, before] = within.map(({costs}) => costs.get(line || -1) || none);
    const mark = markOf(scene, 'line-total', line || 0);
    const wentTo = formatParts(parts.get(line || -1));
    const cells = before ?
        [
          costCell(scene, before.total), costCell(scene, now.total),
          changeCell(scene, now.total, before.total, mark)
        ] :
        [now.own, now.inlined, now.total - now.own - now.inlined].map(
            (amount) => costCell(scene, amount));
    const row = make(
        last > 0 && number > last + 1 ? 'tr.after-gap' : 'tr', {'data-lines': line || null}, cells,
        make('td.number', {}, String(number)),
        make(
            'td.code', {}, texts.get(number) || '',
            wentTo !== '' && make('span.footnote', {}, `  ${wentTo}`)));
    last = number;
    if (!before && now.heat > 0)
      row.style.setProperty('--heat', String(Math.sqrt(now.heat / hottest)));
    const colour = before && changeColour(scene, now.total, before.total, mark);
    if (colour && colour !== 'steady') row.style.background = `var(--${colour.slice(0, -1)}1)`;
    return row;
  });
}

/**
 * @param {Scene} scene
 * @param {Within} within
 * @param {number} chosen line
 */
export function instructionRows(scene, {instructions: costs}, chosen) {
  const {instructions} = scene.about;
  // An inlined function's instructions are among those of the function that it cost most in.
  const hottest = costs.heat.reduce(
      (best, cost, index) => index > 0 && (best === 0 || cost > costs.heat[best]) ? index : best,
      0);
  if (costs.heat[hottest] === 0 || hottest === 0) return [];
  const own = [...instructions.keys()].filter(
      (index) => instructions[index].function === instructions[hottest].function);
  return abridged(
             own,
             (index) => (costs.heat[index] + costs.total[index] * 1e-3) *
                 (instructions[index].lines.split(' ').includes(String(chosen)) ? 1e6 : 1))
      .map((index, i, shown) => {
        const {address, text, lines} = instructions[index];
        const row = make(
            i > 0 && index > shown[i - 1] + 1 ? 'tr.after-gap' : 'tr',
            {'data-lines': lines || null, 'data-instruction': index},
            costCell(scene, costs.own[index]),
            costCell(scene, costs.total[index] - costs.own[index]), make('td.number', {}, address),
            make('td.code', {}, text));
        if (costs.heat[index] > 0)
          row.style.setProperty(
              '--heat', String(Math.sqrt(costs.heat[index] / costs.heat[hottest])));
        return row;
      });
}
