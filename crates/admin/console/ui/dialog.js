// Modal dialogs, and the actions that change the broker. The browser traps focus in a dialog and returns it afterwards.

import { ApiError, send } from "../lib/api.js";
import { element, h, render } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { go } from "../lib/router.js";
import { button, iconButton } from "./controls.js";
import { InputError, valuesOf } from "./fields.js";
import { notice } from "./layout.js";
import { toast } from "./toast.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Values } from "./fields.js"
 * @typedef {(progress: Child) => boolean} Report Shows how far long work is, and says whether the user still wants it.
 */

/**
 * @param {string} title
 * @param {(dialog: {close: () => void, draw: () => void, isOpen: () => boolean}) => Child} content
 * @param {"form" | "drawer"} [look]
 */
export function openDialog(title, content, look = "form") {
  const dialog = document.createElement("dialog");
  dialog.className = look;
  dialog.ariaLabel = title;
  const close = () => dialog.close();
  const draw = () =>
    render(dialog, [
      h("header", {}, h("h2", {}, title), iconButton("close", t("common.close"), close)),
      content({ close, draw, isOpen: () => dialog.open }),
    ]);
  dialog.addEventListener("close", () => dialog.remove());
  draw();
  document.body.append(dialog);
  dialog.showModal();
  /** @type {HTMLElement | null} */ (dialog.querySelector("form :is(input, select, textarea, button)"))?.focus();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Asks, then acts. A failure is shown in the dialog, which keeps what was typed.
 * @param {object} form
 * @param {string} form.title
 * @param {Child} [form.text] What will happen, and above all what will be lost.
 * @param {(values: Values) => Child} [form.fields] Is drawn again as the values change.
 * @param {string} form.submit
 * @param {boolean} [form.danger]
 * @param {(values: Values, report: Report) => Promise<string | (() => void)>} form.action Returns what to say once
 *   it is done, or the next step.
 */
export function ask({ title, text, fields, submit, danger, action }) {
  /** @type {Values} */
  let values = {};
  /** @type {Child} */
  let note = null;
  let busy = false;
  openDialog(title, ({ close, draw, isOpen }) => {
    /** @type {Report} */
    const report = (progress) => {
      note = h("div.body", { role: "status" }, progress);
      draw();
      return isOpen();
    };
    const onchange = (/** @type {Event} */ event) => {
      values = valuesOf(event);
      draw();
    };
    const onsubmit = async (/** @type {Event} */ event) => {
      event.preventDefault();
      if (busy) return;
      [busy, note] = [true, null];
      onchange(event);
      try {
        const outcome = await action(values, report);
        close();
        if (typeof outcome === "string") await announce(outcome);
        else outcome();
      } catch (error) {
        [busy, note] = [false, notice("bad", explain(error))];
        if (isOpen()) draw();
        else toast(explain(error), "bad");
        // Part of the work may have been done.
        refresh();
      }
    };
    const confirm = { type: "submit", "data-look": danger ? "danger" : "primary", "aria-busy": busy };
    return h(
      "form",
      { onsubmit, onchange },
      h("div.body", {}, text && h("p", {}, text), fields?.(values)),
      note,
      h("footer", {}, button(t("common.cancel"), close), h("button.button", confirm, submit)),
    );
  });
}

/**
 * Deletes an object once the user agrees.
 * @param {string[]} path Ends in its name.
 * @param {string} title
 * @param {Child} text
 * @param {string} [leaveFor] Where to go from the object's own page.
 */
export function confirmDeletion(path, title, text, leaveFor) {
  const action = async () => {
    await send("DELETE", path);
    if (leaveFor) go(leaveFor);
    return t("done.deleted");
  };
  ask({ title, text, submit: t("common.delete"), danger: true, action });
}

/**
 * Acts without asking, for what is easily undone.
 * @param {() => Promise<string | void>} action
 */
export async function act(action) {
  try {
    const outcome = await action();
    if (outcome) await announce(outcome);
  } catch (error) {
    toast(explain(error), "bad");
  }
}

/** @param {string} outcome */
async function announce(outcome) {
  await refresh();
  toast(outcome);
  // The button that began this may have gone with its row.
  if (document.activeElement === document.body) element("main")?.focus({ preventScroll: true });
}

/** @param {unknown} error */
function explain(error) {
  if (error instanceof ApiError || error instanceof InputError) return error.message;
  throw error;
}
