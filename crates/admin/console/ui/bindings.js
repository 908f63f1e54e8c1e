// The bindings of a queue or exchange: their drawing, their table, and adding and removing them.

import { send } from "../lib/api.js";
import { NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { button, code, iconButton, link, muted } from "./controls.js";
import { ask, confirmDeletion } from "./dialog.js";
import { drawing } from "./drawing.js";
import { moreFields, nameField, parseTable, selectField, tableField, textField } from "./fields.js";
import { bindingArrow, box } from "./flows.js";
import { card, empty, pairs } from "./layout.js";
import { objectLink } from "./objects.js";
import { actionsColumn, steps, table } from "./table.js";

/**
 * @import { Binding } from "../lib/shapes.js"
 * @import { Arrow } from "./drawing.js"
 * @typedef {{kind: "queue" | "exchange", vhost: string, name: string}} End
 */

const DRAWN = 12;
const LISTED = 200;

/**
 * @param {End} own
 * @param {Binding[]} bindings Those of the default exchange are left out, since every queue has one.
 * @param {Arrow[]} others Ways that are not bindings.
 */
export function bindingsCard(own, bindings, others) {
  const explicit = bindings.filter(({ source }) => source);
  const arrows = [...others, ...explicit.map(bindingArrow)].slice(0, DRAWN);
  const add = button(t("binding.add"), () => bind(own), { icon: "plus" });
  return card(
    { title: t("binding.title"), actions: add },
    arrows.length > 0 && drawing(arrows, box(own.kind, own.vhost, own.name).id),
    table(explicit.slice(0, LISTED), {
      key: pathOf,
      columns: [
        {
          label: t("binding.from"),
          kind: "name",
          cell: ({ vhost, source }) => link(objectLink("exchange", vhost, source), source),
        },
        { label: t("binding.key"), cell: ({ routing_key }) => (routing_key ? code(routing_key) : muted(NONE)) },
        {
          label: t("binding.to"),
          kind: "name",
          cell: ({ vhost, destination, destination_type }) =>
            link(objectLink(destination_type, vhost, destination), destination),
        },
        { label: t("common.arguments"), cell: (binding) => pairs(binding.arguments) },
        actionsColumn((binding) =>
          iconButton("trash", t("binding.remove"), () =>
            confirmDeletion(
              pathOf(binding),
              t("binding.remove"),
              t("binding.remove.text", { from: binding.source, to: binding.destination }),
            ),
          ),
        ),
      ],
      empty: arrows.length === 0 && empty("topology", t("binding.empty"), t(`binding.empty.${own.kind}`)),
    }),
    explicit.length > LISTED &&
      steps(t("list.range", { first: 1, last: LISTED, total: explicit.length }), false, false),
  );
}

/** @param {Binding} binding */
function pathOf({ vhost, source, destination, destination_type, properties_key }) {
  return ["bindings", vhost, "e", source, destination_type[0], destination, properties_key];
}

/** @param {End} own */
function bind({ kind, vhost, name }) {
  ask({
    title: t("binding.add"),
    submit: t("binding.submit"),
    fields: ({ target = "queue" }) => [
      kind === "queue"
        ? nameField("other", t("binding.from"), ["exchanges", vhost])
        : [
            selectField(
              "target",
              t("common.type"),
              ["queue", "exchange"].map((choice) => [choice, term("kind", choice)]),
            ),
            nameField("other", t("binding.to"), [`${target}s`, vhost]),
          ],
      textField("routing_key", t("binding.key"), { hint: t("binding.key.hint") }),
      moreFields(tableField("arguments", t("common.arguments"))),
    ],
    action: async (values) => {
      const ends = kind === "queue" ? [values.other, "q", name] : [name, values.target[0], values.other];
      await send("POST", ["bindings", vhost, "e", ...ends], {
        routing_key: values.routing_key,
        arguments: parseTable(values.arguments),
      });
      return t("binding.done");
    },
  });
}
