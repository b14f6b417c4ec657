// Hover, zoom, search and inversion for the flame graph. Figures come from all the stacks, which
// flame_data.cpp writes, and only what is a pixel wide is ever made. Names pass through textContent
// alone.
import {testFor} from '../html/viewer/search.js';

const ROW_HEIGHT = 18;
const TOP = 96;
// In pixels. A box too narrow for a letter is part of a path, of which a browser draws far more.
const NARROWEST = 1;
const NARROWEST_ELEMENT = 8;

/**
 * @typedef {object} FlameData
 * @property {{up: number[], name: number[], samples: number[], weights: number[][]}} stacks a tree
 *     with each node's own cost, and the distance back to its parent
 * @property {object} about
 * @property {number} about.threshold
 * @property {string} about.counted_event
 * @property {{name: string}[]} about.sides
 * @property {{name: string, image: string, kind: string}[]} about.names
 * @property {(Look & {parent: number})[]} about.boxes what to draw, unless the stacks tell that
 *
 * @typedef {{name: number, samples: number, weight: number, classes?: string, note?: string}} Look
 * @typedef {[number[], number[]]} Stacks where each ends, and the node to go on with
 * @typedef {Look & {children: () => Frame[]}} Frame
 * @typedef {{frame: Frame, parent: Box | null, depth: number, x: number,
 *     width: number}} Box
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {FlameData} */
const {about, stacks} = JSON.parse(byId('data').textContent || '');
const parents = Int32Array.from(stacks.up, (distance, node) => node - distance);

/**
 * @param {Look} look
 * @param {() => Frame[]} makeChildren
 * @returns {Frame}
 */
function lazyFrame({name, samples, weight, classes, note}, makeChildren) {
  /** @type {Frame[] | undefined} */
  let made;
  return {name, samples, weight, classes, note, children: () => made || (made = makeChildren())};
}

/** @param {number[]} own */
function inclusive(own) {
  const sums = Float64Array.from(own);
  for (let node = sums.length - 1; node > 0; node--) sums[parents[node]] += sums[node];
  return sums;
}

/** @type {(a: Look, b: Look) => number} */
function byName(a, b) {
  const [one, other] = [about.names[a.name].name, about.names[b.name].name];
  return one < other ? -1 : Number(one > other);
}

/**
 * @param {ArrayLike<number>} parentOf
 * @param {(node: number) => Look} lookOf
 */
function treeOf(parentOf, lookOf) {
  const firstChild = new Int32Array(parentOf.length);
  const nextSibling = new Int32Array(parentOf.length);
  for (let node = parentOf.length - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parentOf[node]];
    firstChild[parentOf[node]] = node;
  }
  /** @type {(node: number) => Frame} */
  const frameOf = (node) => lazyFrame(lookOf(node), () => {
    const children = [];
    for (let child = firstChild[node]; child !== 0; child = nextSibling[child])
      children.push(frameOf(child));
    return children.sort(byName);
  });
  return frameOf(0);
}

function fromTheRoots() {
  if (about.boxes.length > 0)
    return treeOf(about.boxes.map(({parent}) => parent), (box) => about.boxes[box]);
  const [samples, weights] = [stacks.samples, stacks.weights[0]].map(inclusive);
  return treeOf(
      parents,
      (node) => ({name: stacks.name[node], samples: samples[node], weight: weights[node]}));
}

