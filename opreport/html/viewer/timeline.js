// A track for each thread. Dragging a range or picking threads filters every other view.
import {hint, legend, make, openCanvas, showTip, themeColour} from './dom.js';
import {formatAmount, formatOffset} from './figures.js';
import {showLiveHeap} from './live_heap.js';
import {allowRanges} from './ranges.js';

/** @typedef {import('./scene.js').Scene} Scene */

/**
 * @typedef {object} Lane
 * @property {number} thread -1 for all together
 * @property {boolean} isOld
 * @property {Float64Array[]} layers each state's weight in each bucket
 * @property {number} interest
 */

const AXIS_HEIGHT = 24;

/** @type {[string, string][]} from the bottom up: a colour, and what it means */
const LAYERS = [
  ['running', 'running'], ['runnable', 'waiting for a CPU'],
  ['contended', 'blocked on a lock or disk'], ['idle', 'other waits'],
  ['unrecorded', 'waiting, cause not recorded']
];

/** @param {string} state */
function layerOf(state) {
  return state === 'running'               ? 0 :
      state === 'runnable'                 ? 1 :
      state === 'lock' || state === 'disk' ? 2 :
      state === 'unknown'                  ? 4 :
                                             3;
}

/**
 * @param {Scene} scene
 * @param {number[]} events
 */
function makeLanes({about, data, filter}, events) {
  /** @type {Map<string, Lane>} */
  const lanes = new Map();
  data.groups.track.forEach((index, group) => {
    const track = about.tracks[index];
    const layer = layerOf(track.state);
    if (!events.includes(track.event)) return;
    const weight = filter.weights.groups[group] /
        about.events[track.event][track.is_old ? 'old_runs' : 'runs'];
    for (const thread of layer === 0 ? [-1, track.thread] : [track.thread]) {
      const key = `${thread} ${track.is_old}`;
      const lane = lanes.get(key) || {
        thread,
        isOld: track.is_old,
        layers: LAYERS.map(() => new Float64Array(about.buckets)),
        interest: 0
      };
      lanes.set(key, lane);
      lane.layers[layer][data.groups.bucket[group]] += weight;
      lane.interest += layer < 3 ? weight : 0;
    }
  });
  /** @param {Lane} lane */
  const interestOf = ({thread}) => thread < 0 ? Number.MAX_VALUE : [
    true, false
  ].reduce((sum, isOld) => sum + (lanes.get(`${thread} ${isOld}`) || {interest: 0}).interest, 0);
  return [...lanes.values()].sort(
      (a, b) => interestOf(b) - interestOf(a) || a.thread - b.thread ||
          Number(b.isOld) - Number(a.isOld));
}

/**
 * Few lanes have more room each.
 * @param {Lane[]} lanes
 */
function heightOf(lanes) {
  return Math.min(Math.max(Math.floor(520 / lanes.length), 26), 72);
}

/** @param {Lane} lane */
function peakOf({layers}) {
  return Math.max(
      ...layers[0].map((_, bucket) => layers.reduce((sum, layer) => sum + layer[bucket], 0)));
}

/**
 * @param {Scene} scene
 * @param {CanvasRenderingContext2D} pen
 * @param {Lane[]} lanes
 * @param {number} width of a bucket
 */
function drawLanes(scene, pen, lanes, width) {
  const laneHeight = heightOf(lanes);
  const {buckets, step_ns} = scene.about;
  const {threads} = scene.filter;
  const colours = LAYERS.map(([name]) => themeColour(name));
  const paper = themeColour('shade');
  const highest = (/** @type {boolean} */ isAll) =>
      Math.max(...lanes.filter(({thread}) => (thread < 0) === isAll).map(peakOf));
  const isTime = scene.metric.unit === 'ns';
  const [fullOfAll, fullOfOne] =
      [Math.max(highest(true), isTime ? step_ns : 0), isTime ? step_ns : highest(false)];
  lanes.forEach((lane, index) => {
    const bottom = AXIS_HEIGHT + (index + 1) * laneHeight - 2;
    // A lane that stands for several threads can hold more than one's time.
    const full = lane.thread < 0 ? fullOfAll : Math.max(fullOfOne, peakOf(lane) / 1.1);
    pen.globalAlpha = threads.size === 0 || threads.has(lane.thread) ? 1 : 0.3;
    pen.fillStyle = paper;
    pen.fillRect(0, bottom, buckets * width, 4 - laneHeight);
    const filled = new Float64Array(buckets);
    lane.layers.forEach((layer, order) => {
      pen.fillStyle = colours[order];
      layer.forEach((weight, bucket) => {
        const height = Math.min(weight / full * (laneHeight - 4), laneHeight - 4 - filled[bucket]);
        const left = Math.round(bucket * width);
        if (weight > 0)
          pen.fillRect(
              left, bottom - filled[bucket], Math.round((bucket + 1) * width) - left, -height);
        filled[bucket] += height;
      });
    });
  });
  pen.globalAlpha = 1;
  pen.fillStyle = themeColour('faint');
  const every = [1, 2, 5, 10, 20, 50, 100].find((count) => count * width >= 70) || 200;
  for (let bucket = 0; bucket * width < buckets * width - 40; bucket += every) {
    pen.fillRect(Math.round(bucket * width), 4, 1, AXIS_HEIGHT - 6);
    pen.fillText(formatOffset(scene.timeOf(bucket)), bucket * width + 5, AXIS_HEIGHT / 2);
  }
}

