// A consumer group or a durable subscriber.

import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dateTime, duration, NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { amount, badge, button, cluster, code, link, moment, muted, stacked } from "../ui/controls.js";
import { ask, confirmDeletion } from "../ui/dialog.js";
import { selectField, textField } from "../ui/fields.js";
import { card, empty, facts, heading, notice, padded, stats } from "../ui/layout.js";
import { objectLink, pauseButton, vhostBadge } from "../ui/objects.js";
import { table } from "../ui/table.js";
import { deadLettersOf, groupState } from "./groups.js";

/**
 * @import { GroupDetail, GroupMember, ResetResult } from "../lib/shapes.js"
 * @import { Values } from "../ui/fields.js"
 */

/** @type {import("../lib/live.js").Page} */
export async function groupPage({ parts: [, vhost, name] }) {
  const path = ["groups", vhost, name];
  /** @type {GroupDetail} */
  const group = await get(path);
  const { kind, lag, dead_letters, last_conflict } = group;
  const oldest = Math.min(...group.offsets.flatMap(({ oldest_arrived }) => oldest_arrived ?? []));
  const remove = () =>
    confirmDeletion(path, t("group.delete", { name }), t(`group.delete.${kind}`, { count: lag }), to(["groups"]));
  return () => [
    heading(name, {
      parent: [to(["groups"]), t("nav.groups")],
      about: [groupState(group), badge(term("kind", kind)), vhostBadge(vhost)],
      actions: [
        button(t("group.reset"), () => reset(group), { icon: "back" }),
        pauseButton(path, group.paused),
        button(t("common.delete"), remove, { icon: "trash" }),
      ],
    }),
    group.paused && notice("warn", t("pause.notice")),
    group.conflict && notice("bad", [h("strong", {}, t("group.conflict.title")), " ", t("group.conflict.text")]),
    stats([
      { label: t("group.lag"), value: count(lag), note: t("group.in-flight", { count: group.in_flight }) },
      kind === "group" && {
        label: t("group.behind"),
        value: oldest < Infinity ? duration(Math.max(0, Date.now() - oldest)) : NONE,
        note: t("group.behind.note"),
      },
      { label: t("group.members"), value: count(group.consumers) },
      dead_letters > 0 && {
        label: t("nav.dead-letters"),
        value: count(dead_letters),
        tone: "bad",
        href: deadLettersOf(group),
      },
    ]),
    card({ title: t("group.members") }, members(group.members)),
    kind === "group" ? progress(group) : subscription(group),
    last_conflict &&
      !group.conflict &&
      card(
        { title: t("group.conflict.last"), actions: muted(dateTime(last_conflict.time)) },
        last_conflict.refused && notice("warn", t("group.conflict.refused")),
        members(last_conflict.members),
      ),
  ];
}

/** @param {GroupMember[]} all */
function members(all) {
  return table(all, {
    key: ({ client_id, address }) => [client_id, address],
    columns: [
      { label: t("common.client"), kind: "name", cell: ({ client_id, address }) => stacked(client_id, address) },
      { label: t("group.mode"), cell: ({ mode }) => term("mode", mode) },
      {
        label: t("group.subscriptions"),
        cell: ({ subscriptions }) =>
          subscriptions.map(({ topic, filter }) => h("div", {}, topic, " ", h("code.pair", {}, filter || "*"))),
      },
      {
        label: t("group.assigned"),
        cell: ({ queues }) =>
          [...Map.groupBy(queues, ({ topic }) => topic)].map(([topic, own]) =>
            h(
              "div",
              {},
              cluster(
                topic,
                own.map(({ partition }) => badge(partition, "info")),
              ),
            ),
          ),
      },
    ],
    empty: empty("connection", t("group.no-members"), t("group.no-members.advice")),
  });
}

/** @param {GroupDetail} group */
function progress({ vhost, offsets }) {
  return card(
    { title: t("group.progress") },
    table(offsets, {
      key: ({ topic, partition }) => [topic, partition],
      columns: [
        { label: t("kind.topic"), kind: "name", cell: ({ topic }) => link(objectLink("topic", vhost, topic), topic) },
        { label: t("topic.partition"), kind: "number", cell: ({ partition }) => partition },
        { label: t("group.offset"), kind: "number", cell: ({ offset }) => count(offset) },
        { label: t("topic.end"), kind: "number", cell: ({ end }) => count(end) },
        { label: t("group.lag"), kind: "number", cell: ({ lag }) => amount(lag) },
        { label: t("group.oldest"), kind: "number", cell: ({ oldest_arrived }) => moment(oldest_arrived) },
      ],
      empty: empty("topic", t("group.no-progress")),
    }),
  );
}

/** @param {GroupDetail} group */
function subscription({ vhost, name, client_id, subscription, topics, selector }) {
  return card(
    { title: t("common.details") },
    padded(
      facts([
        [t("common.client-id"), client_id],
        [t("group.subscription"), subscription],
        [t("nav.topics"), topics.join(", ")],
        [t("browse.selector"), selector && code(selector)],
        [t("common.messages"), link(objectLink("queue", vhost, name, { tab: "messages" }), t("group.browse"))],
      ]),
    ),
  );
}

/**
 * Asks where to, and then once more with what a trial says that this will repeat and skip.
 * @param {GroupDetail} group
 */
function reset({ vhost, name, kind, topics }) {
  /** @type {(values: Values, dry_run: boolean) => Promise<ResetResult>} */
  const request = ({ to, time, topic }, dry_run) =>
    send("POST", ["groups", vhost, name, "reset"], {
      to: to === "time" ? new Date(time).getTime() : to,
      topic: topic || undefined,
      dry_run,
    });
  const targets = kind === "group" ? ["time", "earliest", "latest"] : ["time", "latest"];
  ask({
    title: t("group.reset.title", { name }),
    text: kind === "durable" && t("group.reset.durable"),
    submit: t("group.reset.preview"),
    fields: ({ to = "time" }) => [
      kind === "group" && selectField("topic", t("kind.topic"), [["", t("group.reset.topics")], ...topics]),
      selectField(
        "to",
        t("group.reset.to"),
        targets.map((target) => [target, term("reset", target)]),
      ),
      to === "time" && textField("time", t("common.time"), { type: "datetime-local", step: 1, required: true }),
    ],
    action: async (values) => {
      const { replayed, skipped } = await request(values, true);
      return () =>
        ask({
          title: t("group.reset.title", { name }),
          text: t("group.reset.text", { replayed, skipped }),
          submit: t("group.reset"),
          danger: true,
          action: async () => {
            const done = await request(values, false);
            return t("group.reset.done", { replayed: done.replayed, skipped: done.skipped });
          },
        });
    },
  });
}
