import { create, send } from "../lib/api.js";
import { bytes, NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { scoped } from "../lib/session.js";
import { amount, badge, button, cluster, muted } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { checkField, fieldRow, numberField, scaled, selectField, textField } from "../ui/fields.js";
import { empty, heading } from "../ui/layout.js";
import { nameColumn, vhostColumn, vhostField } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/** @import { Paged, Topic } from "../lib/shapes.js" */

const HOUR_MS = 3_600_000;
const MIB = 1024 * 1024;

/** @type {import("../lib/live.js").Page} */
export async function topicsPage(route) {
  /** @type {Paged<Topic>} */
  const topics = await loadList(scoped("topics"), route);
  const stored = (/** @type {Topic} */ topic, /** @type {import("../lib/dom.js").Child} */ figure) =>
    topic.kind === "jms" ? muted(NONE) : figure;
  return () => [
    heading(t("nav.topics"), {
      about: t("topics.about"),
      actions: button(t("topics.add"), () => editTopic(), { icon: "plus", look: "primary" }),
    }),
    list(topics, {
      columns: [
        nameColumn("topic"),
        vhostColumn(),
        { label: t("common.type"), cell: topicBadges },
        { label: t("topic.partitions"), kind: "number", cell: (topic) => stored(topic, topic.partitions) },
        {
          label: t("common.messages"),
          kind: "number",
          sort: "messages",
          cell: (topic) => stored(topic, amount(topic.messages)),
        },
        {
          label: t("common.size"),
          kind: "number",
          sort: "message_bytes",
          cell: (topic) => stored(topic, bytes(topic.message_bytes)),
        },
        { label: t("topic.groups"), kind: "number", sort: "groups", cell: ({ groups }) => amount(groups) },
        {
          label: t("topic.subscribers"),
          kind: "number",
          sort: "subscribers",
          cell: ({ subscribers }) => amount(subscribers),
        },
      ],
      empty: empty("topic", t("topics.empty"), t("topics.empty.advice")),
    }),
  ];
}

/** @param {Topic} topic */
export function topicBadges({ kind, system, readable, writable }) {
  return cluster(
    badge(term("topic.kind", kind), system ? "plain" : "info"),
    system && badge(t("topic.system")),
    !readable && badge(t("topic.unreadable"), "warn"),
    !writable && badge(t("topic.unwritable"), "warn"),
  );
}

/** @param {Topic} [topic] Without one, a topic is created. */
export function editTopic(topic) {
  const retention = (/** @type {string} */ name, /** @type {string} */ label) =>
    numberField(name, label, { step: "any", placeholder: topic ? t("topic.unchanged") : t("common.default") });
  ask({
    title: t(topic ? "topic.edit" : "topics.add"),
    submit: t(topic ? "common.save" : "common.create"),
    fields: ({ kind }) => [
      !topic && [
        vhostField(),
        textField("name", t("common.name"), { required: true }),
        selectField("kind", t("common.type"), [
          ["rocketmq", t("topics.add.rocketmq")],
          ["jms", t("topics.add.jms")],
        ]),
      ],
      kind !== "jms" && [
        numberField("partitions", t("topic.partitions"), {
          min: 1,
          max: 1024,
          required: true,
          value: topic?.partitions ?? 4,
        }),
        fieldRow(retention("hours", t("topic.retention.hours")), retention("mebibytes", t("topic.retention.size"))),
        checkField("writable", t("topic.writable"), { checked: topic?.writable ?? true }),
        checkField("readable", t("topic.readable"), { checked: topic?.readable ?? true }),
      ],
    ],
    action: async (values) => {
      const { vhost, name, kind } = topic ?? values;
      const settings = kind !== "jms" && {
        partitions: scaled(values.partitions),
        retention_ms: scaled(values.hours, HOUR_MS),
        retention_bytes: scaled(values.mebibytes, MIB),
        readable: "readable" in values,
        writable: "writable" in values,
      };
      await (topic
        ? send("PUT", ["topics", vhost, name], settings)
        : create(["topics", vhost, name], { kind, ...settings }));
      return t(topic ? "done.saved" : "done.created", { name });
    },
  });
}
