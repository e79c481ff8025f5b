// The cards that show what a model has learned. To add one, write a file here that exports a
// Picture (see types.d.ts), and list it below. It appears for every model whose summary has its
// member, whichever learner made it.

import { div } from "../lib/dom.js";
import { heading, plain } from "../lib/format.js";
import { card, disclosure, facts, faultNotice } from "../ui/parts.js";
import { classProfiles, columnTerms, influences } from "./class_profiles.js";
import { classes, runnersUp, scoreCurve } from "./classes.js";
import { dictionary, freeEnergy, generativeModel } from "./dictionary.js";
import { forest } from "./forest.js";
import { gridSlice } from "./grid_slice.js";
import { importances } from "./importances.js";
import { sizeCurve } from "./size_curve.js";
import { refinement, sparseGrid } from "./sparse_grid.js";
import { subproblems } from "./subproblems.js";
import { terms } from "./terms.js";

/** @type {Picture[]} */
const PICTURES = [
  terms, subproblems, forest, sparseGrid, gridSlice, refinement, sizeCurve, importances,
  classes, classProfiles, scoreCurve, influences, columnTerms, runnersUp,
  dictionary, freeEnergy, generativeModel,
];

const LONGEST_VALUE = 2000;

/** @type {(picture: Picture, model: Model, signal: AbortSignal) => Child} */
function drawn(picture, model, signal) {
  try {
    return picture.draw(model, signal);
  } catch (thrown) {
    return faultNotice(thrown);
  }
}

/** @param {string} text */
const cut = (text) => (text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text);

/**
 * What no picture draws is listed, so a learner without pictures still has a page.
 * @type {(model: Model, signal: AbortSignal) => Child}
 */
export function pictures(model, signal) {
  const shown = PICTURES.filter(({ member }) => model.summary[member] != null);
  const covered = shown.flatMap(({ member, covers = [] }) => [member, ...covers]);
  const others = Object.entries(model.summary).filter(([name]) => !covered.includes(name));
  const rest = disclosure("The rest of the summary",
    facts(others.map(([name, value]) => [heading(name), cut(plain(value))])));
  rest.open = shown.length === 0;
  /** @param {boolean} wide */
  const cards = (wide) => shown.filter((picture) => Boolean(picture.wide) === wide)
    .map((picture) => {
      const content = drawn(picture, model, signal);
      return content && card({ title: picture.title }, content);
    });
  return [cards(true), div("columns slot", cards(false)), others.length > 0 && div("card", rest)];
}
