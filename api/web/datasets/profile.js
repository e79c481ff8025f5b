// What a table's columns hold.

import { div, fill, h, span, userText } from "../lib/dom.js";
import { cell, count, number, percent } from "../lib/format.js";
import { input } from "../ui/forms.js";
import { badge, dotted, empty, seriesColour } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";

const PAGE_SIZE = 15;
const NAMED_LEVELS = 3;

/** @param {Column} column */
function histogram(column) {
  const { edges, counts } = column.histogram ?? { edges: [], counts: [] };
  const most = Math.max(1, ...counts);
  return [
    h("div", { class: "histogram", "aria-hidden": "true" }, counts.map((amount, bin) =>
      h("span", {
        "--share": amount && Math.max(amount / most, 0.04),
        title: `${count(amount, "row")} from ${cell(column, edges[bin])}`,
      }))),
    div("ends note", span("", cell(column, column.min)), span("unseen", " to "),
      span("", cell(column, column.max))),
  ];
}

/** @type {(column: Column, rows: number) => Child} */
function levels({ commonest = [], missing = 0 }, rows) {
  return [
    h("div", { class: "shares", "aria-hidden": "true" }, commonest.map((one, index) =>
      h("span", {
        "--share": one.count / (rows - missing),
        "--colour": seriesColour(index),
        title: `${one.level}: ${count(one.count, "row")}`,
      }))),
    div("note clipped", dotted(...commonest.slice(0, NAMED_LEVELS).map((one) =>
      userText(one.level)), commonest.length > NAMED_LEVELS && "…")),
  ];
}

/** @param {Dataset} dataset */
export function profile({ columns, rows }) {
  /** @param {Column[]} page */
  const render = (page) => table("Columns", [
    {
      head: "Column",
      cell: ({ name, type, constant }) => [
        h("strong", {}, userText(name)),
        div("note", type, " ", constant && badge("constant", "warning")),
      ],
    },
    {
      head: "Values",
      kind: "spread",
      cell: (column) => (column.type === "category" ? levels(column, rows) : histogram(column)),
    },
    { head: "Median", kind: "figure minor", cell: (one) => cell(one, one.quantiles?.p50) },
    {
      head: "Distinct",
      kind: "figure minor",
      cell: (column) => [column.distinct_estimated && "≈ ", number(column.distinct)],
    },
    {
      head: "Missing",
      kind: "figure",
      cell: ({ missing }) => (missing
        ? h("span", { title: count(missing, "cell") },
          missing / rows < 0.001 ? "< 0.1%" : percent(missing / rows))
        : span("note", "none")),
    },
  ], page);

  const list = div("");
  const search = input({ type: "search", placeholder: "Find a column", "aria-label": "Find" });
  function show() {
    const wanted = search.value.toLowerCase();
    const found = columns.filter(({ name }) => name.toLowerCase().includes(wanted));
    fill(list, found.length > 0 ? inPages(found, PAGE_SIZE, render) : empty("No such column"));
  }
  search.addEventListener("input", show);
  show();
  return [columns.length > PAGE_SIZE && search, list];
}
