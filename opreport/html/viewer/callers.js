// One function between those that call it and those that it calls.
import {neighbours} from './branches.js';
import {card, hint, make} from './dom.js';
import {offerInlines, whyAbsent} from './explanations.js';
import {figureCells, figureTitles, functionName, rankOf, table, topIndices} from './figures.js';
import {markOf, markOfAPart} from './marks.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */

/**
 * The selected function's whole name and its place.
 * @param {Scene} scene
 * @param {number} func
 */
export function functionHeading(scene, func) {
  const {name, short, image, line, kind} = scene.about.functions[func];
  const place =
      line === 0 ? '' : `${scene.lines.fileOf(line).path}:${scene.data.lines.number[line]}`;
  return make(
      'div.heading', {}, make('h2', {}, short),
      name !== short && make('p.code', {title: name}, name), make('p.faint', {}, [
        image, kind === 'inlined' && 'inlined', place
      ].filter(Boolean).join(' · ')));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showCallers(scene, main) {
  const {subject, sides, about} = scene;
  if (sides.every((sums) => sums.functionTotal()[subject] === 0)) {
    const isHidden = about.functions[subject].kind === 'inlined' && !scene.get('inlines');
    main.append(make(
        'section.card', {}, functionHeading(scene, subject),
        isHidden ?
            offerInlines(scene, 'It is inlined, and so counts for the functions that it is in.') :
            whyAbsent(scene, subject)));
    return;
  }
  const mark = markOf(scene, 'inclusive', subject);
  const around = sides.map((sums) => neighbours(sums, subject));
  /** @type {(title: string, which: 'callers' | 'callees', otherwise: string) => HTMLElement} */
  const list = (title, which, otherwise) => {
    /** @param {number} func */
    const costOf = (func) => (/** @type {Sums} */ sums) => around[sides.indexOf(sums)][which][func];
    // What has not changed is still a caller.
    const rank = (/** @type {number} */ func) =>
        rankOf(sides, costOf(func)) + costOf(func)(sides[0]) * 1e-6;
    const rows = topIndices(about.functions.length, rank, 200)
                     .map(
                         (func) => make(
                             'tr', {}, make('td', {}, functionName(scene, func, {})),
                             make('td.image', {}, about.functions[func].image),
                             figureCells(
                                 scene, costOf(func),
                                 markOfAPart(mark || markOf(scene, 'inclusive', func)))));
    const none = about.has_stacks ?
        otherwise :
        `${
            about.is_comparison ?
                'A side' :
                'The session'} has no call stacks. Record with operf -g for them.`;
    return card(
        title,
        rows.length > 0 ? table(
                              [
                                make('th', {}, 'Function'), make('th.image', {}, 'Image'),
                                ...figureTitles(scene, scene.metric.title)
                              ],
                              rows) :
                          hint(none));
  };
  const own = table([make('th'), ...figureTitles(scene, scene.metric.title)], [
    make(
        'tr', {}, make('td', {}, scene.metric.hasWaits ? 'Self and its waits' : 'Self'),
        figureCells(scene, (sums) => sums.functionSelf()[subject], markOf(scene, 'self', subject))),
    make(
        'tr', {}, make('td', {}, 'With what it calls'),
        figureCells(scene, (sums) => sums.functionTotal()[subject], mark)),
  ]);
  const heading = functionHeading(scene, subject);
  heading.append(
      make('a.button', {href: scene.linkTo({view: 'source', fn: subject})}, 'Source and assembly'));
  main.append(
      make('section.card.subject', {'aria-label': 'Selected function'}, heading, own),
      make(
          'div.cards', {}, list('Callers', 'callers', 'Its stacks begin here.'),
          list('Callees', 'callees', 'It was not seen to call anything.')));
}
