// The frame around the views: their tabs, what is chosen, and the keys that work everywhere.
import {showCallers} from './callers.js';
import {chips, switches} from './controls.js';
import {loadData} from './data.js';
import {hint, make, showTip} from './dom.js';
import {showFlames} from './flame.js';
import {chosenProfile} from './frames.js';
import {showIo} from './io.js';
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
const IO_VIEW = {
  id: 'io',
  title: 'I/O',
  show: showIo
};

/** @param {string} id */
function part(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {Scene} scene */
function viewOf(scene) {
  return VIEWS.find(({id}) => id === scene.get('view')) || VIEWS[0];
}

/**
 * @param {Scene} scene
 * @param {string} id
 * @returns {import('./scene.js').Changes}
 */
function toView(scene, id) {
  return id === viewOf(scene).id ? {} : {view: id, sort: null, row: null};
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
            'href': scene.linkTo(toView(scene, id)),
            'click': (event) => id === viewOf(scene).id && event.preventDefault(),
            'title': `Key ${index + 1}`,
            'aria-current': id === viewOf(scene).id ? 'page' : null
          },
          title));
  part('tabs').replaceChildren(...tabs, make('div.chips', {}, chips(scene)));
  part('controls').replaceChildren(switches(scene, isDark));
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
    main.onscroll = null;
    main.dataset.view = view.id;
    if (view.id === 'timeline' || view === IO_VIEW || scene.sides.some(({all}) => all > 0)) {
      view.show(scene, main);
    } else {
      main.append(
          make('section.card', {}, hint(`There is no ${scene.metric.title} in what is selected.`)));
    }
    if (scene.wantsOwnCode && !scene.isOwnCode)
      main.prepend(make(
          'p.warning', {},
          'Finding your own code takes call stacks. Record with operf -g for them.'));
    if (scrolled > 0) main.scrollTop = scrolled;
  }
  // The arrow keys go to the view, unless a control is in use.
  const control = focused && !focused.startsWith('tab-') ? part(focused) : null;
  const target = control || (isWhole ? main.querySelector('[tabindex="0"]') : null);
  if (target instanceof HTMLElement) target.focus({preventScroll: true});
}

/**
 * A search is one step for the back button, however many letters it has; and so is clearing it.
 * @param {Scene} scene
 * @param {string} text
 */
function setSearch(scene, text) {
  const changes = {search: text, row: null};
  if (text && scene.get('search')) return scene.note(changes, true);
  if (text || scene.get('search')) scene.go(changes);
}

/**
 * After a click on a button, the arrow keys still move in the view.
 * @param {KeyboardEvent} event
 */
function passToView(event) {
  const target = /** @type {Element} */ (event.target);
  const widget = part('view').querySelector('[tabindex="0"]');
  if (!(widget instanceof HTMLElement) || target.matches('[tabindex], select')) return;
  event.preventDefault();
  widget.focus({preventScroll: true});
  widget.dispatchEvent(new KeyboardEvent('keydown', {key: event.key, shiftKey: event.shiftKey}));
}

/**
 * @param {Scene} scene
 * @param {KeyboardEvent} event
 */
function pressKey(scene, event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === part('search')) {
    if (event.key !== 'Escape' && event.key !== 'Enter') return;
    event.preventDefault();
    part('search').blur();
    if (event.key === 'Escape') setSearch(scene, '');
    return;
  }
  if (event.key.startsWith('Arrow')) passToView(event);
  const view = VIEWS[Number(event.key) - 1];
  if (view) scene.go(toView(scene, view.id));
  if (event.key === 'Escape') {
    scene.go(
        viewOf(scene).id === 'flames' && scene.get('zoom') ?
            {zoom: null} :
            {since: null, until: null, threads: null, fn: null, row: null, search: null});
  }
  if (event.key !== '/') return;
  event.preventDefault();
  part('search').focus();
}

async function start() {
  const packed = chosenProfile();
  const data = await loadData(packed.textContent || '');
  if (data.about.slow_calls.length > 0) VIEWS.push(IO_VIEW);
  // Every view keeps sums of its data, so other frames take a fresh start.
  /** @type {Scene} */
  const scene = new Scene(
      data, (isWhole) => chosenProfile() === packed ? render(scene, isWhole) : location.reload());
  part('title').textContent = part('title').title = data.about.title;
  document.body.classList.toggle('comparison', data.about.is_comparison);
  document.title = `${data.about.title} – opsample`;
  part('search').addEventListener('input', () => setSearch(scene, part('search').value));
  window.addEventListener('keydown', (event) => pressKey(scene, event));
  window.addEventListener('resize', () => render(scene, true));
  window.matchMedia('(prefers-color-scheme: dark)')
      .addEventListener('change', () => render(scene, true));
  render(scene, true);
}

start().catch(
    (error) => part('view').replaceChildren(
        hint(`This page is damaged, or the browser is older than 2023: ${error}`)));
