// What the metrics are called, how they are written, and which way is better.

import { count, fixed, number, percent, words } from "./format.js";

/**
 * @typedef {object} Metric
 * @property {MetricName} name
 * @property {string} label
 * @property {(value: number | null | undefined) => string} write
 * @property {boolean} [lowerIsBetter]
 */

/** @type {Metric[]} */
const METRICS = [
  { name: "accuracy", label: "Accuracy", write: percent },
  { name: "balanced_accuracy", label: "Balanced accuracy", write: percent },
  { name: "auc", label: "AUC", write: fixed },
  { name: "average_precision", label: "Average precision", write: fixed },
  { name: "log_loss", label: "Log loss", write: fixed, lowerIsBetter: true },
  { name: "rmse", label: "RMSE", write: (value) => number(value), lowerIsBetter: true },
  { name: "r2", label: "R²", write: fixed },
  { name: "log_likelihood", label: "Log-likelihood", write: fixed },
  { name: "free_energy", label: "Free energy", write: (value) => number(value, 5) },
  {
    name: "reconstruction_mse",
    label: "Mean squared error",
    write: (value) => number(value),
    lowerIsBetter: true,
  },
];

/**
 * The metrics that any of these has, the chief one first.
 * @param {(Scores | undefined)[]} sets
 */
export const metricsIn = (...sets) =>
  METRICS.filter(({ name }) => sets.some((scores) => scores && name in scores));

/** @param {string} name */
export const metricNamed = (name) => METRICS.find((metric) => metric.name === name);

/** @type {(metric: Metric, result: CrossValidation) => string} */
export const meanAndSpread = ({ name, write }, { mean, std }) =>
  `${write(mean[name])} ± ${write(std[name])}`;

/** @type {Record<string, string>} */
const SOURCES = {
  out_of_bag: "out-of-bag",
  out_of_fold: "out-of-fold",
  validation_before_refit: "validation",
};

/** @param {RowsUsed} used */
export function describeRows({ rows, source, optimistic }) {
  const text = count(rows, `${SOURCES[source] ?? words(source ?? "scored")} row`);
  return optimistic ? `${text}, so optimistic` : text;
}

/** @param {MetricSets | undefined} sets */
export const fairest = (sets) => sets?.test ?? sets?.validation;

/**
 * The one figure that stands for a model in a list.
 * @param {MetricSets | undefined} sets
 */
export function headline(sets) {
  const scores = fairest(sets);
  const [metric] = metricsIn(scores);
  return scores && metric
    ? { metric, value: metric.write(scores[metric.name]), rows: describeRows(scores) }
    : null;
}