/**
 * @param {Scene} scene
 * @param {Lane} lane
 */
function laneLabel(scene, {thread, isOld}) {
  const side = scene.about.is_comparison ? isOld ? ' old' : ' new' : '';
  if (thread < 0)
    return make('div.lane', {}, make('strong', {}, 'All threads'), make('span.faint', {}, side));
  const {name, process, pid, tid} = scene.about.threads[thread];
  const processName = scene.about.processes[process].name;
  const chosen = scene.filter.threads;
  const toggle = () => {
    if (!chosen.delete(thread)) chosen.add(thread);
    scene.go({threads: [...chosen].join('.')});
  };
  return make(
      'label.lane', {
        title: pid > 0 ? `${name}, thread ${tid} of ${processName} (${pid})` :
                         `${name} of ${processName}`
      },
      make('input', {
        type: 'checkbox',
        id: `thread-${thread}${side.trim()}`,
        checked: chosen.has(thread) ? '' : null,
        change: toggle
      }),
      make('span', {}, name),
      make('span.faint', {}, side || (tid > 0 ? String(tid) : processName)));
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showTimeline(scene, main) {
  if (scene.about.live_heap.length > 0) showLiveHeap(scene, main);
  showThreads(scene, main);
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showThreads(scene, main) {
  const {about} = scene;
  const {unit} = scene.metric;
  const wall = scene.metrics.find(({name}) => name === 'wall');
  const events =
      (wall && unit === 'ns' && !about.events[scene.metric.events[0]].is_calls ? wall :
                                                                                 scene.metric)
          .events;
  const hasWaits = events.some((event) => about.events[event].is_waits);
  const lanes = makeLanes(scene, events);
  const laneHeight = heightOf(lanes);
  const canvas = make('canvas');
  const area =
      make('div.tracks', {'id': 'tracks', 'tabindex': 0, 'aria-label': 'Time range'}, canvas);
  const panel = make(
      'section.card', {},
      make(
          'div.toolbar', {},
          hint(
              `Drag to select a time, or use the arrow keys and Shift. Tick threads to pick them. A column is ${
                  formatAmount(about.step_ns, 'ns')}.`),
          hasWaits ? legend(LAYERS.filter(
                         (_, order) => lanes.some(({layers}) => layers[order].some(Boolean)))) :
                     make('span.legend', {}, 'Record with --off-cpu to see waits too')),
      make(
          'div.timeline', {}, make('div.lanes', {}, lanes.map((lane) => laneLabel(scene, lane))),
          area));
  panel.style.setProperty('--lane', `${laneHeight}px`);
  main.append(panel);
  const width = area.clientWidth / about.buckets;
  drawLanes(
      scene, openCanvas(canvas, width * about.buckets, AXIS_HEIGHT + lanes.length * laneHeight),
      lanes, width);
  allowRanges(scene, area, width, (bucket, event) => {
    const lane = lanes[Math.floor(
        (event.clientY - area.getBoundingClientRect().top - AXIS_HEIGHT) / laneHeight)];
    const figures = lane ? lane.layers.map(
                               (layer, order) => layer[bucket] > 0 &&
                                   make('div', {},
                                        `${formatAmount(layer[bucket], unit)} ${
                                            unit === 'ns' && !about.events[events[0]].is_calls ?
                                                LAYERS[order][1] :
                                                scene.metric.title}`)) :
                           [];
    showTip(
        event,
        make(
            'strong', {},
            `${formatOffset(scene.timeOf(bucket))} to ${formatOffset(scene.timeOf(bucket + 1))}`),
        ...figures);
  });
}
