// The result of cross-validation.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { meanAndSpread, metricsIn } from "../lib/metrics.js";
import { card } from "../ui/parts.js";
import { table } from "../ui/tables.js";

/** @param {MetricSets | undefined} sets */
export function foldsCard(sets) {
  const result = sets?.cross_validation;
  if (!result) {
    return null;
  }
  const { folds, rows, split, mean } = result;
  /** @typedef {CrossValidation["folds"][number] | null} Row null stands for all folds */
  return card({
    title: "Cross-validation",
    about: `${count(rows, "row")} in ${count(folds.length, `${split} fold`)}, ` +
      "each scored by a model that was fitted without it.",
  }, table("Folds", [
    { head: "Fold", cell: (fold) => (fold ? folds.indexOf(fold) + 1 : "Mean ± SD") },
    ...metricsIn(mean).map((metric) => ({
      head: metric.label,
      kind: "figure",
      cell: (/** @type {Row} */ fold) =>
        (fold ? metric.write(fold[metric.name]) : h("strong", {}, meanAndSpread(metric, result))),
    })),
    { head: "Rows", kind: "figure", cell: (fold) => fold && number(fold.rows) },
    { head: "Nodes", kind: "figure", cell: (fold) => fold && number(fold.nodes) },
  ], [null, ...folds]));
}
