// A boosted model, as the sum that it is.

import { typeset } from "../formula/typeset.js";
import { div, fill, h, span, userText } from "../lib/dom.js";
import { field, select } from "../ui/forms.js";
import { note } from "../ui/parts.js";
import { inPages } from "../ui/tables.js";

const PAGE_SIZE = 12;

/**
 * Of two classes the first scores zero, so its log-odds are the second's, negated.
 * @type {(weights: number[], index: number) => number}
 */
const weightOf = (weights, index) =>
  (weights.length === 2 ? weights[index] - weights[1 - index] : weights[index]);

/** @param {number} size with every digit, but without a long run of zeros */
const written = (size) => (size > 0 && size < 1e-4 ? size.toExponential() : String(size));

/** @type {(model: Model, index: number) => Child} */
function sum({ summary, classes, target }, index) {
  const parts = [
    { weight: weightOf(summary.intercepts ?? [], index), formula: "" },
    ...(summary.terms ?? []).map(({ weights, formula }) =>
      ({ weight: weightOf(weights, index), formula })),
  ].filter(({ weight, formula }) => weight !== 0 || !formula);
  const name = span("level", userText(classes[index]));
  const subject = classes.length === 0
    ? h("var", {}, userText(target))
    : [span("function", classes.length === 2 ? "log-odds" : "score"), "(", name, ")"];
  return div("equation",
    div("math subject", subject, " ="),
    inPages(parts, PAGE_SIZE, (page) => h("ol", { class: "terms" },
      page.map(({ weight, formula }) => h("li", {},
        span("math sign", weight < 0 ? "−" : formula && "+"),
        typeset(`${written(Math.abs(weight))}${formula && ` * (${formula})`}`))))));
}

/** @param {Model} model */
function key({ classes, summary, columns }) {
  const text = summary.terms?.map(({ formula }) => formula).join() ?? "";
  return note([
    classes.length === 2 && "The probability is 1 / (1 + exp(−log-odds)).",
    classes.length > 2 && "The probabilities are the softmax of the classes' scores.",
    /\b(is|missing)\(/.test(text) && "A [statement] is 1 if it holds, and otherwise 0.",
    text.includes("fill(") && "A small “or” gives what stands in for a missing cell.",
    columns.some(({ type, name }) => type === "date" && text.includes(name)) &&
      "Dates count in days since 1970.",
  ].filter(Boolean).join(" "));
}

/** @param {Model} model of two classes, people mostly ask about the rarer */
function firstClass({ classes, metrics }) {
  const sizes = metrics.validation?.confusion?.map((row) => row.reduce((a, b) => a + b, 0));
  return classes[sizes?.length === 2 && sizes[1] < sizes[0] ? 1 : 0];
}

/** @type {Picture} */
export const terms = {
  title: "Formula",
  member: "terms",
  wide: true,
  draw(model) {
    const chosen = select(model.classes, firstClass(model));
    const place = div("");
    const show = () => fill(place, sum(model, Math.max(chosen.selectedIndex, 0)));
    chosen.addEventListener("change", show);
    show();
    return [
      model.classes.length > 0 && div("corner", field("class", "For the class", chosen)),
      place,
      key(model),
    ];
  },
};
