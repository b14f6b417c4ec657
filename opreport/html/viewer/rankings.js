// The summary's lists of the costliest functions, lines, processes and threads.
import {card, hint, make} from './dom.js';
import {hiddenMatches} from './explanations.js';
import {amountCell, figureCells, figureTitles, formatAmount, formatParts, functionName, rankOf, table, topIndices} from './figures.js';
import {markOf} from './marks.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */
/** @typedef {import('./dom.js').Content} Content */

/**
 * @typedef {object} Ranking
 * @property {number} count
 * @property {(index: number) => import('./figures.js').Figure} figureOf
 * @property {(index: number) => import('./marks.js').Mark} markOf
 * @property {HTMLElement[]} titles of the cells that name a row
 * @property {string} figureTitle
 * @property {(shown: number[]) => (index: number) => HTMLElement[]} namer
 * @property {(index: number) => number} [rankOf] in place of the figure
 */

const MOST_RANKED = 10;
const MOST_IDLE = 4;

/**
 * With waits, what holds up work comes first, and the rows of idle threads beneath it. That is as
 * in is_idle_row of libsample/profile/waits.cpp.
 * @param {Scene} scene
 * @param {Ranking} ranking
 */
function chooseRows({sides, sidesAtWork}, ranking) {
  const {count, figureOf} = ranking;
  const rank = ranking.rankOf || ((/** @type {number} */ index) => rankOf(sides, figureOf(index)));
  if (sidesAtWork.length === 0) return {busy: topIndices(count, rank, MOST_RANKED), idle: []};
  /** @type {(list: Sums[], figure: import('./figures.js').Figure) => number} */
  const sum = (list, figure) => list.reduce((all, sums) => all + figure(sums), 0);
  /** @param {number} index */
  const isIdle = (index) => {
    const atWork = sum(sidesAtWork, figureOf(index));
    const whole = sum(sides, figureOf(index));
    const least = (atWork < 0.05 * whole ? 0.25 : 0.05) * sum(sidesAtWork, ({all}) => all);
    return 2 * atWork < whole && (atWork === 0 || atWork < least);
  };
  /** @param {number} index */
  const rankAtWork = (index) => rank(index) > 0 && !isIdle(index) ?
      rankOf(sidesAtWork, figureOf(index)) + rank(index) * 1e-9 :
      0;
  const busy = topIndices(count, rankAtWork, MOST_RANKED);
  const room = Math.max(MOST_IDLE, MOST_RANKED - busy.length);
  return {busy, idle: topIndices(count, (index) => isIdle(index) ? rank(index) : 0, room)};
}

/**
 * @param {Scene} scene
 * @param {Ranking} ranking
 * @param {string} otherwise
 */
function rankedTable(scene, ranking, otherwise) {
  const {busy, idle} = chooseRows(scene, ranking);
  if (busy.length + idle.length === 0) return hint(otherwise);
  const namesOf = ranking.namer([...busy, ...idle]);
  const [atWork] = scene.about.is_comparison ? [] : scene.sidesAtWork;
  const titles = [
    ...ranking.titles,
    ...(atWork ?
            [make('th.plain.side', {}, scene.metric.events.length > 1 ? 'At work' : 'Held up')] :
            []),
    ...figureTitles(scene, ranking.figureTitle),
  ];
  /** @param {number} index */
  const rowOf = (index) => {
    const figure = ranking.figureOf(index);
    return make(
        'tr', {}, namesOf(index),
        atWork ? make(
                     'td.plain.side', {'data-work': Math.round(figure(atWork))},
                     formatAmount(figure(atWork), 'ns')) :
                 null,
        figureCells(scene, figure, ranking.markOf(index)));
  };
  const heading = make(
      'tr.section', {},
      make(
          'th', {},
          scene.about.lacks_causes ? 'Waits whose causes were not recorded' : 'Idle waits'));
  return table(
      titles, [...busy.map(rowOf), ...(idle.length > 0 ? [heading] : []), ...idle.map(rowOf)]);
}

/** @param {Content[]} contents */
function footnote(...contents) {
  return contents.some(Boolean) && make('div.footnote', {}, contents);
}

/** @param {Scene} scene */
export function topFunctions(scene) {
  const {functions, has_stacks, is_comparison} = scene.about;
  const {sides, tree, matcher} = scene;
  const isSearching = Boolean(scene.get('search'));
  /** @param {number} func */
  const selfOf = (func) => (/** @type {Sums} */ sums) => sums.functionSelf()[func];
  /** @param {number} func */
  const totalOf = (func) => Math.max(...sides.map((sums) => sums.functionTotal()[func]));
  // What is searched for is shown even if it only calls others, or has not changed.
  const showsTotals = isSearching && !is_comparison;
  /** @type {Ranking} */
  const ranking = {
    count: functions.length,
    figureOf: selfOf,
    markOf: (func) => markOf(scene, 'self', func),
    rankOf: (func) => !isSearching ? rankOf(sides, selfOf(func)) :
        matcher(functions[func])   ? rankOf(sides, selfOf(func)) + totalOf(func) * 1e-9 :
                                     0,
    titles: [
      make('th', {}, 'Function'),
      showsTotals ? make('th.amount', {}, 'Inclusive') : make('th.image', {}, 'Image')
    ],
    figureTitle: 'Self',
    namer: (shown) => {
      const parts = sides[0].destinations(shown, (node) => tree.func[tree.ofNode[node]]);
      return (func) =>
                 [make(
                      'td', {},
                      functionName(scene, func, {view: has_stacks ? 'callers' : 'source'}),
                      footnote(formatParts(parts.get(func)))),
                  showsTotals ? amountCell(sides[0], totalOf(func)) :
                                make('td.image', {}, functions[func].image),
      ];
    },
  };
  const hidden = hiddenMatches(scene);
  const none = hidden ? '' : isSearching ? 'No function matches.' : 'No function has changed.';
  return card(
      is_comparison ? 'Functions that changed most' : 'Top functions',
      rankedTable(scene, ranking, none), hidden);
}

