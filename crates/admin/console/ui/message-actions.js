// Deleting, moving, redriving and releasing messages: one, some or all.

import { send } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { ask } from "./dialog.js";
import { InputError, nameField } from "./fields.js";
import { meter } from "./layout.js";

/**
 * @import { Query } from "../lib/router.js"
 * @import { ActionResult } from "../lib/shapes.js"
 * @typedef {keyof typeof ACTIONS} Action
 * @typedef {{numbers: string[]} | {filter: Query} | {all: true, count: number}} Choice
 */

/** What the console offers, and the API's verb for each. */
export const ACTIONS = /** @type {const} */ ({
  redrive: { verb: "redrive", picture: "back", danger: false },
  move: { verb: "move", picture: "move", danger: false },
  copy: { verb: "copy", picture: "copy", danger: false },
  delete: { verb: "delete", picture: "trash", danger: true },
  release: { verb: "release", picture: "send", danger: false },
  cancel: { verb: "delete", picture: "close", danger: true },
  commit: { verb: "release", picture: "check", danger: false },
  rollback: { verb: "delete", picture: "close", danger: true },
});

/** How many messages the broker looks at between two reports of progress. */
const SLICE = 5000;

/**
 * @param {Action} action
 * @param {string[]} place Its path in the API: a kind, a vhost and a name.
 * @param {Choice} choice
 */
export function actOnMessages(action, place, choice) {
  const { verb, danger } = ACTIONS[action];
  const chosen = "numbers" in choice ? choice : "filter" in choice ? choice.filter : { all: true };
  const what =
    "numbers" in choice
      ? t("bulk.some", { count: choice.numbers.length })
      : "filter" in choice
        ? t("bulk.matching")
        : t("bulk.all", { count: choice.count });
  ask({
    title: t(`bulk.${action}.title`, { what }),
    text: t(`bulk.${action}.text`),
    fields: () => (verb === "move" || verb === "copy") && nameField("queue", t("bulk.target"), ["queues", place[1]]),
    submit: t(`bulk.${action}`),
    danger,
    action: async ({ queue }, report) => {
      let [done, examined] = [0, 0];
      /** @type {Set<string>} */
      const problems = new Set();
      /** @type {ActionResult | undefined} */
      let result;
      do {
        const body = { ...chosen, queue, limit: SLICE, cursor: result?.next ?? undefined };
        result = /** @type {ActionResult} */ (await send("POST", [...place, "messages", "actions", verb], body));
        done += result.done;
        examined += result.examined;
        for (const { reason } of result.problems) problems.add(reason);
        if (result.stopped) problems.add(result.stopped);
      } while (
        result.next &&
        report([t("bulk.progress", { count: done }), meter(examined, examined + result.remaining)])
      );
      const outcome = t(`bulk.${action}.done`, { count: done });
      if (problems.size > 0) throw new InputError(t("bulk.partly", { outcome, reasons: [...problems].join("; ") }));
      return outcome;
    },
  });
}
