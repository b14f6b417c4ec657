// The top-down and bottom-up trees, as tables that can be sorted and walked with the keyboard.
import {bottomUp, topDown} from './branches.js';
import {hint, make} from './dom.js';
import {hiddenMatches, whyAbsent} from './explanations.js';
import {formatParts, functionName} from './figures.js';
import {figureOf, treeColumns} from './tree_columns.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */
/** @typedef {import('./tree_columns.js').TreeRow} TreeRow */
/** @typedef {import('./tree_columns.js').TreeColumn} TreeColumn */

/**
 * @typedef {object} TreeLayout
 * @property {TreeColumn[]} columns
 * @property {string[]} styles of the columns' cells
 * @property {(rows: TreeRow[]) => TreeRow[]} sorted
 * @property {() => HTMLElement | null} fill
 *
 * @typedef {object} ListedRow
 * @property {TreeRow | null} row none for the button that shows `more` rows
 * @property {number[]} path of functions
 * @property {boolean} hasChildren
 * @property {number} more
 */

const ROWS_AT_ONCE = 60;  // beneath one parent
const WIDEST_STEP = 12;   // pixels

/**
 * Every function, and beneath it the callers by which its own cost came.
 * @param {Scene} scene
 * @param {Sums[]} shown
 * @returns {TreeRow[]}
 */
function functionRows(scene, shown) {
  /** @type {(branch: import('./branches.js').Branch) => TreeRow} */
  const callerRow = (branch) => ({
    func: branch.func,
    self: (sums) => branch.total(sums),
    total: null,
    hasChildren: () => branch.hasChildren(),
    children: () => branch.children().map(callerRow)
  });
  const sampled =
      new Map(bottomUp(scene.tree, shown).children().map((branch) => [branch.func, branch]));
  const matches = scene.matcher;
  return scene.about.functions.flatMap((about, func) => {
    const branch = sampled.get(func);
    return about.kind === 'group' || !matches(about) ? [] : [{
      func,
      isFunction: true,
      self: (/** @type {Sums} */ sums) => sums.functionSelf()[func],
      total: (/** @type {Sums} */ sums) => sums.functionTotal()[func],
      hasChildren: () => Boolean(branch && branch.hasChildren()),
      children: () => branch ? branch.children().map(callerRow) : [],
    }];
  });
}

/** @param {Scene} scene */
function costliestMatch(scene) {
  const matches = scene.matcher;
  const total = scene.sums().functionTotal();
  return total.reduce(
      (best, cost, func) =>
          cost > total[best] && matches(scene.about.functions[func]) ? func : best,
      0);
}

/** @param {HTMLElement} row */
function markRow(row) {
  for (const other of document.querySelectorAll('tr[aria-selected=true]'))
    other.setAttribute('aria-selected', 'false');
  row.setAttribute('aria-selected', 'true');
}

export class TreeTable {
  /** @param {boolean} isTopDown */
  constructor(isTopDown) {
    this.isTopDown = isTopDown;
    /** @type {Map<string, number>} how many children each open path shows */
    this.open = new Map();
    this.cursor = '';
    this.openedFor = '';
  }

