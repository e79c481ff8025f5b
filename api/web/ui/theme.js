// Light or dark: as the system says, until the user chooses.

import { h, svg } from "../lib/dom.js";
import { forBrowser } from "../lib/storage.js";

const systemDark = window.matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemDark.matches ? "dark" : "light");
const theme = () => forBrowser.get("theme") ?? systemTheme();

export function themeSwitch() {
  const toggle = h("button", { class: "quiet icon", "aria-label": "Dark theme" },
    svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" },
      svg("circle", { cx: 10, cy: 10, r: 7.25 }),
      svg("path", { d: "M10 2.75a7.25 7.25 0 0 0 0 14.5z", fill: "currentColor" })));
  const apply = () => {
    document.documentElement.dataset.theme = theme();
    toggle.setAttribute("aria-pressed", String(theme() === "dark"));
    window.dispatchEvent(new Event("themechange"));
  };
  toggle.addEventListener("click", () => {
    const wanted = theme() === "dark" ? "light" : "dark";
    forBrowser.set("theme", wanted === systemTheme() ? null : wanted);
    apply();
  });
  systemDark.addEventListener("change", apply);
  apply();
  return toggle;
}
