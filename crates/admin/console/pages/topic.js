import { get } from "../lib/api.js";
import { bytes, count, dateTime, duration } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { loadBrowser } from "../ui/browser.js";
import { amount, button, link } from "../ui/controls.js";
import { confirmDeletion } from "../ui/dialog.js";
import { drawing } from "../ui/drawing.js";
import { box, readerArrows } from "../ui/flows.js";
import { card, currentTab, empty, heading, stats, tabs } from "../ui/layout.js";
import { objectLink, vhostBadge } from "../ui/objects.js";
import { publishToTopic } from "../ui/publish.js";
import { table } from "../ui/table.js";
import { editTopic, topicBadges } from "./topics.js";

/** @import { TopicDetail } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function topicPage(route) {
  const [, vhost, name] = route.parts;
  const path = ["topics", vhost, name];
  /** @type {TopicDetail} */
  const topic = await get(path);
  const stores = topic.kind === "rocketmq";
  const tab = stores ? currentTab(route, ["overview", "messages"]) : "overview";
  const ofDeadLetters = name.startsWith("%DLQ%") || name === "TRANS_CHECK_MAX_TIME_TOPIC";
  const content =
    tab === "overview"
      ? () => overview(topic)
      : await loadBrowser(path, route, {
          actions: ofDeadLetters ? ["redrive", "move", "delete"] : ["copy"],
          empty: () => empty("message", t("topic.no-messages")),
        });
  const remove = () =>
    confirmDeletion(
      path,
      t("topic.delete", { name }),
      t("topic.delete.text", { count: topic.messages }),
      to(["topics"]),
    );
  return () => [
    heading(name, {
      parent: [to(["topics"]), t("nav.topics")],
      about: [topicBadges(topic), vhostBadge(vhost)],
      actions: !topic.system && [
        button(t("publish.open"), () => publishToTopic(vhost, name), { icon: "send", look: "primary" }),
        stores && button(t("common.edit"), () => editTopic(topic), { icon: "edit" }),
        button(t("common.delete"), remove, { icon: "trash" }),
      ],
    }),
    stores && [
      stats([
        {
          label: t("common.messages"),
          value: count(topic.messages),
          note: t("topic.published", { count: topic.published }),
        },
        { label: t("common.size"), value: bytes(topic.message_bytes) },
        { label: t("topic.groups"), value: count(topic.groups) },
        {
          label: t("topic.retention"),
          value: topic.retention_ms ? duration(topic.retention_ms) : t("common.unlimited"),
          note: topic.retention_bytes && t("topic.retention.note", { size: bytes(topic.retention_bytes) }),
        },
      ]),
      tabs(tab, [
        ["overview", t("nav.overview")],
        ["messages", t("common.messages")],
      ]),
    ],
    content(),
  ];
}

/** @param {TopicDetail} topic */
function overview(topic) {
  const { vhost, name, readers, offsets } = topic;
  return [
    card(
      { title: t("topic.readers") },
      table(readers, {
        columns: [
          {
            label: t("common.name"),
            kind: "name",
            cell: (reader) =>
              link(objectLink(reader.kind === "subscriber" ? "queue" : "group", vhost, reader.name), reader.name),
          },
          { label: t("common.type"), cell: ({ kind }) => term("kind", kind) },
          { label: t("group.lag"), kind: "number", cell: ({ lag }) => amount(lag) },
        ],
        empty: empty("group", t("topic.no-readers"), t("topic.no-readers.advice")),
      }),
      readers.length > 0 && drawing(readerArrows(topic), box("topic", vhost, name).id),
    ),
    offsets.length > 0 &&
      card(
        { title: t("topic.partitions") },
        table(offsets, {
          key: ({ partition }) => partition,
          columns: [
            { label: t("topic.partition"), cell: ({ partition }) => partition },
            { label: t("topic.first"), kind: "number", cell: ({ first }) => count(first) },
            { label: t("topic.end"), kind: "number", cell: ({ end }) => count(end) },
            { label: t("topic.oldest"), kind: "number", cell: ({ first_arrived }) => dateTime(first_arrived) },
            { label: t("topic.newest"), kind: "number", cell: ({ last_arrived }) => dateTime(last_arrived) },
          ],
          empty: null,
        }),
      ),
  ];
}
