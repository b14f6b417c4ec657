// A function's source beside its instructions. Choosing a row in one shows its part of the other.
import {functionHeading} from './callers.js';
import {hint, make} from './dom.js';
import {changeCell, changeColour, formatAmount, formatShare, table} from './figures.js';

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
 */
function sourceRows(scene, within, chosen) {
  const {lines} = scene.data;
  const file = lines.file[chosen];
  const byNumber = new Map(within.flatMap(({costs}) => [...costs.keys()])
                               .filter((line) => line !== 0 && lines.file[line] === file)
                               .map((line) => [lines.number[line], line]));
  const declared = scene.about.functions[scene.subject].line;
  const texts = scene.lines.texts[file];
  const none = {own: 0, inlined: 0, total: 0};
  const hottest = Math.max(
      0, ...[...byNumber.values()].map((line) => (within[0].costs.get(line) || none).total));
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
    const cells = before ?
        [
          costCell(scene, before.total), costCell(scene, now.total),
          changeCell(scene, now.total, before.total)
        ] :
        [now.own, now.inlined, now.total - now.own - now.inlined].map(
            (amount) => costCell(scene, amount));
    const row = make(
        last > 0 && number > last + 1 ? 'tr.after-gap' : 'tr', {'data-lines': line || null}, cells,
        make('td.number', {}, String(number)), make('td.code', {}, texts.get(number) || ''));
    last = number;
    if (!before && now.total > 0)
      row.style.setProperty('--heat', String(Math.sqrt(now.total / hottest)));
    const colour = before && changeColour(scene, now.total, before.total);
    if (colour && colour !== 'steady') row.style.background = `var(--${colour.slice(0, -1)}1)`;
    return row;
  });
}

/**
 * @param {Scene} scene
 * @param {Within} within
 * @param {number} chosen line
 */
function instructionRows(scene, {instructions: costs}, chosen) {
  const {instructions} = scene.about;
  // An inlined function's instructions are among those of the function that it cost most in.
  const hottest = costs.total.reduce(
      (best, cost, index) => index > 0 && (best === 0 || cost > costs.total[best]) ? index : best,
      0);
  if (costs.total[hottest] === 0 || hottest === 0) return [];
  const own = [...instructions.keys()].filter(
      (index) => instructions[index].function === instructions[hottest].function);
  return abridged(
             own,
             (index) => costs.total[index] *
                 (instructions[index].lines.split(' ').includes(String(chosen)) ? 1e6 : 1))
      .map((index, i, shown) => {
        const {address, text, lines} = instructions[index];
        const row = make(
            i > 0 && index > shown[i - 1] + 1 ? 'tr.after-gap' : 'tr',
            {'data-lines': lines || null}, costCell(scene, costs.own[index]),
            costCell(scene, costs.total[index] - costs.own[index]), make('td.number', {}, address),
            make('td.code', {}, text));
        if (costs.total[index] > 0)
          row.style.setProperty(
              '--heat', String(Math.sqrt(costs.total[index] / costs.total[hottest])));
        return row;
      });
}

/**
 * @param {HTMLElement} main
 * @param {number} line
 * @param {Element | null} unmoved the pane that the user is pointing at
 */
function pointAt(main, line, unmoved) {
  for (const row of main.querySelectorAll('.linked')) row.classList.remove('linked');
  for (const pane of main.querySelectorAll('.listing')) {
    const rows =
        /** @type {HTMLElement[]} */ ([...pane.querySelectorAll(`[data-lines~="${line}"]`)]);
    for (const row of rows) row.classList.add('linked');
    /** @param {HTMLElement} row */
    const heatOf = (row) => Number(row.style.getPropertyValue('--heat'));
    const hottest = rows.sort((a, b) => heatOf(b) - heatOf(a))[0];
    if (hottest && pane !== unmoved) pane.scrollTop = hottest.offsetTop - pane.clientHeight / 2;
  }
}

/**
 * The row that an arrow key leads to from those that are marked.
 * @param {Element} pane
 * @param {string} key
 */
function rowBeside(pane, key) {
  const rows = /** @type {HTMLElement[]} */ ([...pane.querySelectorAll('[data-lines]')]);
  if (key === 'ArrowUp') rows.reverse();
  const isMarked = rows.map((row) => row.classList.contains('linked'));
  return key === 'ArrowUp' || key === 'ArrowDown' ? rows[isMarked.lastIndexOf(true) + 1] :
                                                    undefined;
}

