// Starts the console.

import { hasToken } from "./lib/api.js";
import { element, render } from "./lib/dom.js";
import { preferredLanguage, speak } from "./lib/i18n.js";
import { live, start } from "./lib/live.js";
import { loadSession, session } from "./lib/session.js";
import { loginView } from "./pages/login.js";
import { pageAt } from "./pages/sitemap.js";
import { closeDialogs } from "./ui/dialog.js";
import { shell } from "./ui/shell.js";
import { applyTheme } from "./ui/switches.js";

/** The page whose heading was last drawn. */
let shown = "";

/** @type {import("./lib/live.js").Page} */
async function load(route) {
  await loadSession();
  return session.user ? pageAt(route)(route) : () => null;
}

function draw() {
  if (!hasToken()) closeDialogs();
  render(element("app"), hasToken() ? shell() : loginView());
  const title = document.querySelector("h1")?.textContent;
  document.title = title ? `${title} · JunctionMQ` : "JunctionMQ";

  const page = hasToken() ? live.path : "login";
  if (title && page !== shown) {
    shown = page;
    scrollTo(0, 0);
    // The keyboard goes on from the top of the new page, as it would after a real page load.
    /** @type {HTMLElement | null} */ (document.querySelector("[data-start]") ?? element("main"))?.focus({
      preventScroll: true,
    });
  }
}

addEventListener("hashchange", closeDialogs);
addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  element("quick-find")?.focus();
});

applyTheme();
await speak(preferredLanguage());
await start({ load, draw });
