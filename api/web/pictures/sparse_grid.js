// The size of a sparse grid, and how its scores moved as it was refined.

import { number, percent } from "../lib/format.js";
import { lineChart } from "../ui/chart.js";
import { stats } from "../ui/parts.js";

/** @type {Picture} */
export const sparseGrid = {
  title: "Sparse grid",
  member: "points",
  covers: ["nodes", "dimensions", "functions", "basis", "level", "lambda"],
  wide: true,
  draw: ({ summary }) => stats([
    { label: "Points", value: number(summary.points), detail: `from level ${summary.level}` },
    { label: "Dimensions", value: number(summary.dimensions) },
    { label: "Functions", value: number(summary.functions), detail: `${summary.basis} basis` },
    { label: "Lambda", value: number(summary.lambda), detail: "the penalty's weight" },
  ]),
};

const SERIES = /** @type {const} */ ([["validation", "Held out"], ["train", "Training"]]);

/** @type {Picture} */
export const refinement = {
  title: "Refinement",
  member: "refinement",
  draw({ task, summary: { refinement: steps = [] } }) {
    const logarithmic = steps.some(({ points }) => points > 30 * steps[0].points);
    return steps.length > 1 && lineChart("Refinement",
      { title: "Grid points", isCount: true, logarithmic },
      task === "regression" ? { title: "RMSE" } : { title: "Accuracy", write: percent },
      SERIES.map(([name, label], colour) => ({
        label,
        colour,
        look: /** @type {const} */ ("dotted"),
        points: steps.flatMap(({ points: x, [name]: y }) => (y == null ? [] : { x, y })),
      })).filter(({ points }) => points.length > 0)).element;
  },
};
