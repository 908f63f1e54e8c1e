// Finds messages by id or key, and tells what became of each in every queue and group.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, clock, dateTime, duration, relative } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { go, to } from "../lib/router.js";
import { scoped, session } from "../lib/session.js";
import { badge, button, cluster, code, protocol } from "../ui/controls.js";
import { valuesOf } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { card, empty, heading, notice, padded } from "../ui/layout.js";
import { showMessage, stateBadge, stateTone } from "../ui/message.js";
import { actOnMessages } from "../ui/message-actions.js";
import { placeLink, vhostBadge } from "../ui/objects.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Actor, Findings, FoundMessage, Place } from "../lib/shapes.js"
 * @import { Icon } from "../ui/icons.js"
 */

/** @type {Record<string, Icon | undefined>} */
const EVENT_ICONS = {
  waiting: "down",
  stored: "down",
  held: "clock",
  in_flight: "send",
  consumed: "check",
  released: "check",
  retried: "refresh",
  redriven: "back",
  moved: "move",
  skipped: "move",
  expired: "clock",
};

/** @type {Record<string, Icon | undefined>} */
const PLACE_ICONS = { queue: "queue", stream: "queue", topic: "topic", group: "group" };

/** @type {import("../lib/live.js").Page} */
export async function findPage({ query: { q } }) {
  /** @type {Findings | undefined} */
  const found = q ? await get(scoped("find"), { q }) : undefined;
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const wanted = valuesOf(event).q.trim();
    if (wanted === q) refresh();
    else go(to(["find"], { q: wanted }));
  };
  return () => {
    const label = t("find.label");
    const input = h("input", {
      name: "q",
      value: q,
      placeholder: label,
      "aria-label": label,
      spellcheck: "false",
      "data-start": true,
    });
    const submit = h("button.button", { "data-look": "primary" }, t("find.submit"));
    return [
      heading(t("nav.find"), { about: t("find.about") }),
      h("form.finder", { onsubmit }, h("div.search", {}, icon("search"), input), submit),
      !found && card({}, empty("search", t("find.start"), t("find.start.advice"))),
      found?.items.length === 0 && card({}, nothingFound(found)),
      found?.truncated && notice("info", t("find.truncated")),
      found?.items.map(story),
    ];
  };
}

/** @param {Findings} findings */
function nothingFound({ history_age, history_enabled }) {
  const advice = [
    t("find.none.advice", { age: duration(history_age) }),
    " ",
    history_enabled ? t("find.none.rate") : t("find.none.policy"),
  ];
  const elsewhere = session.vhost && [" ", t("find.none.vhost", { name: session.vhost })];
  return empty("search", t("find.none"), [advice, elsewhere]);
}

/** @param {FoundMessage} found */
function story(found) {
  const { vhost, number, id, keys, exchange, routing_key, published_at, message } = found;
  const sent = exchange ? t("find.sent-to", { name: exchange }) : t("find.sent");
  return card(
    {
      key: number,
      title: code(id ?? `#${number}`),
      actions: message && button(t("find.show"), () => showMessage(message), { icon: "message" }),
    },
    padded(
      h(
        "div.summary",
        {},
        protocol(found.protocol),
        h("span", {}, sent, routing_key && [" ", h("code.pair", {}, routing_key)]),
        h("span", {}, dateTime(published_at)),
        h("span", {}, bytes(found.size)),
        vhostBadge(vhost),
        keys.length > 0 &&
          cluster(
            t("message.keys"),
            keys.map((key) => badge(key)),
          ),
      ),
      journeys(found, null),
    ),
  );
}

/**
 * The stays that came of one, side by side.
 * @param {FoundMessage} found
 * @param {number | null} from
 * @returns {Child}
 */
function journeys(found, from) {
  return h(
    "div.journeys",
    {},
    successors(found, from).map((index) => h("div.journey", {}, onwards(found, index))),
  );
}

/**
 * A stay and all that followed it: beneath it while the way is single, and side by side where it forks.
 * @param {FoundMessage} found
 * @param {number} index
 * @returns {Child}
 */
function onwards(found, index) {
  const next = successors(found, index);
  return [
    stay(found, found.places[index]),
    next.length > 1 ? journeys(found, index) : next.map((only) => onwards(found, only)),
  ];
}

/**
 * @param {FoundMessage} found
 * @param {number | null} from
 */
function successors({ places }, from) {
  return places.flatMap((place, index) => (place.from === from ? index : []));
}

/**
 * @param {FoundMessage} found
 * @param {Place} place
 */
function stay(found, place) {
  const { kind, name, state, number, due_at, partition, offset } = place;
  const dead =
    place.from !== null && found.places[place.from].state === "dead_lettered" && ["waiting", "stored"].includes(state);
  const path = [kind === "topic" ? "topics" : "queues", found.vhost, name];
  const notes = [
    term("kind", kind),
    kind === "topic" && offset !== null && t("find.position", { partition: partition ?? 0, offset }),
    due_at && t("find.due", { when: relative(due_at) }),
  ];
  return h(
    "section.stay",
    { "data-kind": kind },
    h(
      "header",
      {},
      h("span.emblem", {}, icon(PLACE_ICONS[kind] ?? "clock")),
      h(
        "div",
        {},
        h("h3", {}, placeLink(kind, found.vhost, name)),
        h("span.detail", {}, notes.filter(Boolean).join(" · ")),
      ),
      dead && button(t("bulk.redrive"), () => actOnMessages("redrive", path, { numbers: [number] }), { icon: "back" }),
      stateBadge(state),
    ),
    h(
      "ol.timeline",
      {},
      eventsOf(place).map((event) => timelineEntry(event, place, found.published_at)),
    ),
  );
}

/**
 * The recorded events, ending with the present state, which may have no record yet.
 * @param {Place} place
 */
function eventsOf({ events, state, since, client, entered_at }) {
  if (events.at(-1)?.event === state || (state === "waiting" && events.length > 0)) return events;
  const arrival = ["waiting", "stored", "held"].includes(state) ? entered_at : null;
  return [...events, { event: state, time: since ?? arrival, client }];
}

/**
 * @param {{event: string, time: number | null, client: Actor | null}} entry
 * @param {Place} place
 * @param {number} published
 */
function timelineEntry({ event, time, client }, { state, reason, cause }, published) {
  const who = client && [client.user, client.address, client.protocol].filter(Boolean).join(" · ");
  const why = event === state && [reason && term("reason", reason), cause].filter(Boolean).join(" · ");
  return h(
    "li",
    { "data-tone": stateTone(event) },
    h("span.emblem", {}, icon(EVENT_ICONS[event] ?? "close")),
    h(
      "div",
      {},
      term("event", event),
      [why, who].map((line) => line && h("div.detail", {}, line)),
    ),
    time !== null &&
      h(
        "time.detail",
        { title: dateTime(time) },
        clock(time, { fractionalSecondDigits: 3 }),
        time > published && h("div", {}, `+${duration(time - published)}`),
      ),
  );
}
