// What a search finds, in the page and in the SVG alike.

/**
 * The search is text, in any letter case. Names are full of what patterns give a meaning to, as in
 * "operator()", "operator|" and "[truncated]". So it is a regular expression only if no name has
 * the text, and it has something that only a pattern has: ^ at its start, $ at its end, .*, .+, a
 * backslash, or | between two words.
 * @param {string} search
 * @param {string[]} names
 * @returns {(name: string) => boolean}
 */
export function testFor(search, names) {
  const text = search.toLowerCase();
  /** @param {string} name */
  const hasText = (name) => name.toLowerCase().includes(text);
  if (!/^\^|\$$|\.[*+]|\\|[\w)\]]\|[\w(^]/.test(search) || names.some(hasText)) return hasText;
  try {
    const pattern = new RegExp(search, 'i');
    return (name) => pattern.test(name);
  } catch (error) {
    return hasText;
  }
}
