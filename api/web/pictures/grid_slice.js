// A sparse grid's predictions over two columns, with its points. The daemon does the predicting.

import { get, path, post } from "../lib/api.js";
import { div, fill, h, span, svg, userText } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { field, select } from "../ui/forms.js";
import { faultNotice, later, note } from "../ui/parts.js";
import { projector, rulersOf } from "./grid_axes.js";

/** @typedef {import("./grid_axes.js").Ruler} Ruler */

const SIDE = 48;
const TICKS = [0.1, 0.3, 0.5, 0.7, 0.9];

/** @param {number} index of a square, counting across and then up */
const centreOf = (index) =>
  [index % SIDE, Math.floor(index / SIDE)].map((step) => (step + 0.5) / SIDE);

/** @type {(rulers: Ruler[], pair: Ruler[]) => object[]} */
function rowsOver(rulers, pair) {
  const usual = rulers.map((one) => [one.name, one.cellAt(one.usual)]);
  return Array.from({ length: SIDE * SIDE }, (_, index) => Object.fromEntries([
    ...usual,
    ...pair.map((one, side) => [one.name, one.cellAt(centreOf(index)[side])]),
  ]));
}

/** @type {(ruler: Ruler, way: string) => HTMLElement} */
const ticks = (ruler, way) => div(`ticks note ${way}`,
  TICKS.map((place) => span("clipped", userText(ruler.textAt(place)))));

/**
 * @param {Ruler[]} pair
 * @param {number[]} values one for each square
 * @param {(value: number) => string} write
 * @param {number[][]} points
 */
function heatMap([across, up], values, write, points) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const squares = values.map((value, index) => {
    const [x, y] = centreOf(index);
    return svg("rect", {
      x: index % SIDE,
      y: SIDE - 1 - Math.floor(index / SIDE),
      width: 1,
      height: 1,
      "--share": most > least ? (value - least) / (most - least) : 0.5,
    }, svg("title", {}, `${across.textAt(x)}, ${up.textAt(y)}: ${write(value)}`));
  });
  const dots = points.map(([x, y]) => `M${x * SIDE} ${(1 - y) * SIDE}h0`).join("");
  const label = `Predictions from ${write(least)} to ${write(most)}`;
  return h("figure", { class: "stack tight" },
    div("slice",
      div("note upright", userText(up.name)),
      ticks(up, "upright"),
      svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": label },
        squares, svg("path", { d: dots })),
      ticks(across, "across"),
      div("note across", userText(across.name))),
    div("legend", write(least), span("ramp"), write(most)),
    note("Each axis is spaced as the model scales it, and other columns are at their medians. ",
      `Seen from this side, the grid's points fall on ${count(points.length, "dot")}.`));
}

/** @type {(model: Model, signal: AbortSignal) => Promise<Child>} */
async function explorer({ id, classes, summary }, signal) {
  /** @type {ExportedGrid} */
  const exported = await get(path`/models/${id}/export`, { query: { held_out: "false" }, signal });
  const shares = new Map(Object.entries(summary.importances ?? {}));
  const rulers = rulersOf(exported)
    .sort((a, b) => (shares.get(b.name) ?? 0) - (shares.get(a.name) ?? 0));
  if (rulers.length < 2) {
    return note("A slice needs two columns that vary.");
  }
  const project = projector(exported);
  const names = rulers.map(({ name }) => name);
  const choosers = [select(names, names[0]), select(names, names[1])];
  const shownClass = select(classes, classes[classes.length - 1]);
  const picture = div("");
  let pair = rulers.slice(0, 2);

  async function show() {
    const asked = pair;
    /** @type {Predictions} */
    const answer =
      await post(path`/models/${id}/predict`, { body: { rows: rowsOver(rulers, asked) }, signal });
    const values = answer.probabilities?.map((row) => row[shownClass.selectedIndex]) ??
      (answer.predictions ?? []).map(Number);
    if (asked === pair) {
      fill(picture, heatMap(asked, values, classes.length > 0 ? percent : number,
        project(asked.map(({ dimension }) => dimension))));
    }
  }

  function choose() {
    const chosen = choosers.map(({ selectedIndex }) => rulers[selectedIndex]);
    // Choosing the other side's column swaps the two.
    pair = chosen[0] === chosen[1] ? [pair[1], pair[0]] : chosen;
    pair.forEach((one, side) => (choosers[side].selectedIndex = rulers.indexOf(one)));
    show().catch((thrown) => fill(picture, faultNotice(thrown)));
  }

  await show();
  return div("stack",
    h("div", { class: "fields", onchange: choose },
      field("across", "Across", choosers[0]),
      field("up", "Up", choosers[1]),
      classes.length > 0 && field("class", "Probability of", shownClass)),
    picture);
}

/** @type {Picture} */
export const gridSlice = {
  title: "A slice",
  member: "points",
  draw: (model, signal) => later(explorer(model, signal)),
};
