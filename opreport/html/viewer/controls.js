// The switches above the views, and the chips that say what is selected.
import {make} from './dom.js';
import {formatOffset} from './figures.js';
import {chosenProfile, FRAMES, packedProfiles} from './frames.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./scene.js').Changes} Changes */

/** @param {Scene} scene */
function threadsLabel(scene) {
  const {threads, processes} = scene.about;
  const chosen = [...scene.filter.threads].map((thread) => threads[thread]);
  const {name, process} = chosen[0];
  const isProcess = chosen.every((thread) => thread.process === process) &&
      chosen.length === threads.filter((thread) => thread.process === process).length;
  return isProcess && chosen.length > 1 ? `Process ${processes[process].name}` :
      chosen.length === 1 ? `Thread ${name}` :
                            `${chosen.length} threads`;
}

/** @param {Scene} scene */
export function chips(scene) {
  /** @type {(text: string, undo: Changes) => HTMLElement} */
  const chip = (text, undo) => make(
      'a.chip', {href: scene.linkTo(undo), title: `${text}: click to clear`},
      make('span', {}, text), '×');
  return [
    Boolean(scene.get('since') || scene.get('until')) &&
        chip(
            `${formatOffset(scene.span.since)} to ${formatOffset(scene.span.until)}`,
            {since: null, until: null}),
    scene.filter.threads.size > 0 && chip(threadsLabel(scene), {threads: null}),
    scene.selected !== 0 &&
        chip(scene.about.functions[scene.selected].short, {fn: null, line: null, row: null}),
  ];
}

/**
 * @param {Scene} scene
 * @param {boolean} isDark
 */
export function switches(scene, isDark) {
  const {functions} = scene.about;
  /**
   * @type {(id: string, text: string, isOn: boolean | null, changes: Changes, title?: string) =>
   *     HTMLElement}
   */
  const button = (id, text, isOn, changes, title) => make(
      'button',
      {id, 'aria-pressed': isOn, 'title': title || null, 'click': () => scene.go(changes)}, text);
  /** @type {(label: string, buttons: HTMLElement[]) => HTMLElement} */
  const segments = (label, buttons) =>
      make('div.segments', {'role': 'group', 'aria-label': label}, buttons);
  const metrics = scene.metrics.map(({name, title}) => {
    const isOn = name === scene.metric.name;
    return button(`metric-${name}`, title, isOn, isOn ? {} : {metric: name, sort: null});
  });
  const spaces = [['', 'All'], ['user', 'User'], ['kernel', 'Kernel']].map(
      ([space, title]) => button(
          `space-${space || 'all'}`, title, space === scene.space, {space},
          space &&
              `Only the samples that were taken in ${
                  space === 'user' ? 'user space' : 'the kernel'}`));
  const selected = functions[scene.selected];
  const withInlines = Boolean(scene.get('inlines'));
  const anotherTree = {zoom: null, row: null};
  const held = packedProfiles().map(({dataset}) => dataset.frames);
  const frames = FRAMES.filter(([name]) => held.includes(name)).map(([name, title, meaning]) => {
    const isOn = name === chosenProfile().dataset.frames;
    const changes = {frames: name, fn: null, line: null, ...anotherTree};
    return button(`frames-${name}`, title, isOn, isOn ? {} : changes, meaning);
  });
  return make(
      'div.controls', {}, metrics.length > 1 && segments('Metric', metrics),
      frames.length > 1 && segments('Frames', frames),
      functions.some(({is_kernel}) => is_kernel) && segments('Kernel or user space', spaces),
      button(
          'own', 'Own code', scene.wantsOwnCode, {
            own: Number(!scene.wantsOwnCode),
            ...anotherTree,
            ...(!selected.is_own && {fn: null, line: null})
          },
          'Charge the time in libraries and the kernel to the line of yours that caused it'),
      functions.some(({kind}) => kind === 'inlined') &&
          button('inlines', 'Inlined functions', withInlines, {
            inlines: withInlines ? null : 1,
            ...anotherTree,
            ...(withInlines && selected.kind === 'inlined' && {fn: null})
          }),
      button('theme', isDark ? 'Light' : 'Dark', null, {theme: isDark ? 'light' : 'dark'}));
}
