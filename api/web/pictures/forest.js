// The size of a forest, and its score on the rows that its trees left out.

import { fixed, number, percent } from "../lib/format.js";
import { stats } from "../ui/parts.js";

/** @param {Model} model */
function outOfBag({ task, summary: { oob_score: score } }) {
  const [metric, write] = task === "regression" ? ["R²", fixed] : ["accuracy", percent];
  const detail = "by the trees that left a row out";
  return score == null ? [] : [{ label: `Out-of-bag ${metric}`, value: write(score), detail }];
}

/** @type {Picture} */
export const forest = {
  title: "Forest",
  member: "trees",
  covers: ["nodes", "leaves", "depth", "oob_score"],
  wide: true,
  draw: (model) => stats([
    { label: "Trees", value: number(model.summary.trees) },
    { label: "Leaves", value: number(model.summary.leaves), detail: "in all trees" },
    { label: "Depth", value: number(model.summary.depth), detail: "of the deepest leaf" },
    ...outOfBag(model),
  ]),
};
