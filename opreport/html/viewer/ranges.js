// Selecting a range of time on a chart, with the pointer or the keys.
import {make, showTip} from './dom.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./scene.js').Changes} Changes */

/**
 * @param {Scene} scene
 * @param {number} first bucket
 * @param {number} end
 * @param {Changes} also
 */
function selectTime(scene, first, end, also) {
  const isAll = first <= 0 && end >= scene.about.buckets;
  scene.go({
    ...also,
    since: isAll ? null : scene.timeOf(first) / 1e9,
    until: isAll ? null : scene.timeOf(end) / 1e9
  });
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} area
 * @param {number} width of a bucket
 * @param {(bucket: number, event: MouseEvent) => void} hover
 * @param {Changes} also what else a selection changes
 */
export function allowRanges(scene, area, width, hover, also = {}) {
  /** @type {(first: number, end: number) => void} */
  const select = (first, end) => selectTime(scene, first, end, also);
  const {buckets} = scene.about;
  const band = area.appendChild(make('div.range'));
  /** @type {(first: number, end: number) => void} */
  const showBand = (first, end) => {
    band.hidden = first === 0 && end === buckets;
    band.style.left = `${first * width}px`;
    band.style.width = `${(end - first) * width}px`;
  };
  /** @param {number} bucket */
  const within = (bucket) => Math.min(Math.max(bucket, 0), buckets - 1);
  /** @param {MouseEvent} event */
  const bucketAt = (event) =>
      within(Math.floor((event.clientX - area.getBoundingClientRect().left) / width));
  let anchor = -1;
  /** @type {(event: MouseEvent) => [number, number]} */
  const dragged =
      (event) => [Math.min(anchor, bucketAt(event)), Math.max(anchor, bucketAt(event)) + 1];
  area.addEventListener('pointerdown', (event) => {
    anchor = event.button === 0 ? bucketAt(event) : -1;
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener(
      'pointermove',
      (event) => anchor < 0 ? hover(bucketAt(event), event) : showBand(...dragged(event)));
  area.addEventListener('pointerup', (event) => anchor >= 0 && select(...dragged(event)));
  area.addEventListener('pointerleave', () => showTip(null));
  area.addEventListener('keydown', (event) => {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    const {first, end} = scene.filter;
    if (!step || event.altKey) return;
    event.preventDefault();
    if (band.hidden) return select(0, 1);
    if (event.shiftKey) return select(first, Math.max(within(end + step - 1), first) + 1);
    if (first + step >= 0 && end + step <= buckets) select(first + step, end + step);
  });
  showBand(scene.filter.first, scene.filter.end);
}
