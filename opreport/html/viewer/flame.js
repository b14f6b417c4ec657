// The flame graph, with its root at the top. Only what is wide enough to see is ever made.
import {bottomUp, topDown} from './branches.js';
import {hint, legend, make, openCanvas, showTip, themeColour} from './dom.js';
import {changeColour, formatAmount, formatChange, formatShare} from './figures.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./branches.js').Branch} Branch */

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 */

const FLAME_ROW = 19;
const NARROWEST_BOX = 1;  // pixels
const DEEPEST_ROW = 800;  // a canvas can be only so tall

class Flames {
  /**
   * @param {Scene} scene
   * @param {number} width
   */
  constructor(scene, width) {
    this.scene = scene;
    this.sides = scene.sides;
    const waits = scene.metrics.find(({name}) => name === 'off-cpu');
    this.waits = waits && scene.metric.events.includes(waits.events[0]) ? scene.sums(waits) : null;
    this.width = width;
    /** @type {Box} */
    let zoomed = {
      branch: scene.get('inverted') ? bottomUp(scene.tree, this.sides) : topDown(scene.tree),
      parent: null,
      depth: 0,
      x: 0,
      width
    };
    this.boxes = [zoomed];
    for (const func of scene.indices('zoom', scene.about.functions.length)) {
      const branch = zoomed.branch.children().find((child) => child.func === func);
      if (!branch || this.sizeOf(branch) === 0) break;
      this.boxes.push(zoomed = {branch, parent: zoomed, depth: zoomed.depth + 1, x: 0, width});
    }
    this.zoomed = zoomed;
    this.layOut();
  }

  /**
   * In a comparison it is of both sides together, so that what has gone keeps its room.
   * @param {Branch} branch
   */
  sizeOf(branch) {
    return this.sides.reduce((sum, sums) => sum + branch.total(sums), 0);
  }

  layOut() {
    const scale = this.width / this.sizeOf(this.zoomed.branch);
    for (let next = this.boxes.length - 1; next < this.boxes.length; next++) {
      const parent = this.boxes[next];
      if (parent.depth === DEEPEST_ROW) break;
      let x = parent.x;
      const children =
          parent.branch.children().map((branch) => ({branch, width: scale * this.sizeOf(branch)}));
      for (const {branch, width} of children.filter((child) => child.width >= NARROWEST_BOX)
               .sort((a, b) => b.width - a.width)) {
        this.boxes.push({branch, parent, depth: parent.depth + 1, x, width});
        x += width;
      }
    }
  }

  /** @param {Branch} branch */
  colourOf(branch) {
    const [now, before] = this.sides;
    const {kind} = this.scene.about.functions[branch.func];
    if (before) return changeColour(this.scene, branch.total(now), branch.total(before));
    if (kind === 'group' || kind === 'cut') return 'steady';
    return this.waits ? `wait${Math.round(4 * branch.total(this.waits) / branch.total(now))}` :
                        kind;
  }

  /** @returns {[string, string][]} */
  get keys() {
    if (this.sides.length > 1)
      return [
        ['grew3', 'grew'], ['shrank3', 'shrank or gone'], ['steady', 'within sampling noise']
      ];
    if (this.waits) return [['wait0', 'on a CPU'], ['wait2', 'both'], ['wait4', 'waiting']];
    return [['user', 'user'], ['inlined', 'inlined'], ['kernel', 'kernel'], ['jit', 'generated']];
  }

  /**
   * @param {HTMLElement} canvas
   * @param {Box | null} focus
   */
  draw(canvas, focus) {
    const {scene, boxes} = this;
    const pen = openCanvas(canvas, this.width, (boxes[boxes.length - 1].depth + 1) * FLAME_ROW);
    const matches = scene.matcher;
    const {selected} = scene;
    const isSearching = Boolean(scene.get('search'));
    const colours = new Map();
    /** @param {string} name */
    const colour = (name) => colours.get(name) || colours.set(name, themeColour(name)).get(name);
    for (const box of boxes) {
      const func = scene.about.functions[box.branch.func];
      const {short} = func;
      const isMatch = isSearching && box.depth > 0 && matches(func);
      const y = box.depth * FLAME_ROW;
      pen.globalAlpha = box.depth < this.zoomed.depth || (isSearching && !isMatch) ? 0.5 : 1;
      pen.fillStyle = colour(isMatch ? 'match' : this.colourOf(box.branch));
      pen.fillRect(box.x, y, Math.max(box.width - 1, 0.6), FLAME_ROW - 1);
      pen.globalAlpha = 1;
      pen.fillStyle = pen.strokeStyle = colour('text');
      pen.lineWidth = box === focus ? 3 : 1.5;
      if (box === focus || (selected !== 0 && box.branch.func === selected))
        pen.strokeRect(box.x + 1, y + 1, Math.max(box.width - 3, 1), FLAME_ROW - 3);
      if (box.width < 28) continue;
      const fits = Math.floor(short.length * (box.width - 10) / pen.measureText(short).width);
      if (isMatch) pen.fillStyle = '#fff';
      pen.fillText(
          fits >= short.length ? short : `${short.slice(0, Math.max(fits - 2, 1))}…`, box.x + 4,
          y + FLAME_ROW / 2, box.width - 6);
    }
  }

