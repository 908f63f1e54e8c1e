// Choices that this browser remembers.

/** @typedef {"language" | "theme" | "vhost" | "span"} Preference */

/** @param {Preference} name */
export function preference(name) {
  return localStorage.getItem(`junctionmq.${name}`);
}

/**
 * @param {Preference} name
 * @param {string} value
 */
export function prefer(name, value) {
  localStorage.setItem(`junctionmq.${name}`, value);
}
