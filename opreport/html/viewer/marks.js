// Which changes of a comparison are more than noise.

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {boolean | undefined} Mark undefined where `--diff` has not judged it */

/**
 * Whether `opreport --diff` marks a row. page_marks.cpp names the tables, and has judged only the
 * whole profile.
 * @param {Scene} scene
 * @param {string} table
 * @param {string | number} key
 * @returns {Mark}
 */
export function markOf(scene, table, key, metric = scene.metric) {
  if (!scene.about.is_comparison || scene.isFiltered) return undefined;
  const isOfFunctions = /^(self|inclusive|path)/.test(table);
  const own = scene.isOwnCode && (isOfFunctions || table.startsWith('line')) ? 'own-' : '';
  const inlines = scene.get('inlines') && isOfFunctions ? 'inlines-' : '';
  return scene.marks.has(`${metric.name} ${own}${inlines}${table} ${key}`);
}

/**
 * A colour of viewer.css: none for noise, and the deeper the larger the change. What has not been
 * judged must pass three standard deviations of sampling noise; with several runs a side it stays
 * grey, since the page doesn't know their spread.
 * @param {Scene} scene
 * @param {number} now
 * @param {number} before
 * @param {Mark} mark
 */
export function changeColour(scene, now, before, mark) {
  const {period, runs, old_runs} = scene.about.events[scene.metric.events[0]];
  const change = Math.abs(now - before);
  const isClear = mark === undefined ?
      runs + old_runs < 4 && change > 3 * Math.sqrt(period * (now / runs + before / old_runs)) :
      mark;
  if (!isClear || change === 0) return 'steady';
  const part = change / Math.max(now, before);
  return `${now > before ? 'grew' : 'shrank'}${part < 0.15 ? 1 : part < 0.4 ? 2 : 3}`;
}

/**
 * For a part of a row: it is noise if the whole row's change is.
 * @param {Mark} mark of the whole
 * @returns {Mark}
 */
export function markOfAPart(mark) {
  return mark === false ? false : undefined;
}
