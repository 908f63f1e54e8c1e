import { get, send } from "../lib/api.js";
import { bytes, count } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { bindingsCard } from "../ui/bindings.js";
import { loadBrowser } from "../ui/browser.js";
import { consumerTable } from "../ui/clients.js";
import { button } from "../ui/controls.js";
import { ask, confirmDeletion } from "../ui/dialog.js";
import { box } from "../ui/flows.js";
import { card, currentTab, empty, heading, notice, stats, tabs } from "../ui/layout.js";
import { pauseButton, settingsCard, vhostBadge } from "../ui/objects.js";
import { publish } from "../ui/publish.js";
import { table } from "../ui/table.js";
import { sampleQuery, trafficCharts } from "../ui/traffic.js";
import { queueBadges, queueState } from "./queues.js";

/** @import { Binding, Queue } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function queuePage(route) {
  const [, vhost, name] = route.parts;
  const path = ["queues", vhost, name];
  /** @type {Queue} */
  const queue = await get(path, sampleQuery());
  const isStream = queue.type === "stream";
  const tab = currentTab(route, ["overview", "messages", "consumers"]);
  const content = await {
    overview: () => loadOverview(queue),
    messages: () =>
      loadBrowser(path, route, {
        actions: isStream ? ["copy"] : ["redrive", "move", "copy", "delete"],
        empty: () => empty("message", t("queue.no-messages"), t("queue.no-messages.advice")),
      }),
    consumers: () => () => card({}, table(queue.consumer_details, consumerTable())),
  }[tab]();
  const remove = () =>
    confirmDeletion(
      path,
      t("queue.delete", { name }),
      t("queue.delete.text", { count: queue.messages }),
      to(["queues"]),
    );
  return () => [
    heading(name, {
      parent: [to(["queues"]), t("nav.queues")],
      about: [queueState(queue), queueBadges(queue), vhostBadge(vhost)],
      actions: [
        button(t("publish.open"), () => publish(vhost, { queue: name }), { icon: "send", look: "primary" }),
        pauseButton(path, queue.paused),
        !isStream && button(t("queue.purge"), () => purge(queue), { icon: "purge" }),
        button(t("common.delete"), remove, { icon: "trash" }),
      ],
    }),
    queue.paused && notice("warn", t("pause.notice")),
    stats([
      { label: t("queue.ready"), value: count(queue.messages_ready) },
      { label: t("queue.unacknowledged"), value: count(queue.messages_unacknowledged) },
      { label: t("common.size"), value: bytes(queue.message_bytes) },
      { label: t("common.consumers"), value: count(queue.consumers) },
    ]),
    tabs(tab, [
      ["overview", t("nav.overview")],
      ["messages", t("common.messages")],
      ["consumers", t("common.consumers")],
    ]),
    content(),
  ];
}

/** @param {Queue} queue */
async function loadOverview(queue) {
  const { vhost, name, subscription } = queue;
  /** @type {Binding[]} */
  const bindings = await get(["queues", vhost, name, "bindings"]);
  const subscribed = (/** @type {string} */ topic) => ({
    from: box("topic", vhost, topic),
    to: box("queue", vhost, name),
    label: subscription?.selector ?? "",
    dashed: true,
  });
  return () => [
    trafficCharts(queue.message_stats, queue),
    bindingsCard({ kind: "queue", vhost, name }, bindings, subscription?.topics.map(subscribed) ?? []),
    settingsCard(queue),
  ];
}

/** @param {Queue} queue */
function purge({ vhost, name, messages_ready }) {
  const action = async () => {
    await send("DELETE", ["queues", vhost, name, "contents"]);
    return t("queue.purged");
  };
  ask({
    title: t("queue.purge.title", { name }),
    text: t("queue.purge.text", { count: messages_ready }),
    submit: t("queue.purge"),
    danger: true,
    action,
  });
}
