import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { redraw, refresh } from "../lib/live.js";
import { logIn } from "../lib/session.js";
import { textField, valuesOf } from "../ui/fields.js";
import { notice } from "../ui/layout.js";
import { brand } from "../ui/shell.js";
import { switches } from "../ui/switches.js";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

let failure = "";
let busy = false;

export function loginView() {
  const form = h(
    "form.card",
    { onsubmit },
    h("h1", {}, t("login.title")),
    textField("user", t("login.user"), { required: true, autocomplete: "username", "data-start": true }),
    textField("password", t("common.password"), { type: "password", autocomplete: "current-password" }),
    failure && notice("bad", failure),
    h("button.button", { "data-look": "primary", "aria-busy": busy }, t("login.submit")),
    h("p.detail", {}, t(LOOPBACK.includes(location.hostname) ? "login.local" : "login.remote")),
  );
  return h("main.login", {}, brand(), form, h("div.actions", {}, switches()));
}

/** @param {Event} event */
async function onsubmit(event) {
  event.preventDefault();
  const { user, password } = valuesOf(event);
  [busy, failure] = [true, ""];
  redraw();
  try {
    await logIn(user, password);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    failure = error.kind === "not_authenticated" ? t("login.refused") : error.message;
  }
  busy = false;
  await refresh();
}
