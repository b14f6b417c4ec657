// The first view: what was recorded, where its time went, and how far to trust it.
import {card, make} from './dom.js';
import {formatAmount, formatChange} from './figures.js';
import {markOf} from './marks.js';
import {topFunctions, topLines, topProcesses, topThreads} from './rankings.js';

/** @typedef {import('./scene.js').Scene} Scene */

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
      const note = metric.hasWaits ? 'added up over the threads' :
          metric.unit === 'ns'     ? `sampled by ${metric.name}` :
              scene.about.events[metric.events[0]].is_level ?
                                     scene.get('since') ? 'of what was allocated in this time' :
                                                          'not yet freed' :
                                     `${formatAmount(now * 1e9 / elapsed, metric.unit)} a second`;
      return tile(metric.title, formatAmount(now, metric.unit), note, now);
    }
    const before = scene.sums(metric, true).all;
    const mark = markOf(scene, 'total', '', metric);
    return tile(
        metric.title, formatChange(now, before, metric.unit).part + (mark ? ' ★' : ''),
        `${formatAmount(before, metric.unit)} → ${formatAmount(now, metric.unit)}${
            mark === false && now !== before ? ', within noise' : ''}`,
        now);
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

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showSummary(scene, main) {
  const {facts, trust, processes} = scene.about;
  const notes = trust.map(
      ({text, is_good}) => make(
          is_good ? 'li.good' : 'li.doubt', {},
          text.split('`').map((part, i) => i % 2 ? make('code', {}, part) : part)));
  main.append(
      make('div.tiles', {}, tiles(scene)),
      make(
          'div.cards', {}, topFunctions(scene), topLines(scene),
          processes.some(({count}, index) => index > 0 || count > 1) && topProcesses(scene),
          topThreads(scene), card('How far to trust it', make('ul.trust', {}, notes))),
      card(
          'What was recorded',
          make('dl', {}, facts.flatMap(({name,
                                         text}) => [make('dt', {}, name), make('dd', {}, text)]))));
}
