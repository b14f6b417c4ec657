// Making elements. Text only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | null | false} Content */

/**
 * @param {string} tag with its classes: "td.number"
 * @param {Record<string, string | number | boolean | null | ((event: any) => void)>} attributes
 *     a function listens to the event of that name
 * @param {(Content | Content[])[]} contents
 */
export function make(tag, attributes = {}, ...contents) {
  const [name, ...classes] = tag.split('.');
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      element.addEventListener(key, value);
    } else if (value !== null) {
      element.setAttribute(key, String(value));
    }
  }
  for (const content of contents.flat()) {
    if (content) element.append(content);
  }
  return element;
}

/**
 * @param {string} title
 * @param {(Content | Content[])[]} contents
 */
export function card(title, ...contents) {
  return make('section.card', {'aria-label': title}, make('h2', {}, title), ...contents);
}

/** @param {Content[]} contents */
export function hint(...contents) {
  return make('p.hint', {}, contents);
}

/** @param {string} name of a custom property in viewer.css */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Sizes a canvas for the screen's pixels.
 * @param {HTMLElement} element
 * @param {number} width
 * @param {number} height
 */
export function openCanvas(element, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  canvas.width = width * window.devicePixelRatio;
  canvas.height = height * window.devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(window.devicePixelRatio, window.devicePixelRatio);
  pen.font = '12px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  return pen;
}

/** @param {[string, string][]} keys a colour's name in viewer.css, and what it means */
export function legend(keys) {
  return make('ul.legend', {}, keys.map(([colour, meaning]) => {
    const swatch = make('i');
    swatch.style.background = `var(--${colour})`;
    return make('li', {}, swatch, meaning);
  }));
}

/**
 * Shows a note beside the pointer, or hides it.
 * @param {MouseEvent | null} event
 * @param {Content[]} contents
 */
export function showTip(event, ...contents) {
  const tip = /** @type {HTMLElement} */ (document.getElementById('tip'));
  tip.hidden = event === null;
  if (event === null) return;
  tip.replaceChildren(make('div', {}, contents));
  const isLow = event.clientY + tip.offsetHeight + 24 > window.innerHeight;
  tip.style.left =
      `${Math.max(0, Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${isLow ? event.clientY - tip.offsetHeight - 10 : event.clientY + 16}px`;
}
