import { t } from "../lib/i18n.js";
import { scoped, session } from "../lib/session.js";
import { closeConnection, connectionLink, connectionState, consumerTable, producerTable } from "../ui/clients.js";
import { badge, cluster, iconButton, moment, protocol, stacked } from "../ui/controls.js";
import { currentTab, empty, heading, tabs } from "../ui/layout.js";
import { rateColumn, vhostColumn } from "../ui/objects.js";
import { actionsColumn, list, loadList } from "../ui/table.js";

/** @import { Connection, Consumer, Paged, Producer } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function connectionsPage(route) {
  const tab = currentTab(route, ["connections", "producers", "consumers"]);
  const page = await loadList(
    tab === "connections" && session.vhost ? ["vhosts", session.vhost, tab] : scoped(tab),
    route,
  );
  return () => [
    heading(t("nav.connections"), { about: t("connections.about") }),
    tabs(tab, [
      ["connections", t("nav.connections")],
      ["producers", t("common.producers")],
      ["consumers", t("common.consumers")],
    ]),
    tab === "connections" && connections(/** @type {Paged<Connection>} */ (page)),
    tab === "producers" && list(/** @type {Paged<Producer>} */ (page), producerTable()),
    tab === "consumers" && list(/** @type {Paged<Consumer>} */ (page), consumerTable()),
  ];
}

/** @param {Paged<Connection>} page */
function connections(page) {
  return list(page, {
    filter: t("connections.filter"),
    columns: [
      {
        label: t("common.client"),
        kind: "name",
        sort: "name",
        cell: ({ name, user_provided_name }) => stacked(connectionLink(name), user_provided_name),
      },
      {
        label: t("common.protocol"),
        sort: "protocol",
        cell: (it) => cluster(protocol(it.protocol), it.ssl_protocol && badge("TLS", "good")),
      },
      { label: t("common.user"), sort: "user", cell: ({ user }) => user },
      vhostColumn(),
      { label: t("common.state"), cell: connectionState },
      rateColumn(t("rate.in"), "publish_details"),
      rateColumn(t("rate.out"), "deliver_get_details"),
      {
        label: t("connection.since"),
        kind: "number",
        sort: "connected_at",
        cell: ({ connected_at }) => moment(connected_at),
      },
      actionsColumn(({ name }) => iconButton("close", t("connection.close"), () => closeConnection(name))),
    ],
    empty: empty("connection", t("overview.no-clients"), t("overview.no-clients.advice")),
  });
}
