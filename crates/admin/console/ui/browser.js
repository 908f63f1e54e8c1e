// Looks through the messages of a queue or topic, or the held ones, without consuming them.

import { ApiError, get, snapshot } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, dateTime, NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { redraw, refresh } from "../lib/live.js";
import { go, here } from "../lib/router.js";
import { badge, button, code, iconButton, moment, muted, stacked } from "./controls.js";
import { act } from "./dialog.js";
import { filled, valuesOf } from "./fields.js";
import { card, empty, notice } from "./layout.js";
import { showMessage, stateBadge } from "./message.js";
import { ACTIONS, actOnMessages } from "./message-actions.js";
import { steps, table } from "./table.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { View } from "../lib/live.js"
 * @import { Route } from "../lib/router.js"
 * @import { Message, MessagePage } from "../lib/shapes.js"
 * @import { Action, Choice } from "./message-actions.js"
 * @import { Column } from "./table.js"
 */

const PAGE_SIZE = 25;
const PREVIEW_BYTES = 160;

/**
 * The numbers that are ticked. They last as long as the page of messages that they were ticked on.
 * @type {WeakMap<MessagePage, Set<string>>}
 */
const selections = new WeakMap();

/**
 * The API's cursors only lead forwards, so this remembers the way back.
 * @type {Map<string | undefined, string | undefined>}
 */
const cursorBefore = new Map();

/**
 * A page of messages stands still while the rest is polled, so that it can be read and ticked.
 * @param {string[]} place Its path in the API.
 * @param {Route} route
 * @param {{actions: Action[], empty: () => Child}} options `redrive` is offered only where there are dead letters.
 * @returns {Promise<View>}
 */
export async function loadBrowser(place, { query }, options) {
  const since = query.since && new Date(query.since).getTime();
  const filter = filled({ selector: query.selector, contains: query.contains, origin: query.origin, since });
  const filtered = Object.keys(filter).length > 0;
  /** @type {MessagePage} */
  let page;
  try {
    page = await snapshot([...place, "messages"], {
      ...filter,
      cursor: query.cursor,
      limit: PAGE_SIZE,
      truncate: PREVIEW_BYTES,
    });
  } catch (error) {
    if (!(error instanceof ApiError) || error.unreachable) throw error;
    return () => card({ key: "browser" }, filters(query, { place, items: [] }), notice("bad", error.message));
  }
  const { items, next, total_count } = page;
  if (next) cursorBefore.set(next, query.cursor);
  const selected = selections.get(page) ?? new Set();
  selections.set(page, selected);
  const actions = options.actions.filter((action) => action !== "redrive" || items.some(isDead));

  /** @type {(choice: Choice, first?: () => void) => Child} */
  const buttons = (choice, first) =>
    actions.map((action) => {
      const onclick = () => {
        first?.();
        actOnMessages(action, place, choice);
      };
      return button(t(`bulk.${action}`), onclick, { key: action, icon: ACTIONS[action].picture });
    });
  const open = (/** @type {Message} */ { number }) =>
    act(async () => {
      const path = [...place, "messages", number];
      showMessage(await get(path), { path, actions: (close) => buttons({ numbers: [number] }, close) });
    });

  return () => {
    /** @type {Choice} */
    const choice =
      selected.size > 0 ? { numbers: [...selected] } : filtered ? { filter } : { all: true, count: total_count };
    const scope =
      selected.size > 0
        ? t("browse.selected", { count: selected.size })
        : filtered
          ? t("browse.matching")
          : t("browse.all", { count: total_count });
    const unmatched = empty(
      "search",
      t("browse.unmatched"),
      t(next ? "browse.unmatched.more" : "browse.unmatched.advice", { count: page.examined }),
    );
    return card(
      { key: "browser" },
      filters(query, { place, items }),
      items.length > 0 && h("div.selection", { "data-some": selected.size > 0 }, h("span", {}, scope), buttons(choice)),
      table(items, {
        key: ({ number }) => number,
        columns: [tickColumn(items, selected), ...columnsFor(place, items, open)],
        empty: filtered || next ? unmatched : options.empty(),
      }),
      (next || query.cursor) &&
        steps(
          t("browse.foot", { count: items.length, total: total_count }),
          query.cursor !== undefined && here({ cursor: cursorBefore.get(query.cursor) }),
          next !== null && here({ cursor: next }),
        ),
    );
  };
}

