// The frame around the views: their tabs, what is chosen, and the keys that work everywhere.
import {showCallers} from './callers.js';
import {loadData} from './data.js';
import {hint, make, showTip} from './dom.js';
import {formatOffset} from './figures.js';
import {showFlames} from './flame.js';
import {Scene} from './scene.js';
import {showSource} from './source.js';
import {showSummary} from './summary.js';
import {showTimeline} from './timeline.js';
import {TreeTable} from './tree_table.js';

/** @param {boolean} isTopDown */
function treeView(isTopDown) {
  const tree = new TreeTable(isTopDown);
  return tree.show.bind(tree);
}

const VIEWS = [
  {id: 'summary', title: 'Summary', show: showSummary},
  {id: 'flames', title: 'Flame graph', show: showFlames},
  {id: 'bottom-up', title: 'Bottom-up', show: treeView(false)},
  {id: 'top-down', title: 'Top-down', show: treeView(true)},
  {id: 'callers', title: 'Callers and callees', show: showCallers},
  {id: 'source', title: 'Source and assembly', show: showSource},
  {id: 'timeline', title: 'Timeline', show: showTimeline},
];

/** @param {string} id */
function part(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {Scene} scene */
function viewOf(scene) {
  return VIEWS.find(({id}) => id === scene.get('view')) || VIEWS[0];
}

/** @param {Scene} scene */
function chips(scene) {
  const {threads, functions} = scene.about;
  const chosen = [...scene.filter.threads].map((thread) => threads[thread].name);
  /** @type {(text: string, undo: import('./scene.js').Changes) => HTMLElement} */
  const chip = (text, undo) => make(
      'a.chip', {href: scene.linkTo(undo), title: `${text}: click to clear`},
      make('span', {}, text), '×');
  return [
    Boolean(scene.get('since') || scene.get('until')) &&
        chip(
            `${formatOffset(scene.span.since)} to ${formatOffset(scene.span.until)}`,
            {since: null, until: null}),
    chosen.length > 0 &&
        chip(
            chosen.length === 1 ? `Thread ${chosen[0]}` : `${chosen.length} threads`,
            {threads: null}),
    scene.selected !== 0 && chip(functions[scene.selected].short, {fn: null, line: null}),
  ];
}

/** @param {Scene} scene */
function showControls(scene) {
  const isDark = scene.get('theme') ? scene.get('theme') === 'dark' :
                                      window.matchMedia('(prefers-color-scheme: dark)').matches;
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  const tabs = VIEWS.map(
      ({id, title}, index) => make(
          'a', {
            'id': `tab-${id}`,
            'href': scene.linkTo({view: id, sort: null}),
            'title': `Key ${index + 1}`,
            'aria-current': id === viewOf(scene).id ? 'page' : null
          },
          title));
  part('tabs').replaceChildren(...tabs, make('div.chips', {}, chips(scene)));
  /**
   * @type {(id: string, text: string, isOn: boolean | null, changes: import('./scene.js').Changes)
   *     => HTMLElement}
   */
  const button = (id, text, isOn, changes) =>
      make('button', {id, 'aria-pressed': isOn, 'click': () => scene.go(changes)}, text);
  const metrics = scene.metrics.map(
      ({name, title}) =>
          button(`metric-${name}`, title, name === scene.metric.name, {metric: name, sort: null}));
  const hasInlines = scene.about.functions.some(({kind}) => kind === 'inlined');
  const withInlines = Boolean(scene.get('inlines'));
  const isInlined = scene.about.functions[scene.selected].kind === 'inlined';
  part('controls')
      .replaceChildren(make(
          'div.controls', {},
          metrics.length > 1 &&
              make('div.segments', {'role': 'group', 'aria-label': 'Metric'}, metrics),
          hasInlines &&
              button(
                  'inlines', 'Inlined functions', withInlines,
                  {inlines: withInlines ? null : 1, zoom: null, ...(isInlined && {fn: null})}),
          button('theme', isDark ? 'Light' : 'Dark', null, {theme: isDark ? 'light' : 'dark'})));
  if (part('search').value !== scene.get('search')) part('search').value = scene.get('search');
}

/**
 * @param {Scene} scene
 * @param {boolean} isWhole otherwise the view stays as it is
 */
function render(scene, isWhole) {
  const focused = document.activeElement && document.activeElement.id;
  const main = part('view');
  const view = viewOf(scene);
  showControls(scene);
  if (isWhole) {
    const scrolled = main.dataset.view === view.id ? main.scrollTop : 0;
    showTip(null);
    main.replaceChildren();
    main.dataset.view = view.id;
    if (view.id === 'timeline' || scene.sides.some(({all}) => all > 0)) {
      view.show(scene, main);
    } else {
      main.append(make(
          'section.card', {},
          hint(`There is no ${scene.metric.title} in the selected time and threads.`)));
    }
    if (scrolled > 0) main.scrollTop = scrolled;
  }
  // The arrow keys go to the view, unless a control is in use.
  const control = focused && !focused.startsWith('tab-') ? part(focused) : null;
  const target = control || (isWhole ? main.querySelector('[tabindex="0"]') : null);
  if (target instanceof HTMLElement) target.focus({preventScroll: true});
}

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 */
function pressKey(scene, event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === part('search')) {
    if (event.key === 'Escape' || event.key === 'Enter') part('search').blur();
    return;
  }
  const view = VIEWS[Number(event.key) - 1];
  if (view) scene.go({view: view.id, sort: null});
  if (event.key === 'Escape') {
    scene.go(
        viewOf(scene).id === 'flames' && scene.get('zoom') ?
            {zoom: null} :
            {since: null, until: null, threads: null, fn: null, search: null});
  }
  if (event.key !== '/') return;
  event.preventDefault();
  part('search').focus();
}

async function start() {
  const data = await loadData(part('data').textContent || '');
  /** @type {Scene} */
  const scene = new Scene(data, (isWhole) => render(scene, isWhole));
  part('title').textContent = part('title').title = data.about.title;
  document.body.classList.toggle('comparison', data.about.is_comparison);
  document.title = `${data.about.title} – opsample`;
  part('search').addEventListener('input', () => scene.note({search: part('search').value}, true));
  window.addEventListener('keydown', (event) => pressKey(scene, event));
  window.addEventListener('resize', () => render(scene, true));
  window.matchMedia('(prefers-color-scheme: dark)')
      .addEventListener('change', () => render(scene, true));
  render(scene, true);
}

start().catch(
    (error) => part('view').replaceChildren(
        hint(`This page is damaged, or the browser is older than 2023: ${error}`)));
