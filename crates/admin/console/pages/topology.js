// Draws how a vhost's exchanges, queues, topics and groups are joined, a page of each at a time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { oneVhost } from "../lib/session.js";
import { drawing } from "../ui/drawing.js";
import { bindingArrow, readerArrows } from "../ui/flows.js";
import { card, currentTab, empty, heading, tabs } from "../ui/layout.js";
import { vhostSwitch } from "../ui/objects.js";
import { filterField, loadList, pager } from "../ui/table.js";

/** @import { Binding, Paged, Topic, TopicDetail } from "../lib/shapes.js" */

const BINDINGS_SHOWN = 40;
const TOPICS_SHOWN = 12;

/** @type {import("../lib/live.js").Page} */
export async function topologyPage(route) {
  const vhost = oneVhost(route);
  const tab = currentTab(route, ["exchanges", "topics"]);
  const { page, arrows } = await (tab === "exchanges" ? loadBindings : loadTopics)(vhost, route);
  return () => {
    const drawn = arrows();
    return [
      heading(t("nav.topology"), { about: t("topology.about"), actions: vhostSwitch(vhost) }),
      tabs(tab, [
        ["exchanges", t("nav.exchanges")],
        ["topics", t("nav.topics")],
      ]),
      card(
        { key: tab },
        h("div.toolbar", {}, filterField(t("list.filter"))),
        drawn.length > 0 ? drawing(drawn) : empty("topology", t("topology.empty"), t(`topology.empty.${tab}`)),
        pager(page),
      ),
    ];
  };
}

/**
 * @param {string} vhost
 * @param {import("../lib/router.js").Route} route
 */
async function loadBindings(vhost, route) {
  // The filter reads a binding's source, and only the default exchange has an empty name.
  const name = (route.query.filter ?? "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") || ".";
  /** @type {Paged<Binding>} */
  const page = await loadList(["bindings", vhost], route, { page_size: BINDINGS_SHOWN, name, use_regex: true });
  return { page, arrows: () => page.items.map(bindingArrow) };
}

/**
 * @param {string} vhost
 * @param {import("../lib/router.js").Route} route
 */
async function loadTopics(vhost, route) {
  /** @type {Paged<Topic>} */
  const page = await loadList(["topics", vhost], route, { page_size: TOPICS_SHOWN });
  const read = page.items.filter(({ system, groups, subscribers }) => !system && groups + subscribers > 0);
  const topics = await Promise.all(
    read.map(({ name }) => /** @type {Promise<TopicDetail>} */ (get(["topics", vhost, name]))),
  );
  return { page, arrows: () => topics.flatMap(readerArrows) };
}
