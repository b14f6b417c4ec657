// A function's source beside its instructions. Choosing a row in one shows its part of the other.
import {functionHeading} from './callers.js';
import {hint, make} from './dom.js';
import {whyAbsent} from './explanations.js';
import {formatAmount, table} from './figures.js';
import {instructionRows, sourceRows} from './listing.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {ReturnType<import('./lines.js').Lines['within']>} Within */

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
    const all = /** @type {HTMLElement[]} */ ([...pane.querySelectorAll('tbody tr')]);
    for (const row of rows) row.classList.add('linked');
    /** @param {HTMLElement} row */
    const heatOf = (row) => Number(row.style.getPropertyValue('--heat'));
    const hottest = (line === 0 ? all : rows).sort((a, b) => heatOf(b) - heatOf(a))[0];
    if (hottest && pane !== unmoved) pane.scrollTop = hottest.offsetTop - pane.clientHeight / 2;
  }
}

/**
 * The row that an arrow key leads to: the next instruction, or the next line that has a cost. It
 * starts from the row that was chosen last, or else from the hottest of those that are marked.
 * @param {Element} pane
 * @param {string} key
 */
function rowBeside(pane, key) {
  const rows =
      /** @type {HTMLElement[]} */ ([...pane.querySelectorAll('[data-lines], [data-instruction]')]);
  const step = {ArrowUp: -1, ArrowDown: 1}[key];
  if (!step) return undefined;
  /** @param {HTMLElement} row */
  const rank = (row) => 4 * Number(row.classList.contains('chosen')) +
      2 * Number(row.classList.contains('linked')) + Number(row.style.getPropertyValue('--heat'));
  const from = rows.reduce((best, row, index) => rank(row) > rank(rows[best]) ? index : best, 0);
  return rows[from + step] || rows[from];
}

/**
 * The lines that have a cost, the hottest first; those of system headers last.
 * @param {Scene} scene
 * @param {Within[]} within
 * @param {number} subject
 */
