// The switches for language and theme.

import { LANGUAGES, language, speak, t } from "../lib/i18n.js";
import { redraw } from "../lib/live.js";
import { prefer, preference } from "../lib/preferences.js";
import { button, iconButton } from "./controls.js";

const systemDark = matchMedia("(prefers-color-scheme: dark)");

/** Until the user chooses a theme, the system's applies. */
export function applyTheme() {
  document.documentElement.dataset.theme = preference("theme") ?? "";
}

export function switches() {
  const tag = language === "en" ? "zh-CN" : "en";
  const dark = (preference("theme") ?? (systemDark.matches ? "dark" : "light")) === "dark";
  const switchTheme = () => {
    prefer("theme", dark ? "light" : "dark");
    applyTheme();
    redraw();
  };
  return [
    button(LANGUAGES[tag], () => speak(tag).then(redraw), { icon: "language", look: "quiet", lang: tag }),
    iconButton(dark ? "sun" : "moon", t(dark ? "shell.light" : "shell.dark"), switchTheme),
  ];
}
