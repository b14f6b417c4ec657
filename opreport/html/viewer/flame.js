// The flame graph, with its root at the top. Only what is wide enough to see is ever made.
import {bottomUp, topDown} from './branches.js';
import {hint, legend, make, openCanvas, showTip, themeColour} from './dom.js';
import {hiddenMatches, matchedShares} from './explanations.js';
import {formatAmount, formatChange, formatShare} from './figures.js';
import {changeColour, markOf, markOfAPart} from './marks.js';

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

/**
 * The functions from the root to a box.
 * @param {Box} box
 */
function pathOf(box) {
  const path = [];
  for (let step = box; step.parent; step = step.parent) path.push(step.branch.func);
  return path.reverse();
}

/**
 * Of "a::b::c", the end says most.
 * @param {string} name
 * @param {number} letters
 */
function shortened(name, letters) {
  if (letters >= name.length) return name;
  const kept = Math.max(letters - 2, 1);
  const method = name.lastIndexOf('::') + 2;
  if (method < 2) return `${name.slice(0, kept)}…`;
  return name.length - method <= kept ? `…${name.slice(-kept)}` :
                                        `${name.slice(method, method + kept)}…`;
}

class Flames {
  /**
   * @param {Scene} scene
   * @param {number} width
   */
  constructor(scene, width) {
    this.scene = scene;
    this.sides = scene.sides;
    const waits = scene.metrics.find(({hasWaits}) => hasWaits);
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
    const [atWork] = this.scene.sidesAtWork;
    const scale = this.width / this.sizeOf(this.zoomed.branch);
    for (let next = this.boxes.length - 1; next < this.boxes.length; next++) {
      const parent = this.boxes[next];
      let x = parent.x;
      const children =
          parent.branch.children().map((branch) => ({branch, width: scale * this.sizeOf(branch)}));
      // What holds up work comes before idle waits.
      const wide = children.filter((child) => child.width >= NARROWEST_BOX)
                       .map((child) => ({...child, work: atWork ? child.branch.total(atWork) : 0}));
      for (const {branch, width} of wide.sort((a, b) => b.work - a.work || b.width - a.width)) {
        this.boxes.push({branch, parent, depth: parent.depth + 1, x, width});
        x += width;
      }
    }
  }

  /** @param {Box} box */
  markOf(box) {
    const path = pathOf(box);
    if (path.length === 0) return markOf(this.scene, 'total', '');
    if (!this.scene.get('inverted')) return markOf(this.scene, 'path', path.join('.'));
    const leaf = markOf(this.scene, 'self', path[0]);
    return path.length === 1 ? leaf : markOfAPart(leaf);
  }

  /** @param {Box} box */
  colourOf(box) {
    const {branch} = box;
    const [now, before] = this.sides;
    const {kind} = this.scene.about.functions[branch.func];
    if (before)
      return changeColour(this.scene, branch.total(now), branch.total(before), this.markOf(box));
    if (kind === 'group' || kind === 'cut') return 'steady';
    return this.waits ? `wait${Math.round(4 * branch.total(this.waits) / branch.total(now))}` :
                        kind;
  }

  /** @returns {[string, string][]} */
  get keys() {
    if (this.sides.length > 1)
      return [
        ['grew3', 'grew or new'], ['shrank3', 'shrank or gone'], ['steady', 'not beyond noise']
      ];
    if (this.waits) return [['wait0', 'on a CPU'], ['wait2', 'both'], ['wait4', 'waiting']];
    /** @type {[string, string][]} */
    const languages = [['python', 'Python'], ['javascript', 'JavaScript'], ['java', 'Java']];
    return [
      ['user', 'user'], ['inlined', 'inlined'], ['kernel', 'kernel'], ['jit', 'generated'],
      ...languages.filter(([name]) => this.scene.about.functions.some(({kind}) => kind === name))
    ];
  }

  get rows() {
    return this.boxes[this.boxes.length - 1].depth + 1;
  }

