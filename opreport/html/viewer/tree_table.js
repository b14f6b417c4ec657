// The top-down and bottom-up trees, as tables that can be sorted and walked with the keyboard.
import {bottomUp, topDown} from './branches.js';
import {hint, make} from './dom.js';
import {functionName} from './figures.js';
import {figureOf, treeColumns} from './tree_columns.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */
/** @typedef {import('./tree_columns.js').TreeRow} TreeRow */
/** @typedef {import('./tree_columns.js').TreeColumn} TreeColumn */

const ROWS_AT_ONCE = 60;  // beneath one parent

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
    const asked = scene.get('sort') || `${scene.metric.name}-${part}`;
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
    const titles = columns.map(({id, title, style}) => {
      const order = sorting && sorting.id === id ? sign : 0;
      return make(
          `th.${style}`, {'aria-sort': ['ascending', 'none', 'descending'][order + 1]},
          make(
              'button',
              {id: `sort-${id}`, click: () => scene.go({sort: order > 0 ? `-${id}` : id})}, title));
    });
    const body = make('tbody');
    const fill = () => {
      body.replaceChildren(...this.rowsOf(scene, {columns, sorted, fill}, roots, ''));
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
    if (roots.length === 0) main.append(hint('No function matches the search.'));
    const current = fill();
    if (current) current.scrollIntoView({block: 'nearest'});
  }

  /**
   * Opens the costliest path to the selected function, or without one the costliest of all.
   * @param {Scene} scene
   * @param {TreeRow[]} roots
   * @param {(rows: TreeRow[]) => TreeRow[]} sorted
   */
  reveal(scene, roots, sorted) {
    const {tree} = scene;
    const selected = this.isTopDown && scene.get('search') ? costliestMatch(scene) : scene.selected;
    const subject = `${selected} ${scene.get('inlines')}`;
    if (this.openedFor === subject) return;
    this.openedFor = subject;
    /** @type {number[]} */
    const path = [];
    if (selected && this.isTopDown) {
      const total = scene.sums().total();
      let node = total.reduce(
          (best, cost, other) =>
              tree.func[other] === selected && (best === 0 || cost > total[best]) ? other : best,
          0);
      for (; node !== 0; node = tree.parent[node]) path.unshift(tree.func[node]);
    } else if (selected) {
      path.push(selected);
    }
    this.cursor = '';
    let rows = roots;
    for (let depth = 0; depth < (selected ? path.length : this.isTopDown ? 12 : 0); depth++) {
      const index = selected ? rows.findIndex(({func}) => func === path[depth]) : 0;
      if (!rows[index]) break;
      if (!selected && figureOf(rows[0], 'total', scene.sums()) < scene.sums().all / 20) break;
      this.open.set(
          this.cursor, Math.max(this.open.get(this.cursor) || 0, ROWS_AT_ONCE, index + 1));
      this.cursor += `/${rows[index].func}`;
      rows = sorted(rows[index].children());
    }
    if (selected) this.open.set(this.cursor, ROWS_AT_ONCE);
    if (!selected) this.cursor = '';
  }

  /**
   * @param {Scene} scene
   * @param {{columns: TreeColumn[], sorted: (rows: TreeRow[]) => TreeRow[], fill: () => HTMLElement
   *     | null}} layout
   * @param {TreeRow[]} rows
   * @param {string} above their parent's path
   * @returns {HTMLElement[]}
   */
  rowsOf(scene, layout, rows, above, depth = 0) {
    const limit = this.open.get(above) || ROWS_AT_ONCE;
    const elements = rows.slice(0, limit).flatMap((row) => {
      const path = `${above}/${row.func}`;
      const isOpen = this.open.has(path);
      const children = isOpen ? layout.sorted(row.children()) : [];
      /** @param {boolean} opens */
      const setOpen = (opens) => {
        if (opens) this.open.set(path, ROWS_AT_ONCE);
        if (!opens) this.open.delete(path);
        this.cursor = path;
        (layout.fill() || document.body).focus();
      };
      const name = make(
          'td.first', {}, make('span.twisty', {click: () => setOpen(!isOpen)}),
          functionName(scene, row.func, null));
      name.style.setProperty('--depth', String(depth));
      const element = make(
          'tr', {
            'tabindex': -1,
            'aria-level': depth + 1,
            'aria-selected': path === this.cursor,
            'aria-expanded': children.length > 0 || (!isOpen && row.hasChildren()) ? isOpen : null,
            'click': () => this.choose(scene, path, row.func, true),
            'keyup': (event) =>
                event.key.startsWith('Arrow') && this.choose(scene, path, row.func, false),
            'focus': () => markRow(element),
            'dblclick': () => scene.go({view: 'source', fn: row.func}),
            'keydown': (event) =>
                walkTable(event, element, setOpen, () => scene.go({view: 'source', fn: row.func})),
          },
          name, make('td.image', {}, scene.about.functions[row.func].image),
          layout.columns.map(({cell}) => cell(row)));
      if (scene.get('search') && this.isTopDown && scene.matcher(scene.about.functions[row.func]))
        element.classList.add('match');
      return [element, ...(isOpen ? this.rowsOf(scene, layout, children, path, depth + 1) : [])];
    });
    if (rows.length <= limit) return elements;
    const more = make(
        'td.first', {colspan: layout.columns.length + 2},
        make(
            'button', {click: () => this.open.set(above, 4 * limit) && layout.fill()},
            `${rows.length - limit} more`));
    more.style.setProperty('--depth', String(depth + 1));
    return [...elements, make('tr.more', {}, more)];
  }

  /**
   * @param {Scene} scene
   * @param {string} path
   * @param {number} func
   * @param {boolean} isStep for the back button, which each arrow key would clutter
   */
  choose(scene, path, func, isStep) {
    this.cursor = path;
    this.openedFor = `${func} ${scene.get('inlines')}`;
    if (func === scene.selected) return;
    if (isStep) scene.go({fn: func, line: null}, false);
    if (!isStep) scene.note({fn: func, line: null});
  }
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
