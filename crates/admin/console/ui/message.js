// One message in full, in a drawer.

import { download } from "../lib/api.js";
import { bodyBytes, hexDump, indentJson } from "../lib/body.js";
import { h } from "../lib/dom.js";
import { bytes, dateTime, plain } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import {
  badge,
  cluster,
  code,
  copyButton,
  iconButton,
  muted,
  protocol,
  saveFile,
  segmented,
  stacked,
} from "./controls.js";
import { act, openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { facts, notice } from "./layout.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Death, Message } from "../lib/shapes.js"
 * @import { Tone } from "./controls.js"
 */

/** @type {Record<string, Tone | undefined>} */
const STATE_TONES = {
  waiting: "info",
  in_flight: "info",
  consumed: "good",
  redriven: "good",
  released: "good",
  held: "warn",
  delayed: "warn",
  half: "warn",
  retried: "warn",
  dead_lettered: "bad",
  rejected: "bad",
  expired: "bad",
  dropped: "bad",
  lost: "bad",
};

/** @param {string} state */
export function stateTone(state) {
  return STATE_TONES[state] ?? "plain";
}

/** @param {string} state */
export function stateBadge(state) {
  return badge(term("state", state), stateTone(state));
}

/**
 * @param {Message} message
 * @param {{path?: string[], actions?: (close: () => void) => Child}} [place] `path` is the message's in the API.
 */
export function showMessage(message, { path, actions } = {}) {
  const raw = bodyBytes(message);
  const text = new TextDecoder().decode(raw);
  const json = indentJson(text);
  let format = json ? "json" : message.payload_encoding === "string" ? "text" : "hex";
  const save = () =>
    act(async () => saveFile(`message-${message.number}`, path ? await download([...path, "body"]) : raw));
  const handle = message.id ?? message.keys[0];

  openDialog(
    t("message.title"),
    ({ close, draw }) => {
      const shown = format === "hex" ? hexDump(raw) : format === "json" ? (json ?? text) : text;
      /** @type {[string, string][]} */
      const formats = [
        ["text", t("message.text")],
        ["json", "JSON"],
        ["hex", t("message.hex")],
      ];
      const choice = segmented(t("message.format"), formats, format, (chosen) => {
        format = chosen;
        draw();
      });
      const downloadable = path || !message.truncated;
      return [
        h(
          "div.body",
          { tabindex: 0 },
          message.unreadable && notice("warn", message.unreadable),
          h(
            "div.spread",
            {},
            h("h3", {}, t("message.body"), " ", muted(bytes(message.payload_bytes))),
            cluster(choice, downloadable && iconButton("download", t("message.download"), save)),
          ),
          format === "json" && !json && notice("info", t("message.not-json")),
          h("pre", { "data-format": format, tabindex: 0 }, shown || muted(t("message.no-body"))),
          message.truncated && notice("info", t("message.truncated", { size: bytes(raw.length) })),
          section(t("message.deaths"), message.deaths.map(describeDeath)),
          section(t("common.details"), details(message)),
          section(
            t("message.properties"),
            Object.entries(message.properties).map(([name, value]) => [name, code(plain(value))]),
          ),
        ),
        path &&
          h(
            "footer",
            {},
            handle && h("a.button", { href: to(["find"], { q: handle }) }, icon("search"), t("message.history")),
            actions?.(close),
          ),
      ];
    },
    "drawer",
  );
}

/**
 * @param {string} title
 * @param {[string, Child][]} entries
 */
function section(title, entries) {
  return entries.length > 0 && h("section", {}, h("h3", {}, title), facts(entries));
}

/**
 * @param {Death} death
 * @returns {[string, Child]}
 */
function describeDeath({ name, reason, cause, count, time }) {
  const when = `${dateTime(time)} · ${t("message.times", { count })}`;
  return [name, stacked(cluster(badge(term("reason", reason), "bad"), cause), when)];
}

/**
 * @param {Message} message
 * @returns {[string, Child][]}
 */
function details(message) {
  const { id, keys, state, holder, schedule } = message;
  /** @type {[string, Child][]} */
  const headers = Object.entries(message.headers).map(([name, value]) => {
    const time = name === "timestamp" || name === "expires";
    const flag = typeof value === "boolean" && t(value ? "common.yes" : "common.no");
    return [term("header", name), flag || (time ? dateTime(Number(value)) : String(value))];
  });
  return [
    [t("message.id"), id && cluster(code(id), copyButton(id))],
    [t("message.keys"), keys.length > 0 && cluster(keys.map((key) => badge(key)))],
    [t("message.tag"), message.tag],
    [t("common.state"), state && cluster(stateBadge(state), holder && `${holder.user} · ${holder.connection}`)],
    [t("common.protocol"), protocol(message.protocol)],
    [t("message.sent-to"), message.exchange],
    [t("message.arrived"), dateTime(message.arrived)],
    [t("message.due"), message.due ? dateTime(message.due) : null],
    [t("message.schedule"), schedule?.cron && code(schedule.cron)],
    [t("message.producer-group"), message.producer_group],
    [t("topic.partition"), message.partition?.toString()],
    [t("topic.offset"), message.offset?.toString()],
    [t("message.returns"), message.returns ? String(message.returns) : null],
    ...headers,
  ];
}
