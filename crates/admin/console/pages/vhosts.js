import { create } from "../lib/api.js";
import { NONE } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { amount, button, iconButton, muted } from "../ui/controls.js";
import { ask, confirmDeletion } from "../ui/dialog.js";
import { textField } from "../ui/fields.js";
import { heading } from "../ui/layout.js";
import { rateColumn } from "../ui/objects.js";
import { actionsColumn, list, loadList } from "../ui/table.js";

/** @import { Paged, Vhost } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function vhostsPage(route) {
  /** @type {Paged<Vhost>} */
  const vhosts = await loadList(["vhosts"], route);
  const remove = (/** @type {Vhost} */ { name, messages }) =>
    confirmDeletion(["vhosts", name], t("vhosts.delete", { name }), t("vhosts.delete.text", { count: messages }));
  return () => [
    heading(t("nav.vhosts"), {
      about: t("vhosts.about"),
      actions: button(t("vhosts.add"), addVhost, { icon: "plus", look: "primary" }),
    }),
    list(vhosts, {
      columns: [
        { label: t("common.name"), kind: "name", sort: "name", cell: ({ name }) => name },
        { label: t("vhosts.description"), cell: ({ description }) => description || muted(NONE) },
        { label: t("common.messages"), kind: "number", sort: "messages", cell: ({ messages }) => amount(messages) },
        rateColumn(t("rate.in"), "publish_details"),
        rateColumn(t("rate.out"), "deliver_get_details"),
        actionsColumn((vhost) => !vhost.configured && iconButton("trash", t("common.delete"), () => remove(vhost))),
      ],
      empty: null,
    }),
  ];
}

function addVhost() {
  ask({
    title: t("vhosts.add"),
    submit: t("common.create"),
    fields: () => [
      textField("name", t("common.name"), { required: true }),
      textField("description", t("vhosts.description")),
    ],
    action: async ({ name, description }) => {
      await create(["vhosts", name], { description });
      return t("done.created", { name });
    },
  });
}
