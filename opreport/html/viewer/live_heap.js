// The live heap over time. Dragging a range shows what was allocated in it and is still live.
import {hint, make, openCanvas, showTip, themeColour} from './dom.js';
import {formatAmount, formatOffset} from './figures.js';
import {allowRanges} from './ranges.js';
import {topFunctions, topLines} from './rankings.js';

/** @typedef {import('./scene.js').Scene} Scene */

const HEAP_HEIGHT = 140;
const LIVE_METRIC = 'heap-live';

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} levels
 * @param {number} width of a bucket
 */
function drawLevels(pen, levels, width) {
  const full = Math.max(...levels, 1);
  pen.fillStyle = themeColour('shade');
  pen.fillRect(0, 0, levels.length * width, HEAP_HEIGHT);
  pen.fillStyle = themeColour('running');
  levels.forEach((bytes, bucket) => {
    const left = Math.round(bucket * width);
    pen.fillRect(
        left, HEAP_HEIGHT, Math.round((bucket + 1) * width) - left, -bytes / full * HEAP_HEIGHT);
  });
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showLiveHeap(scene, main) {
  const levels = scene.about.live_heap.map(({bytes}) => bytes);
  const canvas = make('canvas');
  const area = make(
      'div.tracks', {'id': 'live-heap', 'tabindex': 0, 'aria-label': 'Live heap over time'},
      canvas);
  const figures = make(
      'div.lanes', {}, make('strong', {}, 'Live heap'),
      make('div.faint', {}, `at most ${formatAmount(Math.max(...levels), 'bytes')}`),
      make('div.faint', {}, `${formatAmount(levels[levels.length - 1], 'bytes')} at the end`));
  main.append(make(
      'section.card', {},
      make(
          'div.toolbar', {},
          hint('Drag to see what was allocated in a range, and is still live at the end.')),
      make('div.timeline', {}, figures, area)));
  const width = area.clientWidth / levels.length;
  drawLevels(openCanvas(canvas, width * levels.length, HEAP_HEIGHT), levels, width);
  allowRanges(
      scene, area, width,
      (bucket, event) => showTip(
          event, make('strong', {}, `At ${formatOffset(scene.timeOf(bucket + 1))}`),
          make('div', {}, `${formatAmount(levels[bucket], 'bytes')} live`)),
      {metric: LIVE_METRIC, own: scene.get('own') || 1});
  if (scene.metric.name === LIVE_METRIC && scene.sums().all > 0)
    main.append(make('div.cards', {}, topFunctions(scene), topLines(scene)));
}
