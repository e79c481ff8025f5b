// Tabs whose panels are built when first shown. The address remembers which is open.

import { div, fill, h, newId } from "../lib/dom.js";
import { remember } from "../lib/router.js";
import { faultNotice } from "./parts.js";

/**
 * @param {string} label
 * @param {{name: string, title: string, build: () => Child}[]} entries
 * @param {string | null} first the name of the tab to open
 */
export function tabs(label, entries, first) {
  const panels = entries.map(() => h("div", { id: newId(), role: "tabpanel", class: "stack" }));
  const buttons = entries.map(({ title }, index) => h("button", {
    id: newId(),
    role: "tab",
    "aria-controls": panels[index].id,
    onclick: () => choose(index),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 };
      const next = new Map(Object.entries(moves)).get(event.key);
      if (next !== undefined) {
        event.preventDefault();
        choose((next + entries.length) % entries.length);
      }
    },
  }, title));

  /** @param {number} chosen */
  function show(chosen) {
    panels.forEach((panel, index) => {
      panel.hidden = index !== chosen;
      panel.setAttribute("aria-labelledby", buttons[index].id);
      buttons[index].setAttribute("aria-selected", String(index === chosen));
      buttons[index].tabIndex = index === chosen ? 0 : -1;
    });
    try {
      if (!panels[chosen].hasChildNodes()) {
        fill(panels[chosen], entries[chosen].build());
      }
    } catch (thrown) {
      fill(panels[chosen], faultNotice(thrown));
    }
  }

  /** @param {number} chosen */
  function choose(chosen) {
    show(chosen);
    buttons[chosen].focus();
    remember("tab", entries[chosen].name);
  }

  show(Math.max(0, entries.findIndex(({ name }) => name === first)));
  return div("stack", h("div", { role: "tablist", "aria-label": label }, buttons), panels);
}
