import { create } from "../lib/api.js";
import { t, term } from "../lib/i18n.js";
import { scoped } from "../lib/session.js";
import { amount, badge, button, cluster, status } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import {
  checkField,
  fieldRow,
  filled,
  moreFields,
  numberField,
  parseTable,
  scaled,
  selectField,
  tableField,
  textField,
} from "../ui/fields.js";
import { empty, heading } from "../ui/layout.js";
import { nameColumn, rateColumn, vhostColumn, vhostField } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/**
 * @import { Paged, Queue } from "../lib/shapes.js"
 */

/** @type {import("../lib/live.js").Page} */
export async function queuesPage(route) {
  /** @type {Paged<Queue>} */
  const queues = await loadList(scoped("queues"), route);
  return () => [
    heading(t("nav.queues"), {
      about: t("queues.about"),
      actions: button(t("queues.add"), addQueue, { icon: "plus", look: "primary" }),
    }),
    list(queues, {
      columns: [
        nameColumn("queue"),
        vhostColumn(),
        { label: t("common.state"), kind: "tight", cell: queueState },
        { label: t("common.features"), cell: queueBadges },
        {
          label: t("queue.ready"),
          kind: "number",
          sort: "messages_ready",
          cell: (queue) => amount(queue.messages_ready),
        },
        {
          label: t("queue.unacknowledged"),
          kind: "number",
          sort: "messages_unacknowledged",
          cell: (queue) => amount(queue.messages_unacknowledged),
        },
        { label: t("common.consumers"), kind: "number", sort: "consumers", cell: ({ consumers }) => amount(consumers) },
        rateColumn(t("rate.in"), "publish_details"),
        rateColumn(t("rate.out"), "deliver_get_details"),
      ],
      empty: empty("queue", t("queues.empty"), t("queues.empty.advice")),
    }),
  ];
}

/** @param {Queue} queue */
export function queueState({ paused, consumers, messages_ready, type }) {
  if (paused) return status(t("status.paused"), "warn");
  if (consumers > 0) return status(t("status.consuming"), "good");
  return messages_ready > 0 && type !== "stream"
    ? status(t("status.unattended"), "warn")
    : status(t("status.idle"), "plain");
}

/** @param {Queue} queue */
export function queueBadges(queue) {
  return cluster(
    badge(term("queue.type", queue.type)),
    !queue.durable && badge(t("feature.transient")),
    queue.exclusive && badge(t("feature.exclusive")),
    queue.auto_delete && badge(t("feature.auto-delete")),
    queue.policy && badge(t("feature.policy", { name: queue.policy }), "info"),
  );
}

function addQueue() {
  ask({
    title: t("queues.add"),
    submit: t("common.create"),
    fields: ({ type = "classic" }) => [
      vhostField(),
      textField("name", t("common.name"), { required: true }),
      selectField(
        "type",
        t("common.type"),
        ["classic", "quorum", "stream"].map((name) => [name, term("queue.type", name)]),
        { hint: term("queue.hint", type) },
      ),
      type === "classic" && [
        checkField("durable", t("feature.durable"), { checked: true, hint: t("feature.durable.hint") }),
        checkField("auto_delete", t("feature.auto-delete"), { hint: t("queues.auto-delete.hint") }),
      ],
      moreFields(
        type !== "stream" && [
          fieldRow(numberField("ttl", t("queues.ttl"), { step: "any" }), numberField("length", t("queues.length"))),
          fieldRow(textField("dead_exchange", t("queues.dead-exchange")), textField("dead_key", t("queues.dead-key"))),
        ],
        tableField("arguments", t("common.arguments")),
      ),
    ],
    action: async (values) => {
      const { vhost, name, type, dead_exchange, dead_key } = values;
      const chosen = filled({
        "x-queue-type": type,
        "x-message-ttl": scaled(values.ttl, 1000),
        "x-max-length": scaled(values.length),
        "x-dead-letter-routing-key": dead_key,
      });
      // With only a key, dead letters go through the default exchange to the queue of that name.
      const dead = (dead_exchange || dead_key) && { "x-dead-letter-exchange": dead_exchange };
      await create(["queues", vhost, name], {
        durable: type !== "classic" || "durable" in values,
        auto_delete: "auto_delete" in values,
        arguments: { ...chosen, ...dead, ...parseTable(values.arguments) },
      });
      return t("done.created", { name });
    },
  });
}
