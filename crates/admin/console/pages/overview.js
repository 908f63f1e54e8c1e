import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, rate } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { may } from "../lib/session.js";
import { amount, code, muted, protocol, status } from "../ui/controls.js";
import { card, columns, empty, facts, heading, meter, notice, padded, stats } from "../ui/layout.js";
import { rateColumn } from "../ui/objects.js";
import { table } from "../ui/table.js";
import { sampleQuery, trafficCharts } from "../ui/traffic.js";

/** @import { BrokerNode, Overview, SqlStore } from "../lib/shapes.js" */

/** These listeners come after those for messaging. */
const WEB = /^http|^console/;

/** @type {import("../lib/live.js").Page} */
export async function overviewPage() {
  /** @type {[Overview, BrokerNode[]]} */
  const [overview, nodes] = await Promise.all([
    get(["overview"], sampleQuery()),
    may("monitoring") ? get(["nodes"]) : [],
  ]);
  const { message_stats, queue_totals, object_totals } = overview;
  const store = nodes.find((node) => node.store)?.store;
  return () => [
    heading(t("nav.overview"), { about: t("overview.about", { version: overview.product_version }) }),
    nodes.some((node) => node.disk_free_alarm) &&
      notice("bad", t("overview.disk-full"), h("a.button", { href: to(["disk"]) }, t("nav.disk"))),
    store?.outage && notice("bad", t("store.outage", { cause: store.outage })),
    store?.set_aside.map((folder) => notice("warn", t("store.set-aside", { folder }))),
    nodes.some((node) => !node.running) &&
      notice("warn", t("overview.nodes-down"), h("a.button", { href: to(["cluster"]) }, t("nav.cluster"))),
    stats([
      { label: t("rate.in"), value: rate(message_stats.publish_details?.rate) },
      { label: t("rate.out"), value: rate(message_stats.deliver_get_details?.rate) },
      {
        label: t("chart.backlog"),
        value: count(queue_totals.messages_ready),
        note: t("group.in-flight", { count: queue_totals.messages_unacknowledged }),
        href: to(["queues"], { sort: "messages_ready", reverse: true }),
      },
      { label: t("nav.queues"), value: count(object_totals.queues), href: to(["queues"]) },
      {
        label: t("nav.connections"),
        value: count(object_totals.connections),
        note: t("overview.consumers", { count: object_totals.consumers }),
        href: to(["connections"]),
      },
    ]),
    trafficCharts(message_stats, queue_totals),
    columns(protocols(overview), nodes.filter((node) => "uptime" in node).map(nodeCard)),
    store && storeCard(store),
    card(
      { title: t("overview.listeners") },
      padded(
        h(
          "ul.ports",
          {},
          overview.listeners
            .toSorted((a, b) => Number(WEB.test(a.protocol)) - Number(WEB.test(b.protocol)))
            .map((it) => h("li", {}, protocol(it.protocol), code(`${it.ip_address}:${it.port}`))),
        ),
      ),
    ),
  ];
}

/** @param {Overview} overview */
function protocols({ protocols }) {
  return card(
    { title: t("overview.protocols") },
    table(protocols, {
      columns: [
        { label: t("common.protocol"), cell: ({ name }) => protocol(name) },
        { label: t("nav.connections"), kind: "number", cell: ({ connections }) => amount(connections) },
        { ...rateColumn(t("rate.in"), "publish_details"), sort: undefined },
        { ...rateColumn(t("rate.out"), "deliver_get_details"), sort: undefined },
      ],
      empty: empty("connection", t("overview.no-clients"), t("overview.no-clients.advice")),
    }),
  );
}

/** @param {BrokerNode} node */
function nodeCard(node) {
  /** @type {(used: number, limit: number, show: (value: number) => string) => import("../lib/dom.js").Child} */
  const gauge = (used, limit, show) =>
    h("div.gauge", {}, h("span", {}, show(used), muted(` / ${show(limit)}`)), meter(used, limit));
  return card(
    {
      title: t("node.title", { name: node.name }),
      actions: node.disk_free_alarm ? status(t("status.blocked"), "bad") : status(t("status.running"), "good"),
    },
    padded(
      facts([
        [t("node.uptime"), duration(node.uptime)],
        [t("node.memory"), gauge(node.mem_used, node.mem_limit, bytes)],
        [t("node.files"), gauge(node.fd_used, node.fd_total, count)],
        [
          t("node.disk"),
          [bytes(node.disk_free), " ", muted(t("node.disk.note", { size: bytes(node.disk_free_limit) }))],
        ],
      ]),
    ),
  );
}

/** @param {SqlStore} store */
function storeCard({ database, mode, lag_ms, lag_bytes, outage, standbys }) {
  return card(
    {
      title: t("store.title"),
      actions: outage ? status(t("status.offline"), "bad") : status(t("status.online"), "good"),
    },
    padded(
      facts([
        [t("store.database"), code(database)],
        [t("store.mode"), mode === "sync" ? t("store.mode.sync") : t("store.mode.journal")],
        [t("store.lag"), [duration(lag_ms), " ", muted(`(${bytes(lag_bytes)})`)]],
        [t("store.standbys"), standbys.join(", ") || muted(t("store.standbys.none"))],
      ]),
    ),
  );
}
