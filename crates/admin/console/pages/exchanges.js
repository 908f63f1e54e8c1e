import { create } from "../lib/api.js";
import { t, term } from "../lib/i18n.js";
import { scoped } from "../lib/session.js";
import { badge, button, cluster } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { checkField, filled, moreFields, parseTable, selectField, tableField, textField } from "../ui/fields.js";
import { empty, heading } from "../ui/layout.js";
import { nameColumn, rateColumn, vhostColumn, vhostField } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/** @import { Exchange, Paged } from "../lib/shapes.js" */

const PLAIN_TYPES = ["direct", "topic", "fanout", "headers"];

/** @type {import("../lib/live.js").Page} */
export async function exchangesPage(route) {
  /** @type {Paged<Exchange>} */
  const exchanges = await loadList(scoped("exchanges"), route);
  return () => [
    heading(t("nav.exchanges"), {
      about: t("exchanges.about"),
      actions: button(t("exchanges.add"), addExchange, { icon: "plus", look: "primary" }),
    }),
    list(exchanges, {
      columns: [
        nameColumn("exchange"),
        vhostColumn(),
        { label: t("common.type"), sort: "type", cell: ({ type }) => type },
        { label: t("common.features"), cell: exchangeBadges },
        rateColumn(t("rate.in"), "publish_in_details"),
        rateColumn(t("rate.routed"), "publish_out_details"),
      ],
      empty: empty("exchange", t("exchanges.empty")),
    }),
  ];
}

/** @param {Exchange} exchange */
export function exchangeBadges({ durable, auto_delete, internal, policy }) {
  return cluster(
    badge(t(durable ? "feature.durable" : "feature.transient")),
    auto_delete && badge(t("feature.auto-delete")),
    internal && badge(t("feature.internal")),
    policy && badge(t("feature.policy", { name: policy }), "info"),
  );
}

function addExchange() {
  ask({
    title: t("exchanges.add"),
    submit: t("common.create"),
    fields: ({ type = "direct" }) => [
      vhostField(),
      textField("name", t("common.name"), { required: true }),
      selectField("type", t("common.type"), [...PLAIN_TYPES, "x-consistent-hash", "x-delayed-message"], {
        hint: term("exchange.hint", type),
      }),
      type === "x-delayed-message" && selectField("routing", t("exchanges.routing"), PLAIN_TYPES),
      checkField("durable", t("feature.durable"), { checked: true, hint: t("feature.durable.hint") }),
      moreFields(
        checkField("auto_delete", t("feature.auto-delete"), { hint: t("exchanges.auto-delete.hint") }),
        checkField("internal", t("feature.internal"), { hint: t("exchanges.internal.hint") }),
        textField("alternate", t("exchanges.alternate"), { hint: t("exchanges.alternate.hint") }),
        tableField("arguments", t("common.arguments")),
      ),
    ],
    action: async (values) => {
      const { vhost, name, type } = values;
      const chosen = filled({ "alternate-exchange": values.alternate, "x-delayed-type": values.routing });
      await create(["exchanges", vhost, name], {
        type,
        durable: "durable" in values,
        auto_delete: "auto_delete" in values,
        internal: "internal" in values,
        arguments: { ...chosen, ...parseTable(values.arguments) },
      });
      return t("done.created", { name });
    },
  });
}