  /**
   * @param {Scene} scene
   * @param {HTMLElement} main
   */
  show(scene, main) {
    const columns = treeColumns(scene, this.isTopDown ? 'total' : 'self');
    const shown = scene.about.is_comparison ?
        scene.sides :
        scene.metrics.filter(({events}) => events.length === 1).map((metric) => scene.sums(metric));
    const part = this.isTopDown ? 'total' : 'self';
    const usual = columns[0].id === 'work' ? 'work' : `${scene.metric.name}-${part}`;
    const asked = scene.get('sort') || usual;
    const sorting = columns.find(({id}) => id === asked.replace(/^-/, ''));
    const sign = asked.startsWith('-') ? -1 : 1;
    const rank =
        sorting ? sorting.rank : (/** @type {TreeRow} */ row) => figureOf(row, part, scene.sums());
    /** @param {TreeRow[]} rows */
    const sorted = (rows) =>
        rows.filter(
                (row) =>
                    shown.some((sums) => figureOf(row, row.total ? 'total' : 'self', sums) > 0))
            .map((row) => ({row, rank: sign * rank(row)}))
            .sort((a, b) => b.rank - a.rank)
            .map(({row}) => row);

    const roots =
        sorted(this.isTopDown ? topDown(scene.tree).children() : functionRows(scene, shown));
    this.reveal(scene, roots, sorted);
    // A narrow window has room for the sorted column, and the chosen metric's main one.
    const styles = columns.map(
        ({id}) => id === `${scene.metric.name}-${part}` || sorting && id === sorting.id ? '' :
            id.startsWith(`${scene.metric.name}-`) ? 'second' :
                                                     'minor');
    const titles = columns.map(({id, title, style}, index) => {
      const order = sorting && sorting.id === id ? sign : 0;
      return make(
          `th.${style}.${styles[index]}`,
          {'aria-sort': ['ascending', 'none', 'descending'][order + 1]},
          make(
              'button',
              {id: `sort-${id}`, click: () => scene.go({sort: order > 0 ? `-${id}` : id})}, title));
    });
    const body = make('tbody');
    const fill = () => {
      this.fill(scene, body, {columns, styles, sorted, fill}, roots);
      const current = /** @type {HTMLElement | null} */ (
          body.querySelector('[aria-selected=true]') || body.firstElementChild);
      if (current) current.tabIndex = 0;
      return current;
    };
    main.append(make(
        'section.card.tree', {},
        hint(
            this.isTopDown ?
                'Each function with those that it calls. ' :
                'Each function, and beneath it the callers by which its own cost came. ',
            'Arrow keys walk the tree; Enter opens the source.'),
        make(
            'table', {role: 'treegrid'},
            make(
                'thead', {},
                make(
                    'tr', {}, make('th.first', {}, 'Function'), make('th.image', {}, 'Image'),
                    titles)),
            body)));
    // Many events' columns scroll sideways, and leave the names their room.
    const width =
        columns.reduce((sum, {style}) => sum + (style.startsWith('amount') ? 160 : 100), 0);
    main.style.setProperty('--figures', `${width}px`);
    const isAbsent = scene.selected !== 0 &&
        scene.sides.every((sums) => sums.functionTotal()[scene.selected] === 0) &&
        scene.about.functions[scene.selected].kind !== 'inlined';
    const note = hiddenMatches(scene) ||
        (roots.length === 0 && hint('No function matches the search.')) ||
        (isAbsent && whyAbsent(scene, scene.selected));
    if (note) main.prepend(note);
    const current = fill();
    if (current) current.scrollIntoView({block: 'nearest'});
  }

  /**
   * What decides which rows are opened.
   * @param {Scene} scene
   */
  static subjectOf(scene) {
    return [
      scene.selected, scene.isOwnCode, ...['inlines', 'row', 'search'].map((key) => scene.get(key))
    ].join();
  }

  /**
   * The functions that lead to the row that was chosen, or else to the selected function's
   * costliest.
   * @param {Scene} scene
   */
  pathToShow(scene) {
    const {tree} = scene;
    const chosen = scene.indices('row', scene.about.functions.length);
    if (scene.selected && chosen[chosen.length - 1] === scene.selected) return chosen;
    const selected = this.isTopDown && scene.get('search') ? costliestMatch(scene) : scene.selected;
    if (!selected || !this.isTopDown) return selected ? [selected] : [];
    const total = scene.sums().total();
    let node = total.reduce(
        (best, cost, other) =>
            tree.func[other] === selected && (best === 0 || cost > total[best]) ? other : best,
        0);
    const path = [];
    for (; node !== 0; node = tree.parent[node]) path.unshift(tree.func[node]);
    return path;
  }

