// The address after `#` holds the page and its filter, order and tab, so that every view can be linked to.

/**
 * @typedef {{parts: string[], query: Record<string, string | undefined>}} Route
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query Empty values are left out.
 */

/** @returns {Route} */
export function currentRoute() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? ["", "", ""];
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { parts: path.split("/").map(decodeURIComponent), query };
  } catch {
    return { parts: [path], query };
  }
}

/**
 * A path and its query, with every name escaped.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export function address(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const search = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return parts.map(encodeURIComponent).join("/") + (search && `?${search}`);
}

/**
 * The link to a page.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export function to(parts, query) {
  return `#/${address(parts, query)}`;
}

/**
 * The link to this page with a changed query.
 * @param {Query} changes
 */
export function here(changes) {
  const { parts, query } = currentRoute();
  return to(parts, { ...query, ...changes });
}

/** @param {string} link */
export function go(link) {
  location.hash = link;
}
