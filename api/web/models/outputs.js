// What a model without a target says of one row, beside its class.

import { h, userText } from "../lib/dom.js";
import { heading, number, percent } from "../lib/format.js";
import { facts, stats } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";

const SHOWN_ELSEWHERE = ["classes", "predictions", "probabilities", "filled", "warnings"];

/** @type {(member: string, value: number) => {label: string, value: string, detail?: string}} */
function figure(member, value) {
  if (member === "outlier_scores") {
    const detail = "of training rows are more ordinary";
    return { label: "Outlier score", value: percent(value), detail };
  }
  return { label: heading(member.replace(/s$/, "")), value: number(value) };
}

/** @type {(title: string, values: number[], labels: string[] | false) => Child} */
const listing = (title, values, labels) => [
  h("h3", {}, title),
  inPages([...values.entries()], 10, (page) => table(title, [
    {
      head: labels ? "Column" : "Number",
      cell: ([index]) => (labels ? userText(labels[index]) : index + 1),
    },
    { head: "Value", kind: "figure", cell: ([, value]) => number(value) },
  ], page)),
];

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
export function otherOutputs({ columns }, reply) {
  const parts = Object.entries(reply)
    .filter(([member, rows]) => !SHOWN_ELSEWHERE.includes(member) && Array.isArray(rows))
    .map(([member, rows]) => ({ member, value: rows[0] }));
  const figures = parts.filter(({ value }) => typeof value === "number");
  return [
    figures.length > 0 && stats(figures.map(({ member, value }) => figure(member, value))),
    filledCells(reply.filled?.[0] ?? {}),
    parts.filter(({ value }) => Array.isArray(value)).map(({ member, value }) => listing(
      heading(member), value, member === "reconstruction" && columns.map(({ name }) => name))),
  ];
}
