import { get } from "../lib/api.js";
import { bytes, count } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { session } from "../lib/session.js";
import { card, empty, heading, meter, stats } from "../ui/layout.js";
import { placeLink, vhostColumn } from "../ui/objects.js";
import { steps, table } from "../ui/table.js";

/** @import { DiskUse } from "../lib/shapes.js" */

const SHOWN = 50;

/** @type {import("../lib/live.js").Page} */
export async function diskPage() {
  /** @type {DiskUse} */
  const { totals, holders, holder_count } = await get(["disk"], { limit: SHOWN, vhost: session.vhost });
  return () => [
    heading(t("nav.disk"), { about: t("disk.about") }),
    totals &&
      stats([
        {
          label: t("disk.used"),
          value: bytes(totals.used_bytes),
          note: t("disk.free", { size: bytes(totals.free_bytes) }),
        },
        { label: t("disk.live"), value: bytes(totals.live_bytes), note: t("disk.live.note") },
        { label: t("disk.reclaimable"), value: bytes(totals.reclaimable_bytes), note: t("disk.reclaimable.note") },
        {
          label: t("disk.history"),
          value: bytes(totals.history_bytes),
          note: t("disk.history.note", { size: bytes(totals.history_limit_bytes) }),
        },
        {
          label: t("disk.other"),
          value: bytes(totals.checkpoint_bytes + totals.reserved_bytes),
          note: t("disk.other.note", { size: bytes(totals.reserved_bytes) }),
        },
      ]),
    card(
      { title: t("disk.holders") },
      table(holders, {
        key: ({ vhost, kind, name }) => [vhost, kind, name],
        columns: [
          { label: t("common.name"), kind: "name", cell: ({ kind, vhost, name }) => placeLink(kind, vhost, name) },
          { label: t("common.type"), kind: "tight", cell: ({ kind }) => term("kind", kind) },
          vhostColumn(),
          { label: t("common.messages"), kind: "number", cell: ({ messages }) => count(messages) },
          { label: t("common.size"), kind: "number", cell: ({ live_bytes }) => bytes(live_bytes) },
          { label: t("disk.share"), cell: ({ live_bytes }) => meter(live_bytes, holders[0].live_bytes) },
          { label: t("disk.pinned"), kind: "number", cell: ({ pinned_bytes }) => bytes(pinned_bytes) },
        ],
        empty: empty("disk", t("disk.empty"), t("disk.empty.advice")),
      }),
      holders.length > 0 && steps(t("disk.foot", { shown: holders.length, total: holder_count }), false, false),
    ),
  ];
}
