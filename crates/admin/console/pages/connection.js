import { get } from "../lib/api.js";
import { dateTime, plain, rate } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { clientAddress, closeConnection, connectionState, consumerTable, producerTable } from "../ui/clients.js";
import { button, code, protocol } from "../ui/controls.js";
import { card, facts, heading, padded, stats } from "../ui/layout.js";
import { vhostBadge } from "../ui/objects.js";
import { table } from "../ui/table.js";

/**
 * @import { Child } from "../lib/dom.js"
 * @import { Connection, Consumer, Producer } from "../lib/shapes.js"
 */

/** @type {import("../lib/live.js").Page} */
export async function connectionPage({ parts: [, name] }) {
  const path = ["connections", name];
  /** @type {[Connection, Producer[], Consumer[]]} */
  const [connection, producers, consumers] = await Promise.all([
    get(path),
    get([...path, "producers"]),
    get([...path, "consumers"]),
  ]);
  /** @type {[string, Child][]} */
  const properties = Object.entries(connection.client_properties).map(([key, value]) => [key, code(plain(value))]);
  return () => [
    heading(connection.user_provided_name ?? clientAddress(name), {
      parent: [to(["connections"]), t("nav.connections")],
      about: [connectionState(connection), protocol(connection.protocol), vhostBadge(connection.vhost)],
      actions: button(t("connection.close"), () => closeConnection(name), { icon: "close" }),
    }),
    stats([
      { label: t("rate.in"), value: rate(connection.message_stats?.publish_details?.rate) },
      { label: t("rate.out"), value: rate(connection.message_stats?.deliver_get_details?.rate) },
    ]),
    producers.length > 0 && card({ title: t("common.producers") }, table(producers, producerTable())),
    consumers.length > 0 && card({ title: t("common.consumers") }, table(consumers, consumerTable())),
    card(
      { title: t("common.details") },
      padded(
        facts([
          [t("connection.addresses"), name],
          [t("common.user"), connection.user],
          [t("connection.since"), dateTime(connection.connected_at)],
          ["TLS", connection.ssl_protocol ?? t("common.no")],
          ...properties,
        ]),
      ),
    ),
  ];
}