/** As `--inverted`: the groups stay at the root, and beneath them are the leaves. */
function fromTheLeaves() {
  const [weights] = stacks.weights;
  const isCode = about.names.map(({kind}) => kind !== 'group');
  const groups = new Int32Array(parents.length);
  for (let node = 1; node < groups.length; node++)
    groups[node] = isCode[stacks.name[node]] ? groups[parents[node]] : node;
  /**
   * The stacks that end at `ends`, and have been followed up to just below `next`.
   * @type {(name: number, ends: number[], next: number[]) => Frame}
   */
  const frameOf = (name, ends, next) => {
    const look = {name, samples: 0, weight: 0};
    for (const end of ends) {
      look.samples += stacks.samples[end];
      look.weight += weights[end];
    }
    return lazyFrame(look, () => {
      /** @type {Map<number, Stacks>} */
      const callers = new Map();
      ends.forEach((end, i) => {
        const isToGroup = name === 0 && groups[end] !== 0;
        const caller = stacks.name[isToGroup ? groups[end] : next[i]];
        if (!isToGroup && !isCode[caller]) return;
        let lists = callers.get(caller);
        if (!lists) callers.set(caller, lists = [[], []]);
        lists[0].push(end);
        lists[1].push(isToGroup ? end : parents[next[i]]);
      });
      /** @type {Frame[]} */
      const frames = [];
      callers.forEach((lists, caller) => frames.push(frameOf(caller, lists[0], lists[1])));
      return frames.sort((a, b) => b.weight - a.weight);
    });
  };
  const ends = [...weights.keys()].filter((node) => weights[node] > 0 || stacks.samples[node] > 0);
  return frameOf(0, ends, ends);
}

/** Which names match, and the share of the stacks that have one of them, on each side. */
function search() {
  const text = byId('search').value;
  const test = testFor(text, about.names.map(({name}) => name));
  const matches = about.names.map(({name}, index) => text !== '' && index > 0 && test(name));
  const isCovered = new Uint8Array(text ? parents.length : 0);
  for (let node = 1; node < isCovered.length; node++)
    isCovered[node] = isCovered[parents[node]] || Number(matches[stacks.name[node]]);
  const shares = !text ? [] : stacks.weights.map((weights, side) => {
    const all = weights.reduce((sum, weight) => sum + weight, 0);
    const part = weights.reduce((sum, weight, node) => sum + isCovered[node] * weight, 0);
    return `${about.sides[side].name} ${(all > 0 ? 100 * part / all : 0).toFixed(2)}%`.trim();
  });
  byId('matched').textContent = text ? `Matched: ${shares.join(', ')}` : '';
  return matches;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} contents
 */
function shape(tag, attributes, ...contents) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...contents);
  return element;
}

class Graph {
  constructor() {
    this.matches = search();
    /** @type {Box[]} */
    this.boxes = [];
    this.rows = 0;
    /** @type {Frame[]} from the root to the frame that is zoomed to */
    this.zoomed = [this.makeRoot()];
  }

  get isInverted() {
    return byId('invert').getAttribute('aria-pressed') === 'true';
  }

  makeRoot() {
    return this.isInverted && about.boxes.length === 0 ? fromTheLeaves() : fromTheRoots();
  }

  /** @param {Frame} frame */
  describe({name, samples, weight, note}) {
    const count = `${samples} sample${samples === 1 ? '' : 's'}`;
    const amount = about.counted_event ? `${weight} ${about.counted_event} (${count})` : count;
    const figures = note || `${amount}, ${(100 * weight / this.zoomed[0].weight).toFixed(2)}%`;
    const {name: text, image} = about.names[name];
    return `${figures}: ${text}${image ? ` in ${image}` : ''}`;
  }

  /** @param {number} width */
  layOut(width) {
    /** @type {Box[]} */
    const boxes = [];
    for (const frame of this.zoomed)
      boxes.push(
          {frame, parent: boxes[boxes.length - 1] || null, depth: boxes.length, x: 0, width});
    const scale = width / this.zoomed[this.zoomed.length - 1].weight;
    const least = Math.max(NARROWEST / scale, about.threshold / 100 * this.zoomed[0].weight);
    for (let next = boxes.length - 1; next < boxes.length; next++) {
      const parent = boxes[next];
      let {x} = parent;
      for (const frame of parent.frame.children()) {
        if (frame.weight < least) continue;
        boxes.push({frame, parent, depth: parent.depth + 1, x, width: scale * frame.weight});
        x += scale * frame.weight;
      }
    }
    this.boxes = boxes;
    this.rows = boxes[boxes.length - 1].depth + 1;
  }

