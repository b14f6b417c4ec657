// A page of a program with scripts holds one profile for each choice of frames.

export const FRAMES = [
  ['mixed', 'Mixed', 'The scripts, and the native code that they call'],
  ['script', 'Script', 'Only the scripts; a line has the cost of the native code that it calls'],
  ['native', 'Native', 'The interpreter or the virtual machine itself'],
];

/** The elements that hold them; the first is the one that a page begins with. */
export function packedProfiles() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll('script[data-frames]')]);
}

/** The one that the URL's fragment asks for. */
export function chosenProfile() {
  const wanted = new URLSearchParams(location.hash.slice(1)).get('frames');
  return packedProfiles().find(({dataset}) => dataset.frames === wanted) || packedProfiles()[0];
}
