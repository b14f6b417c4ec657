// Throughput and latency over time, above the threads' timeline; and the slowest system calls.
import {card, hint, legend, make, openCanvas, showTip, themeColour} from './dom.js';
import {formatAmount, formatOffset, functionName, table} from './figures.js';
import {allowRanges} from './ranges.js';
import {showThreads} from './timeline.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./data.js').IoSeries} IoSeries */
/** @typedef {import('./data.js').SlowCall} SlowCall */

const IO_HEIGHT = 44;
const MOST_CALLS_LISTED = 12;

/**
 * Two lanes. Latency has a logarithmic scale from a microsecond up.
 * @param {CanvasRenderingContext2D} pen
 * @param {IoSeries} series
 * @param {number} top
 * @param {number} width of a bucket
 */
function drawSeries(pen, {points}, top, width) {
  const room = IO_HEIGHT - 4;
  const mostBytes = Math.max(...points.map(({bytes}) => bytes), 1);
  const scaled = (/** @type {number} */ ns) => Math.log(1 + ns / 1000);
  const slowest = scaled(Math.max(...points.map(({max}) => max), 1));
  /**
   * @type {(colour: string, lane: number, part: (point: IoSeries['points'][0]) => number) => void}
   */
  const bars = (colour, lane, part) => {
    pen.fillStyle = themeColour(colour);
    for (const point of points) {
      const left = Math.round(point.bucket * width);
      pen.fillRect(
          left, top + (lane + 1) * IO_HEIGHT - 2, Math.round((point.bucket + 1) * width) - left,
          -part(point) * room);
    }
  };
  bars('running', 0, ({bytes}) => bytes / mostBytes);
  bars('idle', 1, ({max}) => scaled(max) / slowest);
  bars('runnable', 1, ({p99}) => scaled(p99) / slowest);
  bars('contended', 1, ({p50}) => scaled(p50) / slowest);
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
function showIoCharts(scene, main) {
  const {io_series, buckets, step_ns} = scene.about;
  const rate = (/** @type {number} */ bytes) => `${formatAmount(bytes * 1e9 / step_ns, 'bytes')}/s`;
  /** @type {(title: string, figure: string) => HTMLElement} */
  const lane = (title, figure) =>
      make('div.lane', {}, make('span', {}, title), make('span.faint', {}, figure));
  const labels = io_series.flatMap(
      ({title, points}) =>
          [lane(title, `to ${rate(Math.max(...points.map(({bytes}) => bytes)))}`),
           lane('latency', `to ${formatAmount(Math.max(...points.map(({max}) => max)), 'ns')}`)]);
  const canvas = make('canvas');
  const area = make(
      'div.tracks', {'id': 'io', 'tabindex': 0, 'aria-label': 'Throughput and latency'}, canvas);
  const panel = make(
      'section.card', {},
      make(
          'div.toolbar', {}, hint('Of all threads. A call counts at the time when it ended.'),
          legend([
            ['running', 'bytes'], ['contended', 'median'], ['runnable', '99th percentile'],
            ['idle', 'slowest']
          ])),
      make('div.timeline', {}, make('div.lanes.bare', {}, labels), area));
  panel.style.setProperty('--lane', `${IO_HEIGHT}px`);
  main.append(panel);
  const width = area.clientWidth / buckets;
  const pen = openCanvas(canvas, width * buckets, labels.length * IO_HEIGHT);
  pen.fillStyle = themeColour('shade');
  labels.forEach(
      (_, index) => pen.fillRect(0, index * IO_HEIGHT + 2, width * buckets, IO_HEIGHT - 4));
  io_series.forEach((series, index) => drawSeries(pen, series, 2 * index * IO_HEIGHT, width));
  allowRanges(scene, area, width, (bucket, event) => {
    const series =
        io_series[Math.floor((event.clientY - area.getBoundingClientRect().top) / 2 / IO_HEIGHT)];
    const point = series && series.points.find((each) => each.bucket === bucket);
    if (!point) return showTip(null);
    const [p50, p99, max] = [point.p50, point.p99, point.max].map((ns) => formatAmount(ns, 'ns'));
    showTip(
        event, make('strong', {}, `${series.title} at ${formatOffset(scene.timeOf(bucket))}`),
        make('div', {}, `${point.calls} in all, ${rate(point.bytes)}`),
        make('div', {}, `median ${p50}, 99th percentile ${p99}, slowest ${max}`));
  });
}

/**
 * A link to the line in the source view.
 * @param {Scene} scene
 * @param {SlowCall['frames'][0]} frame
 */
function placeLink(scene, frame) {
  const {functions} = scene.about;
  /** @type {Record<string, number>} */
  const own = scene.isOwnCode && !functions[frame.function].is_own ? {own: 0} : {};
  const leadsTo = {view: 'source', metric: 'syscalls', line: frame.line || null, ...own};
  const file = frame.line > 0 ? scene.lines.fileOf(frame.line).path.replace(/.*\//, '') : '';
  return [
    functionName(scene, frame.function, leadsTo),
    make('span.faint', {}, file && ` ${file}:${scene.data.lines.number[frame.line]}`)
  ];
}

/**
 * @param {Scene} scene
 * @param {SlowCall} call
 * @param {boolean} isChosen
 */
function slowCallRow(scene, call, isChosen) {
  const {functions, slow_calls} = scene.about;
  const place = call.frames.find((frame) => functions[frame.function].is_own) ||
      call.frames.find(({is_library}) => !is_library);
  const link = make('a', {href: scene.linkTo({call: slow_calls.indexOf(call)})}, call.name);
  return make(
      isChosen ? 'tr.linked' : 'tr', {},
      make('td.plain', {'data-weight': call.ns}, formatAmount(call.ns, 'ns')),
      make('td.call', {}, link, make('span.faint', {}, call.outcome && ` ${call.outcome}`)),
      make('td', {title: call.target}, call.target),
      make('td.faint', {}, `${call.thread} at ${formatOffset(scene.timeOf(call.bucket))}`),
      make('td.place', {}, place ? placeLink(scene, place) : make('span.faint', {}, 'no stack')));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
function showSlowCalls(scene, main) {
  const {slow_calls, threads} = scene.about;
  const {first, end, threads: picked} = scene.filter;
  const tids = [...picked].map((thread) => threads[thread].tid);
  const kinds = [...new Set(slow_calls.map(({kind}) => kind))].sort(
      (a, b) => Number(a.startsWith('Other')) - Number(b.startsWith('Other')) || (a < b ? -1 : 1));
  // It begins with files, unless none of those calls was slow and one on a socket was.
  const usual = kinds.find(
      (each) => !each.startsWith('Other') &&
          slow_calls.some((call) => call.kind === each && call.ns >= 1e6));
  const kind = kinds.find((each) => each === scene.get('calls')) || usual || kinds[0];
  const calls = slow_calls
                    .filter(
                        (call) => call.kind === kind && call.bucket >= first && call.bucket < end &&
                            (tids.length === 0 || tids.includes(call.tid)))
                    .slice(0, MOST_CALLS_LISTED);
  const chosen =
      calls.find((call) => String(slow_calls.indexOf(call)) === scene.get('call')) || calls[0];
  const buttons = kinds.map(
      (each) => make(
          'button',
          {'aria-pressed': each === kind, 'click': () => scene.go({calls: each, call: null})},
          each));
  const titles = [
    make('th.plain', {}, 'Took'), make('th.call', {}, 'Call'), make('th', {}, 'Target'),
    make('th', {}, 'Thread'), make('th', {}, 'From')
  ];
  main.append(card(
      'Slowest calls', make('div.toolbar', {}, make('div.segments', {}, buttons)),
      chosen ? table(titles, calls.map((call) => slowCallRow(scene, call, call === chosen))) :
               hint('The page has none of these in what is selected.')));
  if (!chosen) return;
  const frames =
      chosen.frames.map((frame) => make('tr', {}, make('td', {}, placeLink(scene, frame))));
  main.append(card(
      'Stack', hint(`Of the ${chosen.name} that took ${formatAmount(chosen.ns, 'ns')}.`),
      frames.length > 0 ?
          table([], frames) :
          hint(
              'None was taken. A call always has one if it returns after a millisecond or more.')));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showIo(scene, main) {
  if (scene.about.io_series.length > 0) showIoCharts(scene, main);
  showThreads(scene, main);
  showSlowCalls(scene, main);
}
