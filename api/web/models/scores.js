// A model's held-out figures.

import { div, fill, h, userText } from "../lib/dom.js";
import { heading, number, percent } from "../lib/format.js";
import { describeRows, fairest, metricsIn } from "../lib/metrics.js";
import { select } from "../ui/forms.js";
import { card, note, stats } from "../ui/parts.js";
import { scrollable, table } from "../ui/tables.js";

const MOST_ROOMY_CLASSES = 7;

/** @type {(sets: MetricSets | undefined, ...more: {label: string, value: string}[]) => Child} */
export function scoreStats(sets, ...more) {
  const scores = fairest(sets);
  const figures = metricsIn(scores).filter(({ name }) => name !== "average_precision")
    .map(({ name, label, write }, index) => ({
      label,
      value: write(scores?.[name]),
      detail: index === 0 && scores && `on ${describeRows(scores)}`,
    }));
  return figures.length + more.length > 0 && stats([...figures, ...more]);
}

/**
 * What a summary says of a model's size or worth, beside its metrics.
 * @param {Model} model
 */
export const ownFigures = ({ summary }) =>
  Object.entries({
    Nodes: summary.nodes, Classes: summary.classes?.length, "Log score": summary.log_score,
    Causes: summary.causes,
  }).flatMap(([label, value]) => (value == null ? [] : { label, value: number(value, 6) }));

/** @type {(sets: MetricSets) => [string, Metrics][]} */
const setsOf = ({ test, validation }) => /** @type {[string, Metrics][]} */ (
  Object.entries({ test, validation }).filter(([, scores]) => scores));

/** @param {Model} model */
export function metricsCard({ metrics }) {
  const sets = setsOf(metrics);
  return sets.length > 0 && card({ title: "Metrics" }, table("Metrics", [
    { head: "Metric", cell: ({ label }) => label },
    ...sets.map(([, scores]) => ({
      head: describeRows(scores),
      kind: "figure wrapped",
      cell: (/** @type {import("../lib/metrics.js").Metric} */ metric) =>
        metric.write(scores[metric.name]),
    })),
  ], metricsIn(metrics.test, metrics.validation)));
}

/** @type {(classes: string[], confusion: number[][]) => Child} */
function confusionMatrix(classes, confusion) {
  const isLarge = classes.length > MOST_ROOMY_CLASSES;
  /** @type {(counts: number[], truth: number) => Child} */
  function row(counts, truth) {
    const total = counts.reduce((sum, amount) => sum + amount, 0);
    return h("tr", {}, h("th", { scope: "row" }, userText(classes[truth])),
      counts.map((amount, said) => h("td", {
        class: amount === 0 ? "none" : said === truth ? "right" : "wrong",
        "--share": amount && amount / total,
      }, number(amount), !isLarge && total > 0 && div("", percent(amount / total)))));
  }
  return scrollable("Confusion matrix", h("table", { class: `confusion ${isLarge ? "large" : ""}` },
    h("thead", {}, h("tr", {}, h("td"),
      classes.map((name) => h("th", { scope: "col" }, userText(name))))),
    h("tbody", {}, confusion.map(row))));
}

/** @param {Model} model */
export function confusionCard({ classes, metrics }) {
  const sets = setsOf(metrics).filter(([, { confusion }]) => confusion);
  if (sets.length === 0) {
    return null;
  }
  const rows = select(sets.map(([name]) => [name, heading(name)]), "", { "aria-label": "Rows" });
  const place = div("stack tight");
  function show() {
    const [, scores] = sets[rows.selectedIndex];
    fill(place, confusionMatrix(classes, scores.confusion ?? []),
      note(`The likeliest class of ${describeRows(scores)}.`));
  }
  rows.addEventListener("change", show);
  show();
  return card({
    title: "Confusion matrix",
    about: "A row for each true class, a column for each predicted one.",
    tools: sets.length > 1 && rows,
  }, place);
}
