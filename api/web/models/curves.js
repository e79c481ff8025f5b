// A class's ROC and precision-recall curves, and the point of least cost on them.

import { get, path } from "../lib/api.js";
import { percent } from "../lib/format.js";
import { lineChart } from "../ui/chart.js";

/** The daemon thins a curve to its convex hull first, and the cheapest point is always on that. */
const MOST_POINTS = 400;
/** Rates are rounded, so equal risks may differ in their last digits. */
const TIE = 1e-12;

/** @param {string} title */
const shareAxis = (title) => ({ title, isShare: true, write: percent });

export const rocChart = () =>
  lineChart("ROC curve", shareAxis("False positive rate"), shareAxis("True positive rate"));
export const prChart = () =>
  lineChart("Precision-recall curve", shareAxis("Recall"), shareAxis("Precision"));

/** @typedef {Awaited<ReturnType<typeof classCurves>>[number]} ClassCurves */

/**
 * The curves of the classes that have held-out rows on both sides.
 * @param {string} id of the model
 * @param {AbortSignal} signal
 */
export async function classCurves(id, signal) {
  const options = { query: { max_points: MOST_POINTS }, signal };
  /** @type {[Curves<RocPoint>, Curves<PrPoint>]} */
  const [roc, pr] = await Promise.all(
    [get(path`/models/${id}/roc`, options), get(path`/models/${id}/pr`, options)]);
  return roc.curves.map(({ positive: [name], points, auc }, index) => ({
    name,
    auc,
    points,
    rows: roc.rows_used,
    averagePrecision: pr.curves[index].average_precision,
    // The last point accepts every row, so its precision is the class's share.
    prior: pr.curves[index].points.at(-1)?.precision ?? 0,
    roc: points.map(({ fpr, tpr }) => ({ x: fpr, y: tpr })),
    pr: pr.curves[index].points.map(({ recall, precision }) => ({ x: recall, y: precision })),
  })).filter(({ auc }) => auc != null);
}

/** @param {ClassCurves[]} curves */
export const rarest = (curves) =>
  curves.reduce((best, one) => (one.prior < best.prior ? one : best));

/**
 * The point that the daemon would choose for these costs.
 * @param {ClassCurves} curves
 * @param {{cost_fp: number, cost_fn: number}} costs
 */
export function cheapest({ points, prior }, costs) {
  /** @param {RocPoint} point */
  const riskOf = ({ fpr, tpr }) =>
    (1 - prior) * costs.cost_fp * fpr + prior * costs.cost_fn * (1 - tpr);
  const point = points.reduce((best, one) => (riskOf(one) < riskOf(best) - TIE ? one : best));
  const accepted = prior * point.tpr + (1 - prior) * point.fpr;
  const precision = accepted > 0 ? prior * point.tpr / accepted : null;
  return { ...point, precision, risk: riskOf(point) };
}
