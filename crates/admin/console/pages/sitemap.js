// Every page, in the order of the navigation.

import { ApiError } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { auditPage } from "./audit.js";
import { clusterPage } from "./cluster.js";
import { connectionPage } from "./connection.js";
import { connectionsPage } from "./connections.js";
import { deadLettersPage } from "./dead-letters.js";
import { diskPage } from "./disk.js";
import { exchangePage } from "./exchange.js";
import { exchangesPage } from "./exchanges.js";
import { findPage } from "./find.js";
import { groupPage } from "./group.js";
import { groupsPage } from "./groups.js";
import { heldPage } from "./held.js";
import { overviewPage } from "./overview.js";
import { policiesPage } from "./policies.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { topicPage } from "./topic.js";
import { topicsPage } from "./topics.js";
import { topologyPage } from "./topology.js";
import { userPage } from "./user.js";
import { usersPage } from "./users.js";
import { vhostsPage } from "./vhosts.js";

/**
 * @import { Key } from "../lib/i18n.js"
 * @import { Page } from "../lib/live.js"
 * @typedef {object} Entry
 * @property {Key extends infer K ? (K extends `nav.${infer Name}` ? Name : never) : never} name The address's first part.
 * @property {import("../ui/icons.js").Icon} picture
 * @property {Page} page
 * @property {Page} [detail] Serves the longer addresses, each of which names one object.
 * @property {import("../lib/session.js").Tag} [tag] What a user needs to be offered it.
 */

/** @type {{title?: Key, entries: Entry[]}[]} */
export const SITEMAP = [
  { entries: [{ name: "overview", picture: "overview", page: overviewPage }] },
  {
    title: "section.routing",
    entries: [
      { name: "queues", picture: "queue", page: queuesPage, detail: queuePage },
      { name: "exchanges", picture: "exchange", page: exchangesPage, detail: exchangePage },
      { name: "topics", picture: "topic", page: topicsPage, detail: topicPage },
      { name: "topology", picture: "topology", page: topologyPage },
    ],
  },
  {
    title: "section.clients",
    entries: [
      { name: "connections", picture: "connection", page: connectionsPage, detail: connectionPage },
      { name: "groups", picture: "group", page: groupsPage, detail: groupPage },
    ],
  },
  {
    title: "section.messages",
    entries: [
      { name: "find", picture: "search", page: findPage },
      { name: "dead-letters", picture: "dead", page: deadLettersPage },
      { name: "held", picture: "clock", page: heldPage },
    ],
  },
  {
    title: "section.broker",
    entries: [
      { name: "cluster", picture: "cluster", page: clusterPage, tag: "monitoring" },
      { name: "disk", picture: "disk", page: diskPage },
      { name: "policies", picture: "policy", page: policiesPage },
      { name: "users", picture: "user", page: usersPage, detail: userPage, tag: "administrator" },
      { name: "vhosts", picture: "vhost", page: vhostsPage, tag: "administrator" },
      { name: "audit", picture: "audit", page: auditPage },
    ],
  },
];

/** @param {import("../lib/router.js").Route} route */
export function pageAt({ parts }) {
  const entry = SITEMAP.flatMap(({ entries }) => entries).find(({ name }) => name === (parts[0] || "overview"));
  const page = parts.length > 1 ? entry?.detail : entry?.page;
  if (!page) throw new ApiError(404, t("error.page"));
  return page;
}
