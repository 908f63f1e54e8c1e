// Buttons, links and labels.

import { h } from "../lib/dom.js";
import { count, dateTime, NONE, relative } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

/**
 * @import { Child, Children, Props } from "../lib/dom.js"
 * @import { Icon } from "./icons.js"
 * @typedef {"plain" | "good" | "info" | "warn" | "bad"} Tone
 * @typedef {{icon?: Icon, look?: "primary" | "danger" | "quiet"} & Props} ButtonOptions
 */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {ButtonOptions} [options]
 */
export function button(label, onclick, { icon: name, look, ...props } = {}) {
  return h("button.button", { type: "button", "data-look": look, onclick, ...props }, name && icon(name), label);
}

/**
 * @param {Icon} name
 * @param {string} label Read out, and shown on hover.
 * @param {() => unknown} onclick
 * @param {Props} [props]
 */
export function iconButton(name, label, onclick, props) {
  return h("button.icon-button", { type: "button", title: label, "aria-label": label, onclick, ...props }, icon(name));
}

/**
 * @param {string} href
 * @param {Child} label
 */
export function link(href, label) {
  return h("a", { href }, label);
}

/**
 * @param {Child} label
 * @param {Tone} [tone]
 */
export function badge(label, tone = "plain") {
  return h("span.badge", { "data-tone": tone }, label);
}

/**
 * @param {string} label
 * @param {Tone} tone
 */
export function status(label, tone) {
  return h("span.status", { "data-tone": tone }, label);
}

/** @param {string} name A protocol, as a connection, a listener or a message names it. */
export function protocol(name) {
  const family = /amqp|openwire|auto|stomp|rocketmq|grpc|http/.exec(name.toLowerCase())?.[0];
  return h("span.protocol", { "data-family": family }, term("protocol", name));
}

/** @param {Child} text */
export function code(text) {
  return h("code", {}, text);
}

/** @param {Child} text */
export function muted(text) {
  return h("span.muted", {}, text);
}

/**
 * A count that recedes when it is zero.
 * @param {number | null | undefined} value
 */
export function amount(value) {
  return value ? count(value) : muted(count(value));
}

/**
 * A name with a line of detail under it.
 * @param {Child} main
 * @param {Child} detail
 */
export function stacked(main, detail) {
  return [h("div", {}, main), detail && h("div.detail", {}, detail)];
}

/** @param {Children} items */
export function cluster(...items) {
  return h("span.cluster", {}, items);
}

/**
 * How long ago or ahead, with the exact time on hover.
 * @param {number | null | undefined} time
 */
export function moment(time) {
  return time ? h("time", { title: dateTime(time) }, relative(time)) : muted(NONE);
}

/**
 * Browsers offer the clipboard only over HTTPS and on loopback.
 * @param {string} text
 */
export function copyButton(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(t("common.copied")));
  return isSecureContext && iconButton("copy", t("common.copy"), copy);
}

/**
 * A choice of one among a few.
 * @template {string} T
 * @param {string} label
 * @param {[T, string][]} choices Values and their labels.
 * @param {T} current
 * @param {(value: T) => unknown} choose
 */
export function segmented(label, choices, current, choose) {
  return h(
    "div.segmented",
    { role: "group", "aria-label": label },
    choices.map(([value, text]) =>
      h("button", { type: "button", "aria-pressed": value === current, onclick: () => choose(value) }, text),
    ),
  );
}

/**
 * Hands the browser a file to save.
 * @param {string} name
 * @param {BlobPart} content
 */
export function saveFile(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