  /**
   * A canvas can be only so tall, so it has the rows in the window and some around them.
   * @param {HTMLElement} area as tall as the graph
   * @param {Box | null} focus
   */
  draw(area, focus) {
    const {scene} = this;
    const inWindow = Math.ceil(window.innerHeight / FLAME_ROW);
    const count = Math.min(this.rows, 2 * inWindow);
    const above = Math.floor(-area.getBoundingClientRect().top / FLAME_ROW - inWindow / 2);
    const first = Math.min(Math.max(above, 0), this.rows - count);
    const boxes = this.boxes.filter(({depth}) => depth >= first && depth < first + count);
    const canvas = /** @type {HTMLElement} */ (area.firstElementChild);
    canvas.style.top = `${first * FLAME_ROW}px`;
    const pen = openCanvas(canvas, this.width, count * FLAME_ROW);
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
      const y = (box.depth - first) * FLAME_ROW;
      pen.globalAlpha = box.depth < this.zoomed.depth || (isSearching && !isMatch) ? 0.5 : 1;
      pen.fillStyle = colour(isMatch ? 'match' : this.colourOf(box));
      pen.fillRect(box.x, y, Math.max(box.width - 1, 0.6), FLAME_ROW - 1);
      pen.globalAlpha = 1;
      pen.fillStyle = pen.strokeStyle = colour('text');
      pen.lineWidth = box === focus ? 3 : 1.5;
      if (box === focus || (selected !== 0 && box.branch.func === selected))
        pen.strokeRect(box.x + 1, y + 1, Math.max(box.width - 3, 1), FLAME_ROW - 3);
      if (box.width < 28) continue;
      const fits = Math.floor(short.length * (box.width - 10) / pen.measureText(short).width);
      if (isMatch) pen.fillStyle = '#fff';
      pen.fillText(shortened(short, fits), box.x + 4, y + FLAME_ROW / 2, box.width - 6);
    }
  }

  /**
   * @param {HTMLElement} area
   * @param {MouseEvent} event
   */
  boxAt(area, {clientX, clientY}) {
    const {left, top} = area.getBoundingClientRect();
    const [offsetX, offsetY] = [clientX - left, clientY - top];
    const depth = Math.floor(offsetY / FLAME_ROW);
    return this.boxes.find(
        (box) => box.depth === depth && offsetX >= box.x && offsetX < box.x + box.width);
  }

  /** @param {Box} box */
  describe(box) {
    const {branch} = box;
    const [now, before] = this.sides;
    const {unit} = now.metric;
    const {name, image} = this.scene.about.functions[branch.func];
    const total = branch.total(now);
    let figures = `${formatAmount(total, unit)}, ${formatShare(total, now.all)} of all`;
    if (before) {
      const change = formatChange(total, branch.total(before), unit);
      figures = `${formatAmount(branch.total(before), unit)} → ${formatAmount(total, unit)}, ${
          change.amount} (${change.part})${this.markOf(box) ? ' ★' : ''}`;
    } else if (this.waits && this.waits !== now) {
      figures += `; ${formatShare(branch.total(this.waits), total)} of it waiting`;
    }
    return [make('strong', {}, figures), make('div.code', {}, name), make('div.faint', {}, image)];
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.scene.go({zoom: pathOf(box).join('.'), fn: box.branch.func || null, line: null});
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
  /** @type {Box | null} */
  let focus = null;
  const cursor = make('div.cursor');
  const area = make(
      'div.flames', {
        'id': 'flames',
        'tabindex': 0,
        'aria-label': 'Flame graph',
        'mouseleave': () => showTip(null),
        'mousemove': (event) => {
          const box = flames.boxAt(area, event);
          showTip(box ? event : null, ...(box ? flames.describe(box) : []));
        },
        'click': (event) => {
          const box = flames.boxAt(area, event);
          if (box) flames.zoomTo(box);
        },
        'keydown': (event) => {
          if (event.key === 'Enter') flames.zoomTo(focus || flames.zoomed);
          if (!event.key.startsWith('Arrow') || event.altKey) return;
          event.preventDefault();
          focus = flames.neighbour(focus || flames.zoomed, event.key);
          cursor.style.top = `${focus.depth * FLAME_ROW}px`;
          cursor.scrollIntoView({block: 'nearest'});
          flames.draw(area, focus);
          status.replaceChildren(...flames.describe(focus));
        },
      },
      make('canvas'), cursor);
  area.style.height = `${flames.rows * FLAME_ROW}px`;
  main.onscroll = () => flames.draw(area, focus);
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
          make(
              'output', {},
              scene.get('search') ?
                  `Matched: ${matchedShares(scene, Boolean(scene.get('inlines')))}` :
                  ''),
          legend(flames.keys)),
      hiddenMatches(scene) || '', status, area);
  if (!scene.about.has_stacks)
    status.replaceWith(hint(`${
        scene.about.is_comparison ?
            'A side' :
            'The session'} has no call stacks, so this is flat. Record with operf -g for them.`));
  flames.draw(area, null);
}