  /** @param {Box} box */
  topOf({depth}) {
    return TOP + ROW_HEIGHT * (this.isInverted ? depth : this.rows - 1 - depth);
  }

  draw() {
    this.layOut(0.98 * byId('paper').getBoundingClientRect().width);
    const elements = document.createDocumentFragment();
    /** @type {Map<string, string[]>} */
    const slivers = new Map();
    for (const box of this.boxes) {
      const {frame, depth, x, width} = box;
      const {name, kind} = about.names[frame.name];
      const y = this.topOf(box);
      const classes =
          `${frame.classes || kind} s${name.length % 4}${this.matches[frame.name] ? ' match' : ''}${
              depth + 1 < this.zoomed.length ? ' above-zoom' : ''}`;
      if (width < NARROWEST_ELEMENT) {
        const outlines = slivers.get(classes) || [];
        slivers.set(classes, outlines);
        outlines.push(`M${x.toFixed(1)} ${y}h${(width - 0.3).toFixed(1)}v17H${x.toFixed(1)}z`);
        continue;
      }
      elements.append(shape(
          'svg', {class: `box ${classes}`, x, y, width, height: ROW_HEIGHT},
          shape('title', {}, this.describe(frame)), shape('rect', {}),
          shape('text', {x: 4, y: 13}, width < 24 ? '' : name.slice(0, width / 3))));
    }
    for (const [classes, outlines] of slivers)
      elements.append(shape('path', {class: `slivers ${classes}`, d: outlines.join('')}));
    byId('boxes').replaceChildren(elements);
    document.documentElement.setAttribute('height', String(TOP + ROW_HEIGHT * (this.rows + 1)));
    byId('reset').disabled = this.zoomed.length === 1;
  }

  /** @param {Frame[]} path */
  zoom(path) {
    this.zoomed = path;
    this.draw();
    const top = this.topOf(this.boxes[path.length - 1]);
    window.scrollTo(
        0, this.isInverted ? top - TOP - 2 * ROW_HEIGHT : top + 3 * ROW_HEIGHT - innerHeight);
  }

  /** @param {MouseEvent} event */
  boxAt({clientX, clientY}) {
    const paper = byId('paper').getBoundingClientRect();
    const [x, y] = [clientX - paper.left - 0.01 * paper.width, clientY - paper.top];
    return this.boxes.find(
        (box) => x >= box.x && x < box.x + box.width && y >= this.topOf(box) &&
            y < this.topOf(box) + ROW_HEIGHT);
  }
}

const graph = new Graph();

/** @param {string} text */
function setSearch(text) {
  byId('search').value = text;
  graph.matches = search();
  graph.draw();
}

byId('controls').hidden = false;
byId('boxes').addEventListener('mousemove', (event) => {
  const box = graph.boxAt(event);
  byId('details').textContent = box ? graph.describe(box.frame) : '';
});
byId('boxes').addEventListener('click', (event) => {
  const path = [];
  for (let box = graph.boxAt(event) || null; box; box = box.parent) path.unshift(box.frame);
  if (path.length > 0) graph.zoom(path);
});
byId('reset').addEventListener('click', () => graph.zoom([graph.zoomed[0]]));
byId('invert').addEventListener('click', () => {
  byId('invert').setAttribute('aria-pressed', String(!graph.isInverted));
  graph.zoom([graph.makeRoot()]);
});
byId('search').addEventListener('input', () => setSearch(byId('search').value));
window.addEventListener('resize', () => graph.draw());
window.addEventListener('scroll', () => byId('heading').setAttribute('y', String(window.scrollY)));
window.addEventListener('keydown', (event) => {
  const isTyping = event.target === byId('search');
  if (event.key === 'Escape' && isTyping) {
    event.preventDefault();
    byId('search').blur();
    setSearch('');
  } else if (event.key === 'Escape') {
    graph.zoom([graph.zoomed[0]]);
  } else if (event.key === '/' && !isTyping) {
    event.preventDefault();
    byId('search').focus();
  }
});
graph.zoom(graph.zoomed);
