import { get, send } from "../lib/api.js";
import { t, term } from "../lib/i18n.js";
import { may, scoped } from "../lib/session.js";
import { button, code, iconButton } from "../ui/controls.js";
import { ask, confirmDeletion } from "../ui/dialog.js";
import { fieldRow, numberField, parseTable, printTable, selectField, tableField, textField } from "../ui/fields.js";
import { card, currentTab, empty, heading, pairs, tabs } from "../ui/layout.js";
import { vhostColumn, vhostField } from "../ui/objects.js";
import { actionsColumn, table } from "../ui/table.js";

/**
 * @import { Policy } from "../lib/shapes.js"
 * @typedef {"policies" | "operator-policies"} Kind
 */

const TARGETS = ["all", "queues", "exchanges", "classic_queues", "quorum_queues", "streams"];
const LIMITS = [
  "message-ttl",
  "expires",
  "max-length",
  "max-length-bytes",
  "overflow",
  "delivery-limit",
  "message-history",
];
const ROUTING = [
  "dead-letter-exchange",
  "dead-letter-routing-key",
  "alternate-exchange",
  "consumer-timeout",
  "max-age",
];

/** @type {import("../lib/live.js").Page} */
export async function policiesPage(route) {
  const kind = currentTab(route, ["policies", "operator-policies"]);
  /** @type {Policy[]} */
  const policies = await get(scoped(kind));
  const editable = may(kind === "policies" ? "policymaker" : "administrator");
  return () => [
    heading(t("nav.policies"), {
      about: t("policies.about"),
      actions: editable && button(t("policies.add"), () => edit(kind), { icon: "plus", look: "primary" }),
    }),
    tabs(kind, [
      ["policies", t("nav.policies")],
      ["operator-policies", t("policies.operator")],
    ]),
    card(
      {},
      table(policies, {
        columns: [
          { label: t("common.name"), kind: "name", cell: ({ name }) => name },
          vhostColumn(),
          { label: t("policies.pattern"), cell: ({ pattern }) => code(pattern) },
          { label: t("policies.target"), kind: "tight", cell: (policy) => term("target", policy["apply-to"]) },
          { label: t("policies.definition"), cell: ({ definition }) => pairs(definition) },
          { label: t("common.priority"), kind: "number", cell: ({ priority }) => priority },
          editable &&
            actionsColumn((policy) => [
              iconButton("edit", t("common.edit"), () => edit(kind, policy)),
              iconButton("trash", t("common.delete"), () => remove(kind, policy)),
            ]),
        ],
        empty: empty("policy", t("policies.empty"), t(`policies.empty.${kind}`)),
      }),
    ),
  ];
}

/**
 * @param {Kind} kind
 * @param {Policy} [policy]
 */
function edit(kind, policy) {
  const keys = kind === "policies" ? [...LIMITS, ...ROUTING] : LIMITS;
  ask({
    title: t(policy ? "policies.edit" : "policies.add"),
    submit: t("common.save"),
    fields: () => [
      !policy && vhostField(),
      textField("name", t("common.name"), { required: true, value: policy?.name, readonly: Boolean(policy) }),
      textField("pattern", t("policies.pattern"), {
        value: policy?.pattern,
        placeholder: "^orders\\.",
        hint: t("policies.pattern.hint"),
      }),
      fieldRow(
        selectField(
          "target",
          t("policies.target"),
          TARGETS.map((target) => [target, term("target", target)]),
          { value: policy?.["apply-to"] ?? "all" },
        ),
        numberField("priority", t("common.priority"), { min: undefined, value: policy?.priority ?? 0 }),
      ),
      tableField("definition", t("policies.definition"), {
        required: true,
        rows: 4,
        value: policy && printTable(policy.definition),
        placeholder: "max-length = 100000\nmessage-history = true",
        hint: t("policies.definition.hint", { keys: keys.join(", ") }),
      }),
    ],
    action: async ({ vhost, name, pattern, target, priority, definition }) => {
      const body = { pattern, "apply-to": target, priority: Number(priority), definition: parseTable(definition) };
      await send("PUT", [kind, policy?.vhost ?? vhost, name], body);
      return t("done.saved", { name });
    },
  });
}

/**
 * @param {Kind} kind
 * @param {Policy} policy
 */
function remove(kind, { vhost, name }) {
  confirmDeletion([kind, vhost, name], t("policies.delete", { name }), t("policies.delete.text"));
}
