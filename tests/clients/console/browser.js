// Headless Chromium on the console, with the words of one language.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { origin, username, password } = new URL(process.env.MANAGEMENT_URL);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

export const LANGUAGES = ["en", "zh-CN"];

export function catalogue(language) {
  return JSON.parse(readFileSync(new URL(`../../../crates/admin/console/locales/${language}.json`, import.meta.url)));
}

export async function api(method, path, body) {
  const headers = { Authorization: `Basic ${btoa(`${username}:${password}`)}` };
  const response = await fetch(`${origin}/api/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

/** Opens the login page. The test fails if a script fails, or if the page asks any other origin for anything. */
export async function visit(context, language, colorScheme = "light") {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: QUIET });
  const page = await browser.newPage({
    locale: language,
    colorScheme,
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
  });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
  page.on("dialog", (dialog) => faults.push(`a script showed ${dialog.message()}`));
  await page.route(
    (url) => url.origin !== origin,
    (route) => (faults.push(route.request().url()), route.abort()),
  );
  context.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(origin);

  const words = catalogue(language);
  const dialog = page.locator("dialog");
  const button = (key, within = page.locator("main")) =>
    within.getByRole("button", { name: words[key], exact: true }).first();
  const ui = {
    page,
    words,
    dialog,
    press: (key, within) => button(key, within).click(),
    follow: (name, within = page.locator("main")) => within.getByRole("link", { name, exact: true }).first().click(),
    go: (section) => ui.follow(words[`nav.${section}`], page.locator("aside")),
    sees: (text, within = page.locator("main")) => within.getByText(text, { exact: true }).first().waitFor(),
    async logIn(user = username, secret = password) {
      await page.getByLabel(words["login.user"]).fill(user);
      await page.getByLabel(words["common.password"]).fill(secret);
      await page.keyboard.press("Enter");
    },
    /** Fills the open dialog's fields, which are named by the keys of their labels, and sends it. */
    async submit(fields = {}) {
      for (const [key, value] of Object.entries(fields))
        await dialog.getByLabel(words[key], { exact: true }).fill(value);
      const sent = await dialog.elementHandle();
      await dialog.locator("[type=submit]").click();
      await page.waitForFunction((element) => !element.isConnected, sent);
    },
    /** Checks the page as it stands for accessibility and width, and keeps a picture of it. */
    async review(name) {
      await page.locator("h1").waitFor();
      await page.locator("#toasts").evaluate((region) => region.replaceChildren());
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${language}-${name}.png`, fullPage: true });
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => globalThis.axe.run({ runOnly: ["wcag2a", "wcag2aa"] }));
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes[0].html}`),
        [],
      );
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    },
  };
  return ui;
}
