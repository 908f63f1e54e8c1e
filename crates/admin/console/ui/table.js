// Tables, and lists that the broker pages, filters and sorts.

import { ApiError, get } from "../lib/api.js";
import { h, valueOf } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { currentRoute, go, here } from "../lib/router.js";
import { iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { card, empty } from "./layout.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Query, Route } from "../lib/router.js"
 * @import { Paged } from "../lib/shapes.js"
 */

/**
 * @template T
 * @typedef {object} Column
 * @property {Child} label
 * @property {(row: T) => Child} cell
 * @property {"name" | "number" | "tight" | "actions"} [kind]
 * @property {string} [sort] The API's field to order by.
 */

/**
 * @template T
 * @typedef {object} Table
 * @property {(Column<T> | false)[]} columns
 * @property {(row: T) => unknown} [key] Tells rows apart; by default their vhost and name.
 * @property {Child} empty
 */

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

let typing = 0;

/**
 * The page of a list that the address asks for.
 * @template T
 * @param {string[]} path
 * @param {Route} route
 * @param {Query} [defaults]
 * @returns {Promise<Paged<T>>}
 */
export async function loadList(path, { query }, defaults) {
  const order = query.sort && { sort: query.sort, sort_reverse: Boolean(query.reverse) };
  const asked = { page_size: PAGE_SIZE, name: query.filter, ...defaults, ...order };
  try {
    return await get(path, { ...asked, page: query.page ?? 1 });
  } catch (error) {
    // The list has shrunk, and no longer has that page.
    if (query.page && error instanceof ApiError && error.status === 400) return get(path, { ...asked, page: 1 });
    throw error;
  }
}

/**
 * @template T
 * @param {T[]} rows
 * @param {Table<T>} shape
 */
export function table(rows, { columns, key = byName, empty }) {
  if (rows.length === 0) return empty;
  const shown = columns.filter((column) => column !== false);
  const line = (/** @type {T} */ row) =>
    h(
      "tr",
      { key: JSON.stringify(key(row)) },
      shown.map(({ kind, cell }) => h("td", { "data-kind": kind }, cell(row))),
    );
  const head = h("thead", {}, h("tr", {}, shown.map(columnHeading)));
  return h("div.scroller", {}, h("table", {}, head, h("tbody", {}, rows.map(line))));
}

/**
 * A table with its filter and its pager.
 * @template T
 * @param {Paged<T>} page
 * @param {Table<T> & {filter?: string, tools?: Child}} shape `filter` labels the filter's field.
 */
export function list(page, shape) {
  const { filter, tab } = currentRoute().query;
  const unmatched = filter && empty("search", t("list.unmatched", { filter }), t("list.unmatched.advice"));
  const tools = [(page.total_count > 0 || filter) && filterField(shape.filter ?? t("list.filter")), shape.tools];
  return card(
    { key: tab },
    tools.some(Boolean) && h("div.toolbar", {}, tools),
    table(page.items, { ...shape, empty: unmatched || shape.empty }),
    pager(page),
  );
}

/** @param {Paged<unknown>} page */
export function pager({ page, page_count, page_size, item_count, filtered_count: total }) {
  if (item_count === 0) return null;
  const first = (page - 1) * page_size + 1;
  return steps(
    t("list.range", { first, last: first + item_count - 1, total }),
    page > 1 && here({ page: page - 1 }),
    page < page_count && here({ page: page + 1 }),
  );
}

/**
 * A table's foot, with the ways to the pages before and after.
 * @param {string} summary
 * @param {string | false} previous
 * @param {string | false} next
 */
export function steps(summary, previous, next) {
  // Not `disabled`, which would drop the focus of someone who has just stepped to the last page.
  const step = (/** @type {"left" | "right"} */ way, /** @type {string | false} */ target) =>
    iconButton(way, t(`list.${way}`), () => target && go(target), { "aria-disabled": !target });
  return h(
    "footer.pager",
    {},
    h("span", {}, summary),
    (previous || next) && [step("left", previous), step("right", next)],
  );
}

/**
 * A last column of buttons.
 * @template T
 * @param {(row: T) => Child} cell
 * @returns {Column<T>}
 */
export function actionsColumn(cell) {
  return { label: h("span.unseen", {}, t("common.actions")), kind: "actions", cell };
}

/** @param {unknown} row */
function byName(row) {
  const { vhost, name } = /** @type {{vhost?: string, name?: string}} */ (row);
  return [vhost, name];
}

/**
 * @template T
 * @param {Column<T>} column
 */
function columnHeading({ label, kind, sort }) {
  if (!sort) return h("th", { scope: "col", "data-kind": kind }, label);
  const { query } = currentRoute();
  const sorted = query.sort === sort;
  const reverse = sorted ? !query.reverse : kind === "number";
  return h(
    "th",
    { scope: "col", "data-kind": kind, "aria-sort": sorted ? (query.reverse ? "descending" : "ascending") : undefined },
    h("a", { href: here({ sort, reverse, page: null }) }, label, sorted && icon(query.reverse ? "down" : "up")),
  );
}

/** @param {string} label */
export function filterField(label) {
  const oninput = (/** @type {Event} */ event) => {
    const field = /** @type {Element} */ (event.target);
    const filter = valueOf(event);
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (!field.isConnected) return;
      history.replaceState(null, "", here({ filter, page: null }));
      refresh();
    }, TYPING_PAUSE_MS);
  };
  const value = currentRoute().query.filter;
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
  return h("div.search", {}, icon("search"), input);
}