  /**
   * Opens that path, or without one the costliest of all.
   * @param {Scene} scene
   * @param {TreeRow[]} roots
   * @param {(rows: TreeRow[]) => TreeRow[]} sorted
   */
  reveal(scene, roots, sorted) {
    if (this.openedFor === TreeTable.subjectOf(scene)) return;
    this.openedFor = TreeTable.subjectOf(scene);
    const path = this.pathToShow(scene);
    const selected = path.length > 0;
    this.cursor = '';
    let rows = roots;
    for (let depth = 0; depth < (selected ? path.length : this.isTopDown ? 12 : 0); depth++) {
      const index = selected ? rows.findIndex(({func}) => func === path[depth]) : 0;
      if (!rows[index]) break;
      const sums = scene.sidesAtWork[0] || scene.sums();
      if (!selected && figureOf(rows[0], 'total', sums) < sums.all / 20) break;
      this.open.set(
          this.cursor, Math.max(this.open.get(this.cursor) || 0, ROWS_AT_ONCE, index + 1));
      this.cursor += `/${rows[index].func}`;
      rows = sorted(rows[index].children());
    }
    if (selected && !scene.get('row')) this.open.set(this.cursor, ROWS_AT_ONCE);
    if (!selected) this.cursor = '';
  }

  /**
   * The rows that are open, parents first. It doesn't recurse, since a tree may be thousands deep.
   * @param {TreeLayout} layout
   * @param {TreeRow[]} roots
   */
  listRows(layout, roots) {
    /** @type {ListedRow[]} */
    const pending = [];
    /** @type {(rows: TreeRow[], above: number[]) => void} */
    const add = (rows, above) => {
      const limit = this.open.get(keyOf(above)) || ROWS_AT_ONCE;
      if (rows.length > limit)
        pending.push({row: null, path: above, hasChildren: false, more: rows.length - limit});
      for (const row of rows.slice(0, limit).reverse())
        pending.push({row, path: [...above, row.func], hasChildren: row.hasChildren(), more: 0});
    };
    add(roots, []);
    const listed = [];
    for (let next = pending.pop(); next; next = pending.pop()) {
      listed.push(next);
      if (!next.row || !this.open.has(keyOf(next.path))) continue;
      const children = layout.sorted(next.row.children());
      next.hasChildren = children.length > 0;
      add(children, next.path);
    }
    return listed;
  }

  /**
   * The deeper the tree, the smaller each step, so that names keep their room. Where the steps are
   * too small to follow, each row says how deep it is.
   * @param {Scene} scene
   * @param {HTMLElement} body
   * @param {TreeLayout} layout
   * @param {TreeRow[]} roots
   */
  fill(scene, body, layout, roots) {
    const listed = this.listRows(layout, roots);
    const deepest = listed.reduce((most, {path}) => Math.max(most, path.length), 1);
    const title = /** @type {HTMLElement} */ (document.querySelector('th.first'));
    const step =
        Math.min(WIDEST_STEP, Math.max(0.3 * title.clientWidth, title.clientWidth - 280) / deepest);
    body.style.setProperty('--step', `${step}px`);
    body.classList.toggle('numbered', step < WIDEST_STEP / 2);
    const {tree} = scene;
    /** @param {TreeRow} row */
    const keyOfRow = (row) => row.isFunction ? row.func : row.node || -1;
    const parts = scene.sums().destinations(
        listed.flatMap(({row}) => row ? [keyOfRow(row)] : []),
        (node) => this.isTopDown ? tree.ofNode[node] : tree.func[tree.ofNode[node]]);
    body.replaceChildren(...listed.map(
        (item) => item.row ?
            this.rowElement(
                scene, layout, item, item.row, formatParts(parts.get(keyOfRow(item.row)))) :
            this.moreElement(layout, item)));
  }

