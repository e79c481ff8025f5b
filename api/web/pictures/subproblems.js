// A coded model's formulas, each of which tells two sets of classes apart.

import { typeset } from "../formula/typeset.js";
import { div, h, span, userText } from "../lib/dom.js";
import { fixed, number } from "../lib/format.js";
import { dotted, note } from "../ui/parts.js";
import { inPages } from "../ui/tables.js";

/** @type {(classes: string[], subproblem: Subproblem) => Child} */
function entry(classes, { positive, left_out: leftOut = [], formula, auc, threshold }) {
  const others = classes.filter((name) => !positive.includes(name) && !leftOut.includes(name));
  const against = others.length > 3 && leftOut.length === 0 ? "the rest" : others.join(", ");
  return h("li", {},
    dotted([h("strong", {}, userText(positive.join(", "))), " against ", userText(against)],
      span("note", `AUC ${fixed(auc)}`),
      threshold !== null && span("note", `threshold ${number(threshold)}`)),
    div("equation", typeset(formula)));
}

/** @type {Picture} */
export const subproblems = {
  title: "Formulas",
  member: "subproblems",
  wide: true,
  draw: ({ classes, summary }) => [
    inPages(summary.subproblems ?? [], 8, (page) =>
      h("ol", { class: "subproblems" }, page.map((one) => entry(classes, one)))),
    note("A larger value votes for the classes in bold. The votes are weighed into probabilities."),
  ],
};
