// Hover, zoom, search and inversion for the flame graph. The tree is read from the boxes that are
// already drawn, and names only ever pass through textContent.
'use strict';

const ROW_HEIGHT = 18;
const TOP = 96;
const NARROWEST = 0.0001;

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} image
 * @property {Element} template the drawn box that it takes its colour from
 * @property {number} start
 * @property {number} weight
 * @property {number} samples
 * @property {number} depth
 * @property {Frame | null} parent
 * @property {Frame[]} children
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @returns {Frame[]} parents before their children */
function readFrames() {
  /** @type {Frame[][]} */
  const rows = [];
  let next = 0;
  for (const box of Array.from(byId('boxes').children)) {
    const data = /** @type {SVGElement} */ (box).dataset;
    const [depth, start] = [Number(data.depth), Number(data.start)];
    if (!rows[depth]) [rows[depth], next] = [[], 0];
    const above = rows[depth - 1] || [];
    while (above[next] && above[next].start + above[next].weight <= start) next++;
    const name = (box.lastElementChild && box.lastElementChild.textContent) || '';
    const [weight, samples] = [Number(data.weight), Number(data.samples)];
    const parent = above[next] || null;
    /** @type {Frame} */
    const frame = {
      name,
      image: data.image || '',
      template: box,
      start,
      weight,
      samples,
      depth,
      parent,
      children: []
    };
    if (parent) parent.children.push(frame);
    rows[depth].push(frame);
  }
  return rows.flat();
}

/**
 * Every path, reversed.
 * @param {Frame[]} frames
 */
function invert(frames) {
  /** @type {Frame} */
  const root = {...frames[0], children: []};
  for (const leaf of frames.slice(1)) {
    const weight = leaf.children.reduce((rest, child) => rest - child.weight, leaf.weight);
    const samples = leaf.children.reduce((rest, child) => rest - child.samples, leaf.samples);
    let node = root;
    for (let frame = leaf; samples > 0 && frame.parent; frame = frame.parent) {
      let twin =
          node.children.find((child) => child.name === frame.name && child.image === frame.image);
      if (!twin) {
        twin = {...frame, weight: 0, samples: 0, depth: node.depth + 1, parent: node, children: []};
        node.children.push(twin);
      }
      twin.weight += weight;
      twin.samples += samples;
      node = twin;
    }
  }
  const inverted = [root];
  for (const frame of inverted) {
    let start = frame.start;
    for (const child of frame.children.sort((a, b) => b.weight - a.weight)) {
      child.start = start;
      start += child.weight;
      inverted.push(child);
    }
  }
  return inverted;
}

class Graph {
  constructor() {
    this.frames = readFrames();
    /** @type {Frame[] | null} */
    this.otherWay = null;
    this.zoomed = this.frames[0];
    /** @type {WeakMap<Element, Frame>} */
    this.drawn = new WeakMap();
  }

  get isInverted() {
    return byId('invert').getAttribute('aria-pressed') === 'true';
  }

  /** @param {number} weight */
  share(weight) {
    return `${((100 * weight) / this.frames[0].weight).toFixed(2)}%`;
  }

  /** @param {Frame} frame */
  describe(frame) {
    const samples = `${frame.samples} sample${frame.samples === 1 ? '' : 's'}`;
    const note = frame.template.getAttribute('data-note');
    const figures = note || `${samples}, ${this.share(frame.weight)}`;
    return `${figures}: ${frame.name}${frame.image ? ` in ${frame.image}` : ''}`;
  }

  /** The frames that match, and the weight beneath them, counting nested matches once. */
  search() {
    const text = byId('search').value;
    /** @type {(name: string) => boolean} */
    let test = (name) => name.includes(text);
    try {
      const pattern = new RegExp(text, 'i');
      test = (name) => name.includes(text) || pattern.test(name);
    } catch (error) {
      // It is plain text, such as "operator(".
    }
    const matches =
        new Set(text ? this.frames.filter((frame) => frame.parent && test(frame.name)) : []);
    const covered = new Set();
    let weight = 0;
    for (const frame of this.frames) {
      if (matches.has(frame) && !covered.has(frame.parent)) weight += frame.weight;
      if (matches.has(frame) || covered.has(frame.parent)) covered.add(frame);
    }
    byId('matched').textContent = text ? `Matched: ${this.share(weight)}` : '';
    return matches;
  }

  draw() {
    const {start, weight, depth} = this.zoomed;
    const matches = this.search();
    const shown = this.frames.filter(
        (frame) => frame.start < start + weight && frame.start + frame.weight > start &&
            frame.weight >= weight * NARROWEST);
    const rows = shown[shown.length - 1].depth + 1;
    const width = byId('paper').getBoundingClientRect().width;
    const boxes = document.createDocumentFragment();
    for (const frame of shown) {
      const box = /** @type {Element} */ (frame.template.cloneNode(true));
      const part = Math.min(frame.weight / weight, 1);
      box.setAttribute('x', `${(100 * Math.max(frame.start - start, 0)) / weight}%`);
      box.setAttribute('width', `${100 * part}%`);
      box.setAttribute(
          'y', String(TOP + ROW_HEIGHT * (this.isInverted ? frame.depth : rows - 1 - frame.depth)));
      box.classList.toggle('above-zoom', frame.depth < depth);
      box.classList.toggle('match', matches.has(frame));
      box.children[0].textContent = this.describe(frame);
      if (part * width < 24) box.children[2].textContent = '';
      this.drawn.set(box, frame);
      boxes.append(box);
    }
    byId('boxes').replaceChildren(boxes);
    document.documentElement.setAttribute('height', String(TOP + ROW_HEIGHT * (rows + 1)));
    byId('reset').disabled = depth === 0;
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    this.draw();
    window.scrollTo(0, this.isInverted ? 0 : document.documentElement.scrollHeight);
  }

  flip() {
    [this.frames, this.otherWay] = [this.otherWay || invert(this.frames), this.frames];
    byId('invert').setAttribute('aria-pressed', String(!this.isInverted));
    this.zoom(this.frames[0]);
  }

  /** @param {Event} event */
  frameAt(event) {
    const box = /** @type {Element} */ (event.target).closest('.box');
    return box ? this.drawn.get(box) : undefined;
  }
}

const graph = new Graph();
byId('controls').hidden = false;
byId('boxes').addEventListener('mouseover', (event) => {
  const frame = graph.frameAt(event);
  byId('details').textContent = frame ? graph.describe(frame) : '';
});
byId('boxes').addEventListener(
    'click', (event) => graph.zoom(graph.frameAt(event) || graph.zoomed));
byId('reset').addEventListener('click', () => graph.zoom(graph.frames[0]));
byId('invert').addEventListener('click', () => graph.flip());
byId('search').addEventListener('input', () => graph.draw());
window.addEventListener('resize', () => graph.draw());
window.addEventListener('scroll', () => byId('heading').setAttribute('y', String(window.scrollY)));
window.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') graph.zoom(graph.frames[0]);
  if (event.key !== '/' || event.target === byId('search')) return;
  event.preventDefault();
  byId('search').focus();
});
graph.zoom(graph.frames[0]);
