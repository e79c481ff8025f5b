// How each class has each column, how much the columns matter, and how they were modelled.

import { div, h, userText } from "../lib/dom.js";
import { cell, number, percent } from "../lib/format.js";
import { bars, keyed, note, seriesColour } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";

/** A band's track runs this many of the table's standard deviations to either side of its mean. */
const REACH = 3;
const NOTABLY_MISSING = 0.05;

/** @param {Summary} summary */
const byInfluence = ({ influences = {}, column_terms: terms = {} }) => Object.entries(influences)
  .filter(([name]) => terms[name]?.model !== "ignore").sort((a, b) => b[1] - a[1]);

/** @param {number} deviations */
const place = (deviations) => Math.min(Math.max((deviations + REACH) / (2 * REACH), 0), 1);

/** @type {(trait: Trait, column: Column, colour: string) => Child} */
function traitCell({ levels, mean, median, low, high, shift = 0, spread = 0 }, column, colour) {
  if (levels) {
    const [{ level, probability }] = levels;
    return [
      div("", userText(level), ` (${percent(probability)})`),
      h("span", { class: "bar", "--share": probability, "--colour": colour }),
    ];
  }
  return [
    div("", cell(column, mean ?? median)),
    h("span", {
      class: "band",
      title: `${cell(column, low)} to ${cell(column, high)}`,
      "--from": place(shift - spread),
      "--to": place(shift + spread),
      "--colour": colour,
    }),
  ];
}

/** @type {Picture} */
export const classProfiles = {
  title: "Class profiles",
  member: "classes",
  wide: true,
  draw({ columns, summary }) {
    const named = new Map(columns.map((column) => [column.name, column]));
    const rows = byInfluence(summary).flatMap(([name]) => named.get(name) ?? []);
    const heads = (summary.classes ?? []).map((found, index) => ({
      head: keyed(found.name, index),
      cell(/** @type {Column} */ column) {
        const trait = found.columns.find((one) => one.column === column.name);
        return trait && [
          traitCell(trait, column, seriesColour(index)),
          trait.missing >= NOTABLY_MISSING && div("note", `${percent(trait.missing)} missing`),
        ];
      },
    }));
    return [
      div("profiles", inPages(rows, 10, (page) => table(classProfiles.title,
        [{ head: "Column", cell: ({ name }) => userText(name) }, ...heads], page))),
      note("A number shows its typical value and a band of one standard deviation to either " +
        "side; the line is the whole table's. A category shows its commonest level."),
    ];
  },
};

/** @type {Picture} */
export const influences = {
  title: "What tells classes apart",
  member: "influences",
  draw({ summary }) {
    const all = byInfluence(summary);
    return all.some(([, amount]) => amount > 0) && [
      inPages(all, 10, (page) => bars(page.map(([label, amount]) =>
        ({ label, share: amount / all[0][1], text: amount.toFixed(2) })))),
      note("How far a class's values lie from the whole table's, on average, in nats."),
    ];
  },
};

/** @param {ColumnTerm} term */
function termName({ model, zero_point: zero, block }) {
  if (model === "single_multinomial") {
    return "multinomial";
  }
  const shape = zero == null ? "normal" : `log-normal above ${number(zero)}`;
  return block ? `${shape}, correlated in block ${block}` : shape;
}

/** @type {Picture} */
export const columnTerms = {
  title: "How columns are modelled",
  member: "column_terms",
  covers: ["ignored"],
  draw({ summary: { column_terms: terms = {}, ignored = {} } }) {
    const reasons = new Map(Object.entries(ignored));
    return inPages(Object.entries(terms), 10, (page) => table(columnTerms.title, [
      { head: "Column", cell: ([name]) => userText(name) },
      {
        head: "Term",
        cell: ([name, term]) => (term.model === "ignore"
          ? ["left out", reasons.has(name) && div("note", "It ", userText(reasons.get(name)))]
          : termName(term)),
      },
      {
        head: "Error",
        kind: "figure",
        cell: ([, { error, rel_error: share }]) =>
          (share == null ? number(error, 2) : `${number(100 * share, 2)}%`),
      },
    ], page));
  },
};