function hotLines(scene, within, subject) {
  /** @param {number} line */
  const heatOf = (line) => {
    const [now, before] = within.map(({costs}) => (costs.get(line) || {total: 0}).total);
    return Math.abs(now - (before || 0));
  };
  const own = scene.data.lines.file[scene.about.functions[subject].line];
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
 * @param {string} label
 * @param {string[]} titles
 * @param {HTMLElement[]} rows
 * @param {string} otherwise
 * @param {(row: HTMLElement, pane: HTMLElement) => void} choose
 */
function pane(label, titles, rows, otherwise, choose) {
  /** @type {string[]} */
  const styles = titles.map((title) => title === 'Change' ? 'th.amount.change' : 'th.cost');
  styles.splice(-2, 2, 'th.number', 'th');
  const element = make(
      'div.listing', {
        'id': label.toLowerCase(),
        'tabindex': 0,
        'aria-label': label,
        'click': (event) => {
          const row = event.target.closest('[data-lines], [data-instruction]');
          if (row) choose(row, element);
        },
        'keydown': (event) => {
          const row = rowBeside(element, event.key);
          if (!row || event.altKey) return;
          event.preventDefault();
          choose(row, element);
          row.scrollIntoView({block: 'nearest'});
        },
      },
      rows.length > 0 ? table(titles.map((title, i) => make(styles[i], {}, title)), rows) :
                        hint(otherwise));
  return element;
}

/**
 * @param {Scene} scene
 * @param {number[]} hot lines
 * @param {number} line
 * @param {Within} within
 */
function sourceToolbar(scene, hot, line, within) {
  const {about, data} = scene;
  const file = data.lines.file[line];
  const inFile = hot.filter((other) => data.lines.file[other] === file);
  const next = () =>
      inFile[(inFile.indexOf(Number(scene.get('line')) || line) + 1) % inFile.length];
  const picker = make(
      'select', {
        'id': 'file',
        'aria-label': 'Source file',
        'change': (event) => scene.go({
          line: hot.find((other) => data.lines.file[other] === Number(event.target.value)) || null
        })
      },
      [...new Set(hot.map((other) => data.lines.file[other]))].map(
          (other) => make(
              'option', {value: other, selected: other === file ? '' : null},
              about.files[other].path)));
  // A template's line is in each of its instances.
  const everywhere = scene.lines.rank(scene.sums())[line];
  const {own, inlined} = within.costs.get(line) || {own: 0, inlined: 0};
  const {note} = about.files[file];
  return make(
      'div.toolbar', {},
      make(
          'button', {id: 'hottest', click: () => scene.note({line: hot[0]}, true)}, 'Hottest line'),
      make('button', {id: 'next', click: () => scene.note({line: next()}, true)}, 'Next hottest'),
      picker, Boolean(note) && make('span.warning', {}, note || ''),
      everywhere > 1.01 * (own + inlined) &&
          make(
              'span.faint', {},
              `With the other functions that have it, line ${data.lines.number[line]} costs ${
                  formatAmount(everywhere, scene.metric.unit)}.`));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showSource(scene, main) {
  const {about, data} = scene;
  // Left to itself, it shows a function of which there is something to see.
  const isSearching = Boolean(scene.get('search'));
  const subject = scene.selected ||
      scene.hottest(({is_kernel, line}) => isSearching || !is_kernel || line !== 0);
  const {reason, why_no_code, image, is_own} = about.functions[subject];
  const within = scene.sides.map((sums) => scene.lines.within(sums, subject));
  if (!image || within.every(({costs}) => costs.size === 0) || (scene.isOwnCode && !is_own)) {
    main.append(make(
        'section.card', {}, functionHeading(scene, subject),
        image ? whyAbsent(scene, subject) : hint('This stands for samples, and is no code.')));
    return;
  }
  const hot = hotLines(scene, within, subject);
  const line = scene.indices('line', data.lines.file.length).find((asked) => hot.includes(asked)) ||
      hot[0] || 0;
  // An instruction has the samples that were taken at it, whichever code they are charged to.
  const ofCode = scene.isOwnCode ?
      scene.lines.within(scene.sums(scene.metric, false, {isOwnCode: false}), subject) :
      within[0];

  /** @type {(row: HTMLElement, unmoved: HTMLElement) => void} */
  const choose = (row, unmoved) => {
    for (const other of main.querySelectorAll('.chosen')) other.classList.remove('chosen');
    row.classList.add('chosen');
    // An instruction stays with the file that is shown, if it has a line there.
    const lines = (row.dataset.lines || '').split(' ').map(Number);
    const chosen =
        lines.find((other) => data.lines.file[other] === data.lines.file[line]) || lines[0];
    if (chosen === 0) return;
    scene.note({line: chosen});
    pointAt(main, chosen, unmoved);
  };
  const costTitles = about.is_comparison ? ['Old', 'New', 'Change'] : ['Self', 'Inlined', 'Calls'];
  const source = pane(
      'Source', [...costTitles, 'Line', 'Source'],
      hot.length > 0 ? sourceRows(scene, within, line, subject) : [],
      `No source lines: ${reason || 'its debug information has none for these addresses'}.`,
      choose);
  const isGone = about.is_comparison && within[0].costs.size === 0;
  const assembly = pane(
      'Assembly',
      [
        'Self', 'Calls', 'Address',
        about.is_comparison ? 'Instruction of the new build' : 'Instruction'
      ],
      instructionRows(scene, ofCode, line),
      isGone ?
          'It did not run on the new side, whose instructions these would be.' :
          why_no_code ?
          `No instructions: ${why_no_code}.` :
          'The page has the instructions of the hottest functions whose files were at hand. opannotate -a lists the others, or says why it cannot.',
      choose);
  main.append(make(
      'section.card.source', {}, functionHeading(scene, subject),
      hot.length > 0 && sourceToolbar(scene, hot, line, within[0]),
      make(hot.length > 0 ? 'div.panes' : 'div.panes.lineless', {}, source, assembly)));
  if (hot.length === 0) source.tabIndex = -1;
  pointAt(main, line, null);
}