  /** @param {MouseEvent} event */
  boxAt({offsetX, offsetY}) {
    const depth = Math.floor(offsetY / FLAME_ROW);
    return this.boxes.find(
        (box) => box.depth === depth && offsetX >= box.x && offsetX < box.x + box.width);
  }

  /** @param {Box} box */
  describe({branch}) {
    const [now, before] = this.sides;
    const {unit} = now.metric;
    const {name, image} = this.scene.about.functions[branch.func];
    const total = branch.total(now);
    let figures = `${formatAmount(total, unit)}, ${formatShare(total, now.all)} of all`;
    if (before) {
      const change = formatChange(total, branch.total(before), unit);
      figures = `${formatAmount(branch.total(before), unit)} → ${formatAmount(total, unit)}, ${
          change.amount} (${change.part})`;
    } else if (this.waits && this.waits !== now) {
      figures += `; ${formatShare(branch.total(this.waits), total)} of it waiting`;
    }
    return [make('strong', {}, figures), make('div.code', {}, name), make('div.faint', {}, image)];
  }

  /** @param {Box} box */
  zoomTo(box) {
    const path = [];
    for (let step = box; step.parent; step = step.parent) path.unshift(step.branch.func);
    this.scene.go({zoom: path.join('.'), fn: box.branch.func || null, line: null});
  }

  /**
   * @param {Box} box
   * @param {string} key
   */
  neighbour(box, key) {
    const beside = this.boxes[this.boxes.indexOf(box) + (key === 'ArrowLeft' ? -1 : 1)];
    if (key === 'ArrowUp') return box.parent || box;
    if (key === 'ArrowDown') return this.boxes.find(({parent}) => parent === box) || box;
    return beside && beside.depth === box.depth ? beside : box;
  }
}

/**
 * What the stacks with a matching function cost; each counts once.
 * @param {Scene} scene
 */
function matchedShare(scene) {
  const {tree, matcher} = scene;
  const isMatch = scene.about.functions.map(matcher);
  const total = scene.sums().total();
  const isCovered = new Uint8Array(tree.size);
  let sum = 0;
  for (let node = 1; node < tree.size; node++) {
    isCovered[node] = isCovered[tree.parent[node]] || Number(isMatch[tree.func[node]]);
    if (isCovered[node] && !isCovered[tree.parent[node]]) sum += total[node];
  }
  return `Matched: ${formatShare(sum, total[0])}`;
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} main
 */
export function showFlames(scene, main) {
  const panel = make('section.card');
  main.append(panel);
  const flames = new Flames(scene, panel.clientWidth - 32);
  const status = make(
      'p.status', {'role': 'status'},
      'Click a frame to zoom and select it; or use the arrow keys and Enter.');
  let focus = flames.zoomed;
  const canvas = make('canvas.flames', {
    'id': 'flames',
    'tabindex': 0,
    'aria-label': 'Flame graph',
    'mouseleave': () => showTip(null),
    'mousemove': (event) => {
      const box = flames.boxAt(event);
      showTip(box ? event : null, ...(box ? flames.describe(box) : []));
    },
    'click': (event) => {
      const box = flames.boxAt(event);
      if (box) flames.zoomTo(box);
    },
    'keydown': (event) => {
      if (event.key === 'Enter') flames.zoomTo(focus);
      if (!event.key.startsWith('Arrow') || event.altKey) return;
      event.preventDefault();
      flames.draw(canvas, focus = flames.neighbour(focus, event.key));
      status.replaceChildren(...flames.describe(focus));
    },
  });
  if (flames.zoomed.depth > 0) status.replaceChildren(...flames.describe(flames.zoomed));
  const isInverted = Boolean(scene.get('inverted'));
  panel.append(
      make(
          'div.toolbar', {},
          make(
              'button', {
                'id': 'invert',
                'aria-pressed': isInverted,
                'click': () => scene.go({inverted: isInverted ? null : 1, zoom: null})
              },
              'Inverted'),
          make(
              'button', {
                id: 'unzoom',
                disabled: flames.zoomed.depth > 0 ? null : '',
                click: () => scene.go({zoom: null})
              },
              'Reset zoom'),
          make('output', {}, scene.get('search') ? matchedShare(scene) : ''), legend(flames.keys)),
      status, canvas);
  if (!scene.about.has_stacks)
    status.replaceWith(
        hint('The session has no call stacks, so this is flat. Record with operf -g for them.'));
  flames.draw(canvas, null);
}
