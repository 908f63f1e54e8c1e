// The tables of consumers and producers, and closing a connection.

import { send } from "../lib/api.js";
import { t, term } from "../lib/i18n.js";
import { go, to } from "../lib/router.js";
import { amount, link, moment, protocol, stacked, status } from "./controls.js";
import { ask } from "./dialog.js";
import { empty } from "./layout.js";
import { objectLink, placeLink, rateColumn } from "./objects.js";

/**
 * @import { Connection, Consumer, Producer } from "../lib/shapes.js"
 * @import { Table } from "./table.js"
 */

/** @param {string} name */
export function connectionLink(name) {
  return link(to(["connections", name]), clientAddress(name));
}

/** @param {string} name A connection's, which has both of its addresses. */
export function clientAddress(name) {
  return name.split(" ")[0];
}

/** @param {Connection} connection */
export function connectionState({ state }) {
  return state === "blocked" ? status(t("status.blocked"), "bad") : status(t("status.online"), "good");
}

/** @returns {Table<Consumer>} */
export function consumerTable() {
  return {
    key: ({ channel_details, consumer_tag }) => [channel_details.name, consumer_tag],
    columns: [
      {
        label: t("common.client"),
        kind: "name",
        cell: ({ channel_details, consumer_tag }) =>
          stacked(connectionLink(channel_details.connection_name), consumer_tag),
      },
      { label: t("common.protocol"), cell: (consumer) => protocol(consumer.protocol) },
      { label: t("common.user"), cell: ({ channel_details }) => channel_details.user },
      {
        label: t("kind.queue"),
        kind: "name",
        cell: ({ queue }) => link(objectLink("queue", queue.vhost, queue.name), queue.name),
      },
      {
        label: t("common.state"),
        cell: ({ active }) => (active ? status(t("status.consuming"), "good") : status(t("status.standby"), "plain")),
      },
      {
        label: t("consumer.prefetch"),
        kind: "number",
        cell: ({ prefetch_count }) => prefetch_count || t("common.unlimited"),
      },
      {
        label: t("queue.unacknowledged"),
        kind: "number",
        cell: ({ messages_unacknowledged }) => amount(messages_unacknowledged),
      },
    ],
    empty: empty("connection", t("consumer.empty"), t("consumer.empty.advice")),
  };
}

/** @returns {Table<Producer>} */
export function producerTable() {
  const target = (/** @type {Producer} */ { vhost, destination, destination_type }) =>
    destination_type === "exchange"
      ? link(objectLink("exchange", vhost, destination), destination || t("exchange.default"))
      : placeLink(destination_type, vhost, destination);
  return {
    key: ({ connection_details, destination, destination_type }) => [
      connection_details.name,
      destination_type,
      destination,
    ],
    columns: [
      {
        label: t("common.client"),
        kind: "name",
        cell: ({ connection_details }) => connectionLink(connection_details.name),
      },
      { label: t("common.protocol"), cell: (producer) => protocol(producer.protocol) },
      { label: t("common.user"), cell: ({ user }) => user },
      {
        label: t("message.destination"),
        kind: "name",
        cell: (producer) => stacked(target(producer), term("kind", producer.destination_type)),
      },
      rateColumn(t("rate.in"), "publish_details"),
      { label: t("producer.last"), kind: "number", cell: ({ last_published }) => moment(last_published) },
    ],
    empty: empty("send", t("producer.empty"), t("producer.empty.advice")),
  };
}

/** @param {string} name */
export function closeConnection(name) {
  const action = async () => {
    await send("DELETE", ["connections", name]);
    go(to(["connections"]));
    return t("connection.closed");
  };
  ask({
    title: t("connection.close"),
    text: t("connection.close.text", { name: clientAddress(name) }),
    submit: t("connection.close"),
    danger: true,
    action,
  });
}
