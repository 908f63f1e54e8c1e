import { get, send } from "../lib/api.js";
import { NONE, bytes } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { may } from "../lib/session.js";
import { button, code, iconButton, muted, stacked, status } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { numberField, textField } from "../ui/fields.js";
import { card, empty, heading, notice } from "../ui/layout.js";
import { actionsColumn, table } from "../ui/table.js";

/** @import { Cluster, ClusterNode } from "../lib/shapes.js" */

/** @type {Record<ClusterNode["role"], import("../ui/controls.js").Tone>} */
const TONES = { leader: "good", follower: "info", starting: "warn", candidate: "warn", down: "bad" };

/** @type {import("../lib/live.js").Page} */
export async function clusterPage() {
  /** @type {Cluster} */
  const { nodes } = await get(["cluster"]);
  const mayChange = may("administrator") && nodes.some(({ role }) => role === "leader");
  return () => [
    heading(t("nav.cluster"), {
      about: t("cluster.about"),
      actions: mayChange && button(t("cluster.add"), () => addNode(nodes), { icon: "plus", look: "primary" }),
    }),
    nodes.length > 0 && nodes.every(({ role }) => role !== "leader") && notice("bad", t("cluster.no-leader")),
    card(
      {},
      table(nodes, {
        columns: [
          { label: t("cluster.node"), kind: "name", cell: (node) => stacked(`${node.number}`, code(node.address)) },
          {
            label: t("cluster.role"),
            cell: ({ role, problem }) => stacked(status(t(`cluster.role.${role}`), TONES[role]), problem),
          },
          { label: t("cluster.votes"), cell: ({ votes }) => t(votes ? "common.yes" : "common.no") },
          {
            label: t("cluster.lag"),
            kind: "number",
            cell: ({ lag_bytes }) => (lag_bytes === null ? muted(NONE) : bytes(lag_bytes)),
          },
          { label: t("cluster.version"), cell: ({ version }) => version ?? muted(NONE) },
          actionsColumn((node) => mayChange && iconButton("trash", t("cluster.remove"), () => removeNode(node))),
        ],
        empty: empty("cluster", t("cluster.lone"), t("cluster.lone.advice")),
      }),
    ),
  ];
}

/** @param {ClusterNode[]} nodes */
function addNode(nodes) {
  ask({
    title: t("cluster.add"),
    submit: t("cluster.add"),
    fields: () => [
      numberField("number", t("cluster.number"), { required: true, min: 1 }),
      textField("address", t("cluster.address"), { required: true, hint: t("cluster.address.hint") }),
    ],
    action: async ({ number, address }) => {
      await send("PUT", ["cluster", "nodes", number], { address });
      const list = [...nodes, { number, address }].map((node) => `${node.number}=${node.address}`).join(",");
      return t("cluster.added", { flags: `--node ${number} --cluster ${list}` });
    },
  });
}

/** @param {ClusterNode} node */
function removeNode({ number }) {
  ask({
    title: t("cluster.remove.title", { number }),
    text: t("cluster.remove.text"),
    submit: t("cluster.remove"),
    danger: true,
    action: async () => {
      await send("DELETE", ["cluster", "nodes", `${number}`]);
      return t("cluster.removed", { number });
    },
  });
}
