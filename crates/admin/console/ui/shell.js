// What surrounds every page, and what stands in for one that is loading or has failed.

import { element, h, valueOf } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { live, redraw, refresh, togglePolling } from "../lib/live.js";
import { currentRoute, go, here, to } from "../lib/router.js";
import { chooseVhost, logOut, may, session } from "../lib/session.js";
import { SITEMAP } from "../pages/sitemap.js";
import { button, iconButton } from "./controls.js";
import { optionsOf, valuesOf } from "./fields.js";
import { icon } from "./icons.js";
import { card, empty, heading, notice } from "./layout.js";
import { switches } from "./switches.js";

/** On a narrow window the navigation is folded away. */
let menuOpen = false;

export function shell() {
  const skip = () => element("main").focus();
  return h(
    "div.shell",
    {},
    h(
      "aside.side",
      { "data-open": menuOpen },
      h("button.button.skip", { onclick: skip }, t("shell.skip")),
      navigation(),
    ),
    h("div", {}, topBar(), h("main", { id: "main", tabindex: -1 }, h("div.page", { key: live.path }, content()))),
  );
}

export function brand() {
  return h("div.brand", {}, h("img", { src: "console/icon.svg", alt: "" }), "JunctionMQ");
}

function navigation() {
  const current = currentRoute().parts[0] || "overview";
  const sections = SITEMAP.map(({ title, entries }) => [
    title && h("p", {}, t(title)),
    entries
      .filter(({ tag }) => !tag || may(tag))
      .map(({ name, picture }) =>
        h(
          "a",
          {
            key: name,
            href: to([name]),
            "aria-current": name === current ? "page" : undefined,
            onclick: () => showMenu(false),
          },
          icon(picture),
          t(`nav.${name}`),
        ),
      ),
  ]);
  return h("nav", { "aria-label": t("shell.menu") }, brand(), sections);
}

/** @param {boolean} open */
function showMenu(open) {
  menuOpen = open;
  redraw();
}

function topBar() {
  const menu = { "aria-label": t("shell.menu"), "aria-expanded": menuOpen, onclick: () => showMenu(!menuOpen) };
  return h(
    "header.top",
    {},
    h("button.icon-button.menu", menu, icon("menu")),
    quickFind(),
    session.vhosts.length > 1 && vhostChoice(),
    iconButton(live.paused ? "play" : "pause", t(live.paused ? "shell.resume" : "shell.pause"), togglePolling),
    switches(),
    h(
      "div.account",
      {},
      h("span", {}, session.user?.name),
      iconButton("leave", t("shell.logout"), () => logOut().then(refresh)),
    ),
  );
}

function quickFind() {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(to(["find"], { q: valuesOf(event).q.trim() }));
    /** @type {HTMLFormElement} */ (event.target).reset();
  };
  const label = t("shell.find");
  const input = h("input", {
    id: "quick-find",
    name: "q",
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
  });
  return h("form.search", { role: "search", onsubmit }, icon("search"), input, h("kbd", { "aria-hidden": true }, "/"));
}

function vhostChoice() {
  const onchange = (/** @type {Event} */ event) => {
    chooseVhost(valueOf(event));
    // A page about one object belongs to that object's vhost, so its list takes over.
    const { parts } = currentRoute();
    history.replaceState(null, "", parts.length > 1 ? to([parts[0]]) : here({ page: null }));
    refresh();
  };
  const choices = optionsOf([["", t("shell.vhosts")], ...session.vhosts]);
  return h("select", { "aria-label": t("common.vhost"), value: session.vhost, onchange }, choices);
}

function content() {
  const { view, error } = live;
  const retry = button(t("common.retry"), refresh, { icon: "refresh" });
  if (error && !error.unreachable) {
    const title = t(error.status === 404 ? "error.missing" : error.status === 401 ? "error.refused" : "error.failed");
    const back = h("a.button", { href: to([error.status === 404 ? currentRoute().parts[0] : ""]) }, t("common.back"));
    return [heading(title), card({}, empty("warning", error.message, null, h("div.actions", {}, back, retry)))];
  }
  return [
    error && notice("bad", [h("strong", {}, t("error.unreachable")), " ", t("error.unreachable.advice")], retry),
    live.paused && notice("info", t("shell.paused")),
    view ? view() : !error && h("div.loading", { role: "progressbar", "aria-label": t("common.loading") }),
  ];
}
