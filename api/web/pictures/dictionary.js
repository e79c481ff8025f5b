// The causes that sparse coding found, and the fit that found them.

import { div, h, userText } from "../lib/dom.js";
import { count, number, percent, signed, words } from "../lib/format.js";
import { lineChart } from "../ui/chart.js";
import { dotted, facts, note } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";
import { tile } from "../ui/tile.js";

const TILES_PER_PAGE = 120;
const ROWS_PER_PAGE = 12;
const MOST_NAMED = 3;

/** @type {(summary: Summary, cause: number, shape: number[]) => Child} */
const tileOf = ({ dictionary: rows = [], masks }, cause, shape) =>
  tile(`Cause ${cause + 1}`, rows[cause], shape, masks?.[cause]);

/** @type {(model: Model, cause: number) => Child} */
function largestEntries({ columns, summary: { dictionary: rows = [], masks } }, cause) {
  /** @param {number} column */
  const size = (column) => Math.abs(rows[cause][column]) * (masks?.[cause][column] ?? 1);
  return dotted(...[...columns.keys()].sort((a, b) => size(b) - size(a)).slice(0, MOST_NAMED)
    .map((column) => [userText(columns[column].name), ` ${signed(rows[cause][column])}`]));
}

/** @type {(model: Model, causes: number[]) => Child} */
const asTable = (model, causes) => inPages(causes, ROWS_PER_PAGE, (page) => table("Dictionary", [
  { head: "Cause", kind: "narrow", cell: (cause) => cause + 1 },
  { head: "Active", kind: "narrow", cell: (cause) => percent(model.summary.pi_by_cause?.[cause]) },
  {
    head: "By column",
    kind: "strip minor",
    cell: (cause) => tileOf(model.summary, cause, [1, model.columns.length]),
  },
  { head: "Largest entries", cell: (cause) => largestEntries(model, cause) },
], page));

/** @type {Picture} */
export const dictionary = {
  title: "Dictionary",
  member: "dictionary",
  covers: ["causes", "masks", "pi_by_cause", "shape"],
  wide: true,
  draw(model) {
    const { dictionary: rows = [], causes = 0, shape, masks } = model.summary;
    const listed = [...rows.keys()];
    return [
      shape
        ? inPages(listed, TILES_PER_PAGE, (page) => div("tiles", page.map((cause) =>
          h("figure", {}, tileOf(model.summary, cause, shape), h("figcaption", {}, cause + 1)))))
        : asTable(model, listed),
      note("Grey is 0, white is positive and black is negative; each cause has its own scale.",
        masks && " It is see-through where it covers nothing.",
        rows.length < causes &&
          ` These are the first ${number(rows.length)} of ${count(causes, "cause")}; ` +
          "the model's json download has them all."),
    ];
  },
};

/** @type {Picture} */
export const freeEnergy = {
  title: "Free energy",
  member: "free_energy_curve",
  covers: ["free_energy"],
  draw({ summary: { free_energy_curve: curve = [] } }) {
    const points = curve.flatMap(({ free_energy: y }, index) =>
      (y === null ? [] : { x: index + 1, y }));
    const annealed = curve.filter(({ temperature }) => temperature > 1).length;
    return points.length > 1 && [
      lineChart(freeEnergy.title, { title: "Iteration", isCount: true },
        { title: "Free energy per row" }, [{ label: "Training rows", points }]).element,
      note("Higher is better.",
        annealed > 0 && ` The fit was annealed for ${count(annealed, "iteration")}.`),
    ];
  },
};

/** @type {Picture} */
export const generativeModel = {
  title: "How causes make a row",
  member: "prior",
  covers: ["superposition", "inference", "sigma", "pi"],
  draw: ({ summary: { prior = "", superposition = "", inference, sigma, pi, causes } }) => facts([
    ["Prior", words(prior)],
    ["Superposition", words(superposition)],
    ["Inference", inference],
    ["Noise (σ)", number(sigma)],
    ["A cause is active (π)", pi == null ? "always" : percent(pi)],
    ["Active causes in a row", number((causes ?? 0) * (pi ?? 1), 3)],
  ]),
};
