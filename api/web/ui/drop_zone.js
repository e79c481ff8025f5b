// A place to drop a file. It is a real file input, so it also works by click and by keyboard.

import { div, fill, h, span, svg, userText } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { whileBusy } from "./actions.js";
import { faultNotice } from "./parts.js";

/**
 * @param {{title: string, about: string, disabled?: boolean}} words
 * @param {(file: File) => Promise<Child>} take gives what to show afterwards
 */
export function dropZone({ title, about, disabled }, take) {
  const chooser = h("input", { type: "file", class: "unseen", disabled });
  const outcome = h("div", { class: "stack tight slot", "aria-live": "polite" });
  const zone = h("label", { class: "drop" },
    chooser,
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" },
      svg("path", { d: "M12 16V4M7 9l5-5 5 5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3" })),
    h("strong", {}, title),
    span("note", disabled ? "Your token is read-only." : about));

  /** @param {File | undefined} file */
  const receive = (file) => file && !disabled && whileBusy(zone, async () => {
    fill(outcome, div("note", "Sending ", userText(file.name), ` (${bytes(file.size)})…`));
    fill(outcome, await take(file).catch(faultNotice));
    // Otherwise choosing the same file again would be no change.
    chooser.value = "";
  });

  chooser.addEventListener("change", () => receive(chooser.files?.[0]));
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    receive(event.dataTransfer?.files[0]);
  });
  return div("stack tight", zone, outcome);
}
