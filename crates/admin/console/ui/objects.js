// What the pages about queues, exchanges, topics and groups share.

import { send } from "../lib/api.js";
import { h, valueOf } from "../lib/dom.js";
import { NONE, rate } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { go, here, to } from "../lib/router.js";
import { oneVhost, session } from "../lib/session.js";
import { badge, button, cluster, link, muted } from "./controls.js";
import { act } from "./dialog.js";
import { optionsOf, selectField } from "./fields.js";
import { card, facts, padded, pairs } from "./layout.js";

/**
 * @import { Query } from "../lib/router.js"
 * @import { Declared, MessageStats } from "../lib/shapes.js"
 * @import { Column } from "./table.js"
 * @typedef {"queue" | "exchange" | "topic" | "group"} Kind
 */

/** What a path calls the default exchange, whose name is empty. */
export const DEFAULT_EXCHANGE = "amq.default";

const NAMES_SHOWN = 3;

/**
 * @param {Kind} kind
 * @param {string} vhost
 * @param {string} name
 * @param {Query} [query]
 */
export function objectLink(kind, vhost, name, query) {
  return to([`${kind}s`, vhost, name || DEFAULT_EXCHANGE], query);
}

/**
 * A link to wherever the API says that messages are.
 * @param {string} kind
 * @param {string} vhost
 * @param {string} name
 */
export function placeLink(kind, vhost, name) {
  if (kind === "queue" || kind === "stream") return link(objectLink("queue", vhost, name), name);
  if (kind === "topic" || kind === "group") return link(objectLink(kind, vhost, name), name);
  if (kind === "transaction") return name;
  return link(to(["held"], { vhost, tab: kind === "half" ? "half" : "delayed" }), name || t("nav.held"));
}

/**
 * @param {Kind} kind
 * @returns {Column<{vhost: string, name: string}>}
 */
export function nameColumn(kind) {
  return {
    label: t("common.name"),
    kind: "name",
    sort: "name",
    cell: ({ vhost, name }) => link(objectLink(kind, vhost, name), name || t("exchange.default")),
  };
}

/**
 * @param {string} label
 * @param {keyof MessageStats} counter
 * @returns {Column<{message_stats?: MessageStats}>}
 */
export function rateColumn(label, counter) {
  const cell = (/** @type {{message_stats?: MessageStats}} */ row) => {
    const perSecond = row.message_stats?.[counter]?.rate;
    return perSecond ? rate(perSecond) : muted(rate(0));
  };
  return { label, kind: "number", sort: `message_stats.${counter}.rate`, cell };
}

/**
 * Absent where a list can hold only one vhost.
 * @returns {Column<{vhost?: string | null}> | false}
 */
export function vhostColumn() {
  return mixesVhosts() && { label: t("common.vhost"), kind: "tight", cell: ({ vhost }) => muted(vhost ?? NONE) };
}

/** @param {string} vhost */
export function vhostBadge(vhost) {
  return session.vhosts.length > 1 && badge(`${t("common.vhost")} ${vhost}`);
}

export function vhostField() {
  if (session.vhosts.length <= 1) return h("input", { type: "hidden", name: "vhost", value: oneVhost() });
  return selectField("vhost", t("common.vhost"), session.vhosts, { value: oneVhost() });
}

/**
 * For a page that shows one vhost at a time, while the top bar says all.
 * @param {string} vhost
 */
export function vhostSwitch(vhost) {
  const onchange = (/** @type {Event} */ event) => go(here({ vhost: valueOf(event), page: null, cursor: null }));
  const choice = h("select", { value: vhost, onchange }, optionsOf(session.vhosts));
  return mixesVhosts() && h("label.inline", {}, muted(t("common.vhost")), choice);
}

/** @param {string[]} all */
export function names(all) {
  const more = all.length - NAMES_SHOWN;
  if (all.length === 0) return muted(NONE);
  return cluster(all.slice(0, NAMES_SHOWN).join(", "), more > 0 && badge(`+${more}`));
}

/**
 * @param {string[]} path Of a queue or a group.
 * @param {boolean} paused
 */
export function pauseButton(path, paused) {
  const toggle = async () => {
    await send(paused ? "DELETE" : "PUT", [...path, "paused"]);
    return t(paused ? "pause.resumed" : "pause.paused");
  };
  return button(t(paused ? "pause.resume" : "pause.pause"), () => act(toggle), { icon: paused ? "play" : "pause" });
}

/** @param {Declared} declared */
export function settingsCard(declared) {
  if (!declared.policy && Object.keys(declared.arguments).length === 0) return null;
  const entries = facts([
    [t("common.arguments"), pairs(declared.arguments)],
    [
      t("kind.policy"),
      declared.policy && cluster(link(to(["policies"]), declared.policy), pairs(declared.effective_policy_definition)),
    ],
  ]);
  return card({ title: t("common.details") }, padded(entries));
}

function mixesVhosts() {
  return !session.vhost && session.vhosts.length > 1;
}
