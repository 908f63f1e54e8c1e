// Messages that wait for something other than a consumer: delayed ones, half messages and prepared XA branches.

import { get, send } from "../lib/api.js";
import { NONE } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { oneVhost } from "../lib/session.js";
import { loadBrowser } from "../ui/browser.js";
import { badge, button, cluster, code, muted } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { currentTab, empty, heading, tabs } from "../ui/layout.js";
import { vhostSwitch } from "../ui/objects.js";
import { actionsColumn, list, loadList } from "../ui/table.js";

/**
 * @import { Route } from "../lib/router.js"
 * @import { HeldCounts, Paged, XaBranch } from "../lib/shapes.js"
 */

/** @type {import("../lib/live.js").Page} */
export async function heldPage(route) {
  const vhost = oneVhost(route);
  const tab = currentTab(route, ["delayed", "half", "xa"]);
  /** @type {[HeldCounts, import("../lib/live.js").View]} */
  const [counts, content] = await Promise.all([
    get(["held", vhost]),
    tab === "xa"
      ? loadBranches(vhost, route)
      : loadBrowser(["held", vhost, tab], route, {
          actions: tab === "delayed" ? ["release", "cancel"] : ["commit", "rollback"],
          empty: () => empty("clock", t(`held.${tab}.empty`), t(`held.${tab}.advice`)),
        }),
  ]);
  return () => [
    heading(t("nav.held"), { about: t("held.about"), actions: vhostSwitch(vhost) }),
    tabs(tab, [
      ["delayed", t("held.delayed"), counts.delayed],
      ["half", t("held.half"), counts.half],
      ["xa", t("held.xa"), counts.xa_branches],
    ]),
    content(),
  ];
}

/**
 * @param {string} vhost
 * @param {Route} route
 */
async function loadBranches(vhost, route) {
  /** @type {Paged<XaBranch>} */
  const branches = await loadList(["xa-branches", vhost], route);
  return () =>
    list(branches, {
      columns: [
        { label: "XID", kind: "name", cell: ({ name }) => code(name) },
        { label: t("held.xa.sends"), cell: ({ sends }) => tally(sends) },
        { label: t("held.xa.acknowledges"), cell: ({ acknowledges }) => tally(acknowledges) },
        actionsColumn((branch) => [
          button(t("bulk.commit"), () => decide(branch, "commit")),
          button(t("bulk.rollback"), () => decide(branch, "rollback")),
        ]),
      ],
      empty: empty("clock", t("held.xa.empty"), t("held.xa.advice")),
    });
}

/** @param {XaBranch["sends"]} counts */
function tally(counts) {
  const badges = counts.map(({ name, messages }) => badge(`${name || t("held.delayed")} × ${messages}`));
  return counts.length > 0 ? cluster(badges) : muted(NONE);
}

/**
 * @param {XaBranch} branch
 * @param {"commit" | "rollback"} decision
 */
function decide({ vhost, name, sends, acknowledges }, decision) {
  const total = (/** @type {XaBranch["sends"]} */ counts) => counts.reduce((sum, { messages }) => sum + messages, 0);
  ask({
    title: t(`held.xa.${decision}`),
    text: [
      t(`held.xa.${decision}.text`, { sent: total(sends), taken: total(acknowledges) }),
      " ",
      t("held.xa.warning"),
    ],
    submit: t(`bulk.${decision}`),
    danger: true,
    action: async () => {
      await send("POST", ["xa-branches", vhost, name, decision]);
      return t(`held.xa.${decision}.done`);
    },
  });
}