/**
 * A line that is inlined in several functions leads to the one that it is written in, which has
 * all of its cost.
 * @param {Scene} scene
 * @param {number[]} shown
 */
function lineNamer(scene, shown) {
  const {lines, sides} = scene;
  const owners = lines.functionsOf(sides, shown);
  const parts = sides[0].destinations(shown, (node) => lines.lineOf(sides[0], node));
  return (/** @type {number} */ line) => {
    const {path} = lines.fileOf(line);
    const number = scene.data.lines.number[line];
    const {called, written} = owners.get(line) || {called: [0], written: [0]};
    const link = make(
        'a', {
          href:
              scene.linkTo({view: 'source', fn: called.length > 1 ? written[0] : called[0], line}),
          title: `${path}:${number}`
        },
        `${path.slice(path.lastIndexOf('/') + 1)}:${number}`);
    const text = (lines.textOf(line) || '').trim();
    const place = ['in ', functionName(scene, called[0], null), called.length > 1 && ' and others'];
    return [
      make('td.place', {}, link),
      make(
          'td', {},
          text ? make('div.code.cut-off', {title: text}, text) : make('span.faint', {}, place),
          text !== '' && called.length > 1 && footnote(...place),
          footnote(formatParts(parts.get(line)))),
    ];
  };
}

/** @param {Scene} scene */
export function topLines(scene) {
  const costs =
      new Map([...scene.sides, ...scene.sidesAtWork].map((sums) => [sums, scene.lines.rank(sums)]));
  /** @type {Ranking} */
  const ranking = {
    count: scene.data.lines.file.length,
    figureOf: (line) => (sums) => (costs.get(sums) || [])[line],
    markOf: (line) => markOf(scene, 'line', line),
    titles: [make('th.place', {}, 'Line'), make('th', {}, 'Source')],
    figureTitle: 'Self',
    namer: (shown) => lineNamer(scene, shown),
  };
  const none = [...costs.values()].some((list) => list.some(Boolean)) ?
      'No line has changed.' :
      scene.data.lines.file.length > 1 ?
      'The samples that are selected have no source lines.' :
      'There are no source lines. Build with -g, or install the debug package.';
  return card(
      scene.about.is_comparison ? 'Lines that changed most' : 'Top lines',
      rankedTable(scene, ranking, none));
}

/**
 * The time of some threads, by its cause.
 * @param {Scene} scene
 * @param {number[]} threads
 */
function causesOf(scene, threads) {
  const {byTrack} = scene.sums();
  /** @type {Map<string, number>} */
  const parts = new Map();
  scene.about.tracks.forEach(({thread, state}, track) => {
    const cause = state === 'unknown' && scene.about.lacks_causes ? 'cause not recorded' : state;
    if (threads.includes(thread)) parts.set(cause, (parts.get(cause) || 0) + byTrack[track]);
  });
  return footnote(formatParts(parts));
}

/** @param {Scene} scene */
export function topThreads(scene) {
  const {threads, processes} = scene.about;
  /** @type {Ranking} */
  const ranking = {
    count: threads.length,
    figureOf: (thread) => (sums) => sums.byThread[thread],
    markOf: (thread) => markOf(
        scene, 'thread', `${processes[threads[thread].process].name}/${threads[thread].name}`),
    titles: [make('th', {}, 'Thread'), make('th.image', {}, 'Process')],
    figureTitle: scene.metric.title,
    namer: () => (thread) => {
      const {name, process, tid} = threads[thread];
      const link =
          make('a', {href: scene.linkTo({threads: thread}), title: 'Show only this thread'}, name);
      return [
        make(
            'td', {}, link, make('span.faint', {}, tid > 0 ? ` ${tid}` : ''),
            causesOf(scene, [thread])),
        make('td.image', {}, processes[process].name),
      ];
    },
  };
  return card('Threads', rankedTable(scene, ranking, 'No thread has changed.'));
}

/** @param {Scene} scene */
export function topProcesses(scene) {
  const {threads, processes} = scene.about;
  const members = processes.map(
      (_, process) => [...threads.keys()].filter((thread) => threads[thread].process === process));
  /** @type {Ranking} */
  const ranking = {
    count: processes.length,
    figureOf: (process) => (sums) =>
        members[process].reduce((sum, thread) => sum + sums.byThread[thread], 0),
    markOf: (process) => markOf(scene, 'process', `${processes[process].name}/`),
    titles: [make('th', {}, 'Process')],
    figureTitle: scene.metric.title,
    namer: () => (process) => {
      const {name, count, pid} = processes[process];
      const link = make(
          'a', {href: scene.linkTo({threads: members[process].join('.')}), title: 'Show only this'},
          name);
      const note = count > 1 ? ` ${count} processes` : pid > 0 ? ` ${pid}` : '';
      return [make(
          'td', {}, link, make('span.faint', {}, note), causesOf(scene, members[process]))];
    },
  };
  return card('Processes', rankedTable(scene, ranking, 'No process has changed.'));
}
