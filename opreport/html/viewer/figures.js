// Numbers and names, as text and as the cells of tables.
import {make} from './dom.js';
import {changeColour} from './marks.js';

/** @typedef {import('./scene.js').Scene} Scene */
/** @typedef {import('./sums.js').Sums} Sums */
/** @typedef {import('./marks.js').Mark} Mark */
/** @typedef {(sums: Sums) => number} Figure */

/**
 * @param {number} amount
 * @param {string} unit
 */
export function formatAmount(amount, unit) {
  const suffixes = unit === 'ns' ? [' ns', ' µs', ' ms', ' s'] :
      unit === 'bytes'           ? [' B', ' KiB', ' MiB', ' GiB'] :
                                   ['', ' k', ' M', ' G'];
  let scale = 0;
  for (; Math.abs(amount) >= 999.5 && scale < 3; scale++) amount /= unit === 'bytes' ? 1024 : 1000;
  const size = Math.abs(amount);
  const decimals = size >= 99.95 || (scale === 0 && Number.isInteger(amount)) ? 0 :
      size >= 9.995                                                           ? 1 :
                                                                                2;
  return amount === 0 ? '0' : amount.toFixed(decimals) + suffixes[scale];
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  return part > 0 && part < whole * 0.0005 ? '<0.1%' :
                                             `${(whole > 0 ? 100 * part / whole : 0).toFixed(1)}%`;
}

/** @param {number} nanoseconds */
export function formatOffset(nanoseconds) {
  return `${Math.round(nanoseconds / 1e6) / 1000} s`;
}

/**
 * @param {number} now
 * @param {number} before
 * @param {string} unit
 */
export function formatChange(now, before, unit) {
  const sign = now > before ? '+' : now < before ? '−' : '';
  const part = now === before ? 'no change' :
      before === 0            ? 'new' :
      now === 0               ? 'gone' :
                                sign + formatShare(Math.abs(now - before), before);
  return {amount: sign + formatAmount(Math.abs(now - before), unit), part};
}

/**
 * "62% malloc, 30% kernel"; empty for what is all a row's own.
 * @param {Map<string, number> | undefined} parts
 */
export function formatParts(parts) {
  const ranked = [...parts || []].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));
  const all = ranked.reduce((sum, [, weight]) => sum + weight, 0);
  const text = ranked.slice(0, 3)
                   .filter(([, weight]) => weight > 0 && 100 * weight >= all)
                   .map(([name, weight]) => `${(100 * weight / all).toFixed(0)}% ${name}`)
                   .join(', ');
  return text === '100% self' || text === '100% running' ? '' : text;
}

/**
 * What rows are ranked by: the cost; in a comparison, the size of the change.
 * @param {Sums[]} sides
 * @param {Figure} figure
 */
export function rankOf([now, before], figure) {
  return before ? Math.abs(figure(now) - figure(before)) : figure(now);
}

/**
 * An amount, and its share over a bar.
 * @param {Sums} sums
 * @param {number} amount
 */
export function amountCell(sums, amount, whole = sums.all) {
  const cell = make(
      `td.amount.${sums.metric.hasWaits && sums.metric.events.length === 1 ? 'waiting' : ''}`,
      {'data-weight': Math.round(amount)});
  if (amount === 0) return cell;
  const share = make('span.share', {}, formatShare(amount, whole));
  share.style.setProperty('--part', `${Math.min(100, 100 * amount / whole)}%`);
  cell.append(formatAmount(amount, sums.metric.unit), share);
  return cell;
}

/**
 * @param {Scene} scene
 * @param {number} now
 * @param {number} before
 * @param {Mark} isMarked
 */
export function changeCell(scene, now, before, isMarked) {
  const cell = make('td.amount.change', {'data-change': Math.round(now - before)});
  if (now === before) return cell;
  const {amount, part} = formatChange(now, before, scene.metric.unit);
  const share = make('span.share', {}, part + (isMarked ? ' ★' : ''));
  share.style.background = `var(--${changeColour(scene, now, before, isMarked)})`;
  cell.append(amount, share);
  return cell;
}

/**
 * The chosen metric's cell; in a comparison, the old, the new and the change.
 * @param {Scene} scene
 * @param {Figure} figure
 * @param {Mark} isMarked
 */
export function figureCells(scene, figure, isMarked) {
  const [now, before] = scene.sides;
  if (!before) return [amountCell(now, figure(now))];
  const plain = [before, now].map(
      (sums) => make(
          'td.plain.side', {'data-weight': Math.round(figure(sums))},
          formatAmount(figure(sums), sums.metric.unit)));
  return [...plain, changeCell(scene, figure(now), figure(before), isMarked)];
}

/**
 * The titles of those cells.
 * @param {Scene} scene
 * @param {string} title
 */
export function figureTitles(scene, title) {
  if (!scene.about.is_comparison) return [make('th.amount', {}, title)];
  return [
    make('th.plain.side', {}, 'Old'), make('th.plain.side', {}, 'New'),
    make('th.amount.change', {}, 'Change')
  ];
}

/**
 * A function's short name, with the full one on hovering.
 * @param {Scene} scene
 * @param {number} func
 * @param {import('./scene.js').Changes | null} leadsTo
 */
export function functionName(scene, func, leadsTo) {
  const {name, short, kind, reason} = scene.about.functions[func];
  const title = reason ? `${name}\n${reason}` : name;
  return make(
      leadsTo ? `a.name.${kind}` : `span.name.${kind}`,
      {title, href: leadsTo && scene.linkTo({fn: func, line: null, ...leadsTo})}, short);
}

/**
 * The indices whose rank is highest, without those where it is 0.
 * @param {number} count
 * @param {(index: number) => number} rank
 * @param {number} most
 */
export function topIndices(count, rank, most) {
  const ranks = Array.from({length: count}, (_, index) => rank(index));
  return [...ranks.keys()]
      .filter((index) => ranks[index] > 0)
      .sort((a, b) => ranks[b] - ranks[a])
      .slice(0, most);
}

/**
 * @param {HTMLElement[]} titles
 * @param {HTMLElement[]} rows
 */
export function table(titles, rows) {
  return make('table', {}, make('thead', {}, make('tr', {}, titles)), make('tbody', {}, rows));
}