  /**
   * @param {TreeLayout} layout
   * @param {ListedRow} item
   */
  moreElement(layout, {path, more}) {
    const limit = this.open.get(keyOf(path)) || ROWS_AT_ONCE;
    const cell = make(
        'td.first', {},
        make(
            'button', {click: () => this.open.set(keyOf(path), 4 * limit) && layout.fill()},
            `${more} more`));
    cell.style.setProperty('--depth', String(path.length + 1));
    return make('tr.more', {}, cell);
  }

  /**
   * @param {Scene} scene
   * @param {TreeLayout} layout
   * @param {ListedRow} item
   * @param {TreeRow} row
   * @param {string} wentTo
   */
  rowElement(scene, layout, {path, hasChildren}, row, wentTo) {
    const key = keyOf(path);
    const isOpen = this.open.has(key);
    /** @param {boolean} opens */
    const setOpen = (opens) => {
      if (opens) this.open.set(key, ROWS_AT_ONCE);
      if (!opens) this.open.delete(key);
      this.cursor = key;
      (layout.fill() || document.body).focus();
    };
    const name = make(
        'td.first', {},
        make(
            'div', {'data-depth': path.length},
            make('span.twisty', {click: () => setOpen(!isOpen)}),
            make(
                'span', {}, functionName(scene, row.func, null),
                wentTo !== '' && make('span.footnote', {}, ` ${wentTo}`))));
    name.style.setProperty('--depth', String(path.length - 1));
    const cells = layout.columns.map(({cell}) => cell(row, path));
    cells.forEach(
        (cell, index) => layout.styles[index] && cell.classList.add(layout.styles[index]));
    const openSource = () => scene.go({view: 'source', fn: row.func, row: null});
    const element = make(
        'tr', {
          'tabindex': -1,
          'aria-level': path.length,
          'aria-selected': key === this.cursor,
          'aria-expanded': hasChildren ? isOpen : null,
          'click': () => this.choose(scene, path, true),
          'keyup': (event) => event.key.startsWith('Arrow') && this.choose(scene, path, false),
          'focus': () => markRow(element),
          'dblclick': openSource,
          'keydown': (event) => walkTable(event, element, setOpen, openSource),
        },
        name, make('td.image', {}, scene.about.functions[row.func].image), cells);
    if (scene.get('search') && this.isTopDown && scene.matcher(scene.about.functions[row.func]))
      element.classList.add('match');
    return element;
  }

  /**
   * @param {Scene} scene
   * @param {number[]} path
   * @param {boolean} isStep for the back button, which each arrow key would clutter
   */
  choose(scene, path, isStep) {
    const changes = {fn: path[path.length - 1], row: path.join('.'), line: null};
    this.cursor = keyOf(path);
    if (isStep) scene.go(changes, false);
    if (!isStep) scene.note(changes);
    this.openedFor = TreeTable.subjectOf(scene);
  }
}

/** @param {number[]} path */
function keyOf(path) {
  return path.map((func) => `/${func}`).join('');
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} row
 * @param {(opens: boolean) => void} setOpen
 * @param {() => void} enter
 */
function walkTable(event, row, setOpen, enter) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('tr[aria-level]')]);
  const index = rows.indexOf(row);
  const state = row.getAttribute('aria-expanded');
  /** @param {Element} other */
  const levelOf = (other) => Number(other.getAttribute('aria-level'));
  const parent = rows.slice(0, index).reverse().find((other) => levelOf(other) < levelOf(row));
  /** @param {HTMLElement | undefined} other */
  const moveTo = (other) => (other || row).focus();
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowUp: () => moveTo(rows[index - 1]),
    ArrowDown: () => moveTo(rows[index + 1]),
    ArrowRight: () => state === 'false' ? setOpen(true) : moveTo(state ? rows[index + 1] : row),
    ArrowLeft: () => state === 'true' ? setOpen(false) : moveTo(parent),
    Enter: enter,
  };
  if (!actions[event.key] || event.altKey) return;
  event.preventDefault();
  actions[event.key]();
}
