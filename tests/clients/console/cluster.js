// The Cluster page of a cluster's follower. A lone broker's is among the other flows.

import assert from "node:assert/strict";
import { test } from "node:test";
import { api, LANGUAGES, visit } from "./browser.js";

for (const language of LANGUAGES) {
  test(`${language}: the roles are shown, and a node is added and removed`, async (context) => {
    const ui = await visit(context, language, language === "en" ? "light" : "dark");
    await ui.logIn();
    await ui.go("cluster");
    await ui.sees(ui.words["cluster.role.leader"]);
    await ui.sees(ui.words["cluster.role.follower"]);

    await ui.press("cluster.add");
    await ui.submit({ "cluster.number": "4", "cluster.address": "127.0.0.1:1" });
    await ui.sees(ui.words["cluster.role.down"]);
    await ui.review("nodes");
    await ui.go("overview");
    await ui.sees(ui.words["overview.nodes-down"]);

    await ui.go("cluster");
    await ui.press("cluster.remove", ui.page.getByRole("row").last());
    await ui.submit();
    assert.equal((await api("GET", "cluster")).nodes.length, 3);
  });
}
