// What a model without a target says of one row, beside its class.

import { div, h, userText } from "../lib/dom.js";
import { heading, number, percent } from "../lib/format.js";
import { facts, stats } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";
import { tile } from "../ui/tile.js";

const SHOWN_ELSEWHERE = ["classes", "predictions", "probabilities", "filled", "warnings"];

/** @type {(member: string, value: number) => {label: string, value: string, detail?: string}} */
function figure(member, value) {
  if (member === "outlier_scores") {
    const detail = "of training rows are more ordinary";
    return { label: "Outlier score", value: percent(value), detail };
  }
  return { label: heading(member.replace(/ies$/, "y").replace(/s$/, "")), value: number(value) };
}

/** @type {(title: string, head: string, entries: [Child, number][]) => Child} */
const listing = (title, head, entries) => inPages(entries, 10, (page) => table(title, [
  { head, cell: ([label]) => label },
  { head: "Value", kind: "figure", cell: ([, value]) => number(value) },
], page));

/** @type {(model: Model, member: string, values: number[]) => Child} */
function list({ columns, summary: { shape } }, member, values) {
  const title = heading(member);
  if (member !== "reconstruction") {
    const causes = [...values.keys()].sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]));
    return [h("h3", {}, title), listing(title, "Cause", causes.map((i) => [i + 1, values[i]]))];
  }
  return [
    h("h3", {}, title),
    shape && div("tiles", tile(title, values, shape)),
    listing(title, "Column", values.map((value, i) => [userText(columns[i].name), value])),
  ];
}

/** @param {Record<string, string | number | null>} filled */
function filledCells(filled) {
  const cells = Object.entries(filled);
  return cells.length > 0 && [
    h("h3", {}, "Missing cells, filled in"),
    facts(cells.map(([name, value]) =>
      [userText(name), typeof value === "string" ? value : number(value)])),
  ];
}

/** @type {(model: Model, reply: Predictions) => Child} */
export function otherOutputs(model, reply) {
  const parts = Object.entries(reply)
    .filter(([member, rows]) => !SHOWN_ELSEWHERE.includes(member) && Array.isArray(rows))
    .map(([member, rows]) => ({ member, value: rows[0] }));
  const figures = parts.filter(({ value }) => typeof value === "number");
  return [
    figures.length > 0 && stats(figures.map(({ member, value }) => figure(member, value))),
    filledCells(reply.filled?.[0] ?? {}),
    parts.filter(({ value }) => Array.isArray(value))
      .map(({ member, value }) => list(model, member, value)),
  ];
}
