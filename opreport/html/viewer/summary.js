// The first view: what was recorded, where its time went, and how far to trust it.
import {card, hint, make} from './dom.js';
import {figureCells, figureTitles, formatAmount, formatChange, functionName, marksOf, rankOf, table, topIndices} from './figures.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */

const SUMMARY_ROWS = 10;

/**
 * @param {string} title
 * @param {string} figure
 * @param {string} note
 */
function tile(title, figure, note, weight = 0) {
  return make(
      'div.tile', {'aria-label': title, 'data-weight': Math.round(weight)}, make('span', {}, title),
      make('strong', {}, figure), make('small', {}, note));
}

/** @param {Scene} scene */
function tiles(scene) {
  const {is_comparison, cpus, sessions} = scene.about;
  const elapsed = Math.max(scene.span.until - scene.span.since, 0) * sessions;
  const recorded = scene.metrics.filter(({events}) => events.length === 1);
  const all = recorded.map((metric) => {
    const now = scene.sums(metric).all;
    if (!is_comparison) {
      const note = metric.name === 'off-cpu' ? 'added up over the threads' :
          metric.unit === 'ns'               ? `sampled by ${metric.name}` :
                                               `${formatAmount(now * 1e9 / elapsed, '')} a second`;
      return tile(metric.title, formatAmount(now, metric.unit), note, now);
    }
    const before = scene.sums(metric, true).all;
    return tile(
        metric.title, formatChange(now, before, metric.unit).part,
        `${formatAmount(before, metric.unit)} → ${formatAmount(now, metric.unit)}`, now);
  });
  if (is_comparison) return all;
  const clock = recorded.find(({title}) => title === 'CPU time');
  if (clock && elapsed > 0) {
    const busy = scene.sums(clock).all / elapsed;
    all.push(tile(
        'Cores in use', `${busy.toFixed(2)} of ${cpus}`,
        `${Math.round(100 * busy / cpus)}% of the machine, on average`));
  }
  return [
    tile(
        'Elapsed', formatAmount(elapsed, 'ns'),
        sessions > 1 ? `${sessions} sessions, each as long as the longest` :
            scene.get('since') ? 'the selected time' :
                                 'on the clock'),
    ...all
  ];
}

/** @param {Scene} scene */
function topFunctions(scene) {
  const {functions, has_stacks, is_comparison} = scene.about;
  const isMarked = marksOf(scene, false);
  const matches = scene.matcher;
  const sides = scene.sides;
  /** @param {number} func */
  const selfOf = (func) => (/** @type {Sums} */ sums) => sums.functionSelf()[func];
  const rows =
      topIndices(
          functions.length, (func) => matches(functions[func]) ? rankOf(sides, selfOf(func)) : 0,
          SUMMARY_ROWS)
          .map(
              (func) => make(
                  'tr', {},
                  make(
                      'td', {},
                      functionName(scene, func, {view: has_stacks ? 'callers' : 'source'})),
                  make('td.image', {}, functions[func].image),
                  figureCells(scene, selfOf(func), isMarked(func))));
  return card(
      is_comparison ? 'Functions that changed most' : 'Top functions',
      rows.length > 0 ? table(
                            [
                              make('th', {}, 'Function'), make('th.image', {}, 'Image'),
                              ...figureTitles(scene, 'Self')
                            ],
                            rows) :
                        hint('No function matches.'));
}

/** @param {Scene} scene */
function topLines(scene) {
  const {lines, sides} = scene;
  const ranked = sides.map((sums) => lines.rank(sums));
  /** @param {number} line */
  const costOf = (line) => (/** @type {Sums} */ sums) => ranked[sides.indexOf(sums)].costs[line];
  const rows =
      topIndices(ranked[0].costs.length, (line) => rankOf(sides, costOf(line)), SUMMARY_ROWS)
          .map((line) => {
            const {path} = lines.fileOf(line);
            const number = scene.data.lines.number[line];
            const func = ranked[0].funcs[line] || ranked[ranked.length - 1].funcs[line];
            const link = make(
                'a',
                {href: scene.linkTo({view: 'source', fn: func, line}), title: `${path}:${number}`},
                `${path.slice(path.lastIndexOf('/') + 1)}:${number}`);
            const text = lines.textOf(line);
            return make(
                'tr', {}, make('td.place', {}, link),
                text === undefined ? make('td.faint', {}, 'in ', functionName(scene, func, null)) :
                                     make('td.code', {title: text.trim()}, text.trim()),
                figureCells(scene, costOf(line)));
          });
  return card(
      scene.about.is_comparison ? 'Lines that changed most' : 'Top lines',
      rows.length > 0 ?
          table(
              [
                make('th.place', {}, 'Line'), make('th', {}, 'Source'),
                ...figureTitles(scene, 'Self')
              ],
              rows) :
          hint('There are no source lines. Build with -g, or install the debug package.'));
}

/** @param {Scene} scene */
function topThreads(scene) {
  const {threads} = scene.about;
  const sides = scene.sides;
  /** @param {number} thread */
  const costOf = (thread) => (/** @type {Sums} */ sums) => sums.byThread[thread];
  const rows =
      topIndices(threads.length, (thread) => rankOf(sides, costOf(thread)), SUMMARY_ROWS)
          .map((thread) => {
            const {name, process, tid} = threads[thread];
            const link = make(
                'a', {href: scene.linkTo({threads: thread}), title: 'Show only this thread'}, name);
            return make(
                'tr', {}, make('td', {}, link, make('span.faint', {}, tid > 0 ? ` ${tid}` : '')),
                make('td.image', {}, process), figureCells(scene, costOf(thread)));
          });
  return card(
      'Threads',
      table(
          [
            make('th', {}, 'Thread'), make('th.image', {}, 'Process'),
            ...figureTitles(scene, scene.metric.title)
          ],
          rows));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showSummary(scene, main) {
  const {facts, trust} = scene.about;
  const notes = trust.map(
      ({text, is_good}) => make(
          is_good ? 'li.good' : 'li.doubt', {},
          text.split('`').map((part, i) => i % 2 ? make('code', {}, part) : part)));
  main.append(
      make('div.tiles', {}, tiles(scene)),
      make(
          'div.cards', {}, topFunctions(scene), topLines(scene), topThreads(scene),
          card('How far to trust it', make('ul.trust', {}, notes))),
      card(
          'What was recorded',
          make('dl', {}, facts.flatMap(({name,
                                         text}) => [make('dt', {}, name), make('dd', {}, text)]))));
}
