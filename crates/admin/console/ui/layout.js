// The parts that pages are laid out from.

import { h } from "../lib/dom.js";
import { count, NONE, plain } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { currentRoute, to } from "../lib/router.js";
import { muted } from "./controls.js";
import { icon } from "./icons.js";

/**
 * @import { Child, Children } from "../lib/dom.js"
 * @import { Route } from "../lib/router.js"
 * @import { Tone } from "./controls.js"
 * @import { Icon } from "./icons.js"
 */

/**
 * @param {string} title
 * @param {{about?: Child, parent?: [string, string], actions?: Child}} [parts] `parent` is a link and its label.
 */
export function heading(title, { about, parent, actions } = {}) {
  return h(
    "header.heading",
    {},
    h(
      "div",
      {},
      parent && h("a.parent", { href: parent[0] }, icon("left"), parent[1]),
      h("h1", {}, title),
      about && h("div.about", {}, about),
    ),
    actions && h("div.actions", {}, actions),
  );
}

/**
 * @param {{title?: Child, actions?: Child, key?: string}} head
 * @param {Children} content
 */
export function card({ title, actions, key }, ...content) {
  const head = title && h("header", {}, h("h2", {}, title), actions && h("div.actions", {}, actions));
  return h("section.card", { key }, head, content);
}

/** @param {Children} content */
export function padded(...content) {
  return h("div.padded", {}, content);
}

/** @param {Children} cards Side by side where there is room. */
export function columns(...cards) {
  return h("div.columns", {}, cards);
}

/** @param {({label: string, value: string, note?: Child, href?: string, tone?: Tone} | false)[]} figures */
export function stats(figures) {
  return h(
    "div.stats",
    {},
    figures.map(
      (figure) =>
        figure &&
        h(
          figure.href ? "a.stat" : "div.stat",
          { href: figure.href, "data-tone": figure.tone },
          h("span.label", {}, figure.label),
          h("strong", {}, figure.value),
          figure.note && h("span.detail", {}, figure.note),
        ),
    ),
  );
}

/** @param {[string, Child][]} entries Those without a value are left out. */
export function facts(entries) {
  const rows = entries.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl.facts", {}, rows);
}

/**
 * Arguments or headers, in a line.
 * @param {Record<string, unknown> | undefined} table
 */
export function pairs(table = {}) {
  const entries = Object.entries(table);
  if (entries.length === 0) return muted(NONE);
  const chips = entries.map(([name, value]) => h("code.pair", {}, muted(`${name}: `), plain(value)));
  return h("span.cluster", {}, chips);
}

/**
 * What stands in place of an empty list.
 * @param {Icon} picture
 * @param {string} title
 * @param {Child} [advice]
 * @param {Child} [action]
 */
export function empty(picture, title, advice, action) {
  const mark = h("span.emblem", {}, icon(picture));
  return h("div.empty", {}, mark, h("p.title", {}, title), advice && h("p", {}, advice), action);
}

/**
 * @param {Tone} tone
 * @param {Child} text
 * @param {Child} [action]
 */
export function notice(tone, text, action) {
  const props = { "data-tone": tone, role: tone === "bad" ? "alert" : undefined };
  return h("div.notice", props, icon(tone === "info" ? "info" : "warning"), h("div", {}, text), action);
}

/**
 * The tab that the address names, or else the first.
 * @template {string} T
 * @param {Route} route
 * @param {readonly T[]} names
 */
export function currentTab(route, names) {
  return names.find((name) => name === route.query.tab) ?? names[0];
}

/**
 * @param {string} current
 * @param {[string, string, number?][]} entries Each tab's name, label and count.
 */
export function tabs(current, entries) {
  const { parts, query } = currentRoute();
  const links = entries.map(([tab, label, total]) =>
    h(
      "a",
      { href: to(parts, { vhost: query.vhost, tab }), "aria-current": tab === current ? "page" : undefined },
      label,
      total !== undefined && h("span.badge", {}, count(total)),
    ),
  );
  return h("nav.tabs", { "aria-label": t("common.sections") }, links);
}

/**
 * A bar that is filled in proportion. The figure itself stands beside it as text.
 * @param {number} part
 * @param {number} whole
 * @param {Tone} [tone]
 */
export function meter(part, whole, tone = "info") {
  const width = `${whole > 0 ? Math.min(100, (100 * part) / whole) : 0}%`;
  return h("div.meter", { "data-tone": tone }, h("span", { style: { width } }));
}
