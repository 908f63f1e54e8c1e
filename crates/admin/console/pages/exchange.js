import { get } from "../lib/api.js";
import { rate } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { bindingsCard } from "../ui/bindings.js";
import { badge, button } from "../ui/controls.js";
import { confirmDeletion } from "../ui/dialog.js";
import { box } from "../ui/flows.js";
import { heading, notice, stats } from "../ui/layout.js";
import { DEFAULT_EXCHANGE, settingsCard, vhostBadge } from "../ui/objects.js";
import { publish } from "../ui/publish.js";
import { exchangeBadges } from "./exchanges.js";

/** @import { Binding, Exchange } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function exchangePage({ parts: [, vhost, name] }) {
  const path = ["exchanges", vhost, name];
  const isDefault = name === DEFAULT_EXCHANGE;
  const bound = (/** @type {string} */ end) => (isDefault ? [] : get([...path, "bindings", end]));
  /** @type {[Exchange, Binding[], Binding[]]} */
  const [exchange, incoming, outgoing] = await Promise.all([get(path), bound("destination"), bound("source")]);
  const remove = () =>
    confirmDeletion(path, t("exchange.delete", { name }), t("exchange.delete.text"), to(["exchanges"]));
  return () => [
    heading(exchange.name || t("exchange.default"), {
      parent: [to(["exchanges"]), t("nav.exchanges")],
      about: [badge(exchange.type, "info"), exchangeBadges(exchange), vhostBadge(vhost)],
      actions: [
        !exchange.internal &&
          button(t("publish.open"), () => publish(vhost, { exchange: name }), { icon: "send", look: "primary" }),
        !name.startsWith("amq.") && button(t("common.delete"), remove, { icon: "trash" }),
      ],
    }),
    stats([
      { label: t("rate.in"), value: rate(exchange.message_stats?.publish_in_details?.rate) },
      { label: t("rate.routed"), value: rate(exchange.message_stats?.publish_out_details?.rate) },
    ]),
    isDefault
      ? notice("info", t("exchange.default.text"))
      : bindingsCard(
          { kind: "exchange", vhost, name },
          [...incoming.filter(({ source }) => source !== name), ...outgoing],
          otherWays(exchange),
        ),
    settingsCard(exchange),
  ];
}

/** @param {Exchange} exchange */
function otherWays({ vhost, name, feeds_topic, subscribers = [] }) {
  const ends = [
    ...(feeds_topic ? [box("topic", vhost, name)] : []),
    ...subscribers.map((queue) => box("queue", vhost, queue, t("kind.subscriber"))),
  ];
  return ends.map((to) => ({ from: box("exchange", vhost, name), to, label: "", dashed: true }));
}