/** @param {Message} message */
function isDead({ deaths }) {
  return deaths.length > 0;
}

/**
 * @param {Route["query"]} query
 * @param {{place: string[], items: Message[]}} shown
 */
function filters(query, { place, items }) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const target = here({ ...valuesOf(event), cursor: null });
    if (target === location.hash) refresh();
    else go(target);
  };
  /** @type {(name: "selector" | "contains" | "origin" | "since", props?: import("../lib/dom.js").Props) => Child} */
  const field = (name, props) =>
    h(
      "label",
      { "data-name": name, key: name },
      h("span.detail", {}, t(`browse.${name}`)),
      h("input", { name, value: query[name], spellcheck: "false", ...props }),
    );
  return h(
    "form.toolbar.filters",
    { onsubmit },
    field("selector", { placeholder: "region = 'east' AND total > 100" }),
    field("contains"),
    (query.origin || items.some(isDead)) && field("origin"),
    place[0] === "topics" && field("since", { type: "datetime-local" }),
    h("button.button", {}, t("browse.apply")),
    iconButton("refresh", t("common.refresh"), refresh),
  );
}

/**
 * @param {Message[]} items
 * @param {Set<string>} selected
 * @returns {Column<Message>}
 */
function tickColumn(items, selected) {
  /** @type {(label: string, messages: Message[]) => Child} */
  const box = (label, messages) => {
    const checked = messages.every(({ number }) => selected.has(number));
    const onchange = () => {
      for (const { number } of messages) selected[checked ? "delete" : "add"](number);
      redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  };
  const cell = (/** @type {Message} */ message) => box(t("browse.select", { name: nameOf(message) }), [message]);
  return { label: box(t("browse.select-page"), items), kind: "tight", cell };
}

/** @param {Message} message */
function nameOf({ keys, id, number }) {
  return keys[0] ?? id ?? `#${number}`;
}

/**
 * @param {string[]} place
 * @param {Message[]} items
 * @param {(message: Message) => void} open
 * @returns {(Column<Message> | false)[]}
 */
function columnsFor([kind], items, open) {
  const dead = items.some(isDead);
  return [
    {
      label: t("message.title"),
      kind: "name",
      cell: (message) =>
        stacked(h("button.text-button.clipped", { onclick: () => open(message) }, nameOf(message)), message.tag),
    },
    {
      label: t("message.body"),
      cell: ({ payload, payload_encoding }) =>
        payload_encoding === "string" ? h("span.clipped", {}, code(payload)) : muted(t("message.binary")),
    },
    dead && {
      label: t("message.reason"),
      cell: ({ deaths: [death] }) =>
        death
          ? stacked(
              badge(term("reason", death.reason), "bad"),
              h("span.clipped", {}, t("message.died-in", { name: death.name }), death.cause && ` · ${death.cause}`),
            )
          : muted(NONE),
    },
    kind === "held" && {
      label: t("message.destination"),
      cell: ({ destination, exchange, producer_group }) => stacked(destination?.name ?? exchange, producer_group),
    },
    kind === "held" && {
      label: t(items[0]?.state === "half" ? "message.check" : "message.due"),
      kind: "tight",
      cell: ({ due }) => moment(due),
    },
    kind === "queues" && {
      label: t("common.state"),
      cell: ({ state, holder }) => state && stacked(stateBadge(state), holder?.consumer ?? holder?.connection),
    },
    kind === "topics" &&
      !dead && {
        label: t("message.position"),
        kind: "number",
        cell: ({ partition, offset }) => `${partition} : ${offset}`,
      },
    { label: t("common.size"), kind: "number", cell: ({ payload_bytes }) => bytes(payload_bytes) },
    { label: t("message.arrived"), kind: "tight", cell: ({ arrived }) => dateTime(arrived) },
  ];
}
