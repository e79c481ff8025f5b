// How much each column matters.

import { count, percent } from "../lib/format.js";
import { bars, note } from "../ui/parts.js";
import { inPages } from "../ui/tables.js";

/** @type {Picture} */
export const importances = {
  title: "What matters",
  member: "importances",
  draw({ summary }) {
    const all = Object.entries(summary.importances ?? {}).sort((a, b) => b[1] - a[1]);
    const used = all.filter(([, share]) => share > 0);
    const unused = all.slice(used.length).map(([name]) => name);
    return [
      inPages(used, 10, (page) => bars(page.map(([label, share]) =>
        ({ label, share: share / used[0][1], text: percent(share) })))),
      unused.length > 0 &&
        note("No effect: ", unused.length > 8 ? count(unused.length, "column") : unused.join(", ")),
    ];
  },
};