/**
 * The lines that have a cost, the hottest first; those of system headers last.
 * @param {Scene} scene
 * @param {Within[]} within
 */
function hotLines(scene, within) {
  /** @param {number} line */
  const heatOf = (line) => {
    const [now, before] = within.map(({costs}) => (costs.get(line) || {total: 0}).total);
    return Math.abs(now - (before || 0));
  };
  const own = scene.data.lines.file[scene.about.functions[scene.subject].line];
  /** @param {number} line */
  const distanceOf = (line) => scene.data.lines.file[line] === own ? 0 :
      scene.lines.fileOf(line).is_system                           ? 2 :
                                                                     1;
  // Of lines that cost as much, the one that is inlined at the others does the work.
  /** @param {number} line */
  const ownOf = (line) => (within[0].costs.get(line) || {own: 0}).own;
  return [...new Set(within.flatMap(({costs}) => [...costs.keys()]))].filter(Boolean).sort(
      (a, b) => distanceOf(a) - distanceOf(b) || heatOf(b) - heatOf(a) || ownOf(b) - ownOf(a));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showSource(scene, main) {
  const {subject, about, data} = scene;
  const within = scene.sides.map((sums) => scene.lines.within(sums, subject));
  const hot = hotLines(scene, within);
  const line = scene.indices('line', data.lines.file.length).find((asked) => hot.includes(asked)) ||
      hot[0] || 0;
  const file = data.lines.file[line];
  const files = [...new Set(hot.map((other) => data.lines.file[other]))];

  /**
   * @type {(label: string, titles: string[], rows: HTMLElement[], otherwise: string) =>
   *     HTMLElement}
   */
  const pane = (label, titles, rows, otherwise) => {
    const styles = titles.map(
        (title, i) => i < titles.length - 2 ? title === 'Change' ? 'th.amount.change' : 'th.cost' :
            i < titles.length - 1           ? 'th.number' :
                                              'th');
    /** @type {(chosen: number, unmoved: Element) => void} */
    const choose = (chosen, unmoved) => {
      scene.note({line: chosen}, data.lines.file[chosen] !== file && hot.includes(chosen));
      pointAt(main, chosen, unmoved);
    };
    const element = make(
        'div.listing', {
          'id': label.toLowerCase(),
          'tabindex': 0,
          'aria-label': label,
          'click': (event) => {
            const row = event.target.closest('[data-lines]');
            if (row) choose(parseInt(row.dataset.lines), element);
          },
          'keydown': (event) => {
            const row = rowBeside(element, event.key);
            if (!row || event.altKey) return;
            event.preventDefault();
            choose(parseInt(row.dataset.lines || ''), element);
            row.scrollIntoView({block: 'nearest'});
          },
        },
        rows.length > 0 ? table(titles.map((title, i) => make(styles[i], {}, title)), rows) :
                          hint(otherwise));
    return element;
  };
  const inFile = hot.filter((other) => data.lines.file[other] === file);
  const current = () => Number(scene.get('line')) || line;
  const picker = make(
      'select', {
        'id': 'file',
        'aria-label': 'Source file',
        'change': (event) => scene.go({
          line: hot.find((other) => data.lines.file[other] === Number(event.target.value)) || null
        })
      },
      files.map(
          (other) => make(
              'option', {value: other, selected: other === file ? '' : null},
              about.files[other].path)));
  const {reason} = about.functions[subject];
  const {note} = about.files[file];
  main.append(make('section.card.source', {}, functionHeading(scene, subject),
      hot.length > 0 && make('div.toolbar', {},
          make('button', {id: 'hottest', click: () => scene.go({line: hot[0]})}, 'Hottest line'),
          make('button', {id: 'next', click: () => scene.note({line: inFile[(inFile.indexOf(current()) + 1) % inFile.length]}, true)}, 'Next hottest'),
          picker, Boolean(note) && make('span.warning', {}, note || '')),
      make('div.panes', {},
          pane('Source', [...(about.is_comparison ? ['Old', 'New', 'Change'] : ['Self', 'Inlined', 'Calls']), 'Line', 'Source'], hot.length > 0 ? sourceRows(scene, within, line) : [],
               reason ? `No source lines: ${reason}.` : 'It has no source lines in this selection.'),
          pane('Assembly', ['Self', 'Calls', 'Address', about.is_comparison ? 'Instruction of the new build' : 'Instruction'], instructionRows(scene, within[0], line),
               'The page has the instructions of the hottest functions whose files were at hand. opannotate -a lists the others, or says why it cannot.'))));
  pointAt(main, line, null);
}
