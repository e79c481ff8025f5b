// The way back from a sparse grid's unit cube to the cells of a table.

import { cell } from "../lib/format.js";

/**
 * A column, by the first axis that its values move along.
 * @typedef {object} Ruler
 * @property {string} name
 * @property {number} dimension
 * @property {(place: number) => string | number} cellAt as a request sends it
 * @property {(place: number) => string} textAt
 * @property {number} usual the place of its median
 */

const DAY_MS = 86_400_000;

/** @type {(axis: GridAxis, place: number) => number} */
function numberAt({ knots = [], places }, place) {
  const above = places.findIndex((one) => one >= place);
  if (above <= 0) {
    return knots[above === 0 ? 0 : knots.length - 1];
  }
  const share = (place - places[above - 1]) / (places[above] - places[above - 1]);
  return (1 - share) * knots[above - 1] + share * knots[above];
}

/** @type {(places: number[], place: number) => number} */
const nearest = (places, place) => places.reduce((best, one, index) =>
  (Math.abs(one - place) < Math.abs(places[best] - place) ? index : best), 0);

/** @type {(column: ExportedGrid["columns"][0], axis: GridAxis, dimension: number) => Ruler} */
function ruler(column, axis, dimension) {
  const { name, type, levels = [] } = column;
  if (axis.kind === "levels") {
    /** @param {number} place */
    const levelAt = (place) => levels[nearest(axis.places, place)] ?? "";
    return { name, dimension, cellAt: levelAt, textAt: levelAt, usual: axis.unseen ?? 0.5 };
  }
  /** @param {number} value */
  const sent = (value) => (type === "date" ? new Date(value * DAY_MS).toISOString() : value);
  return {
    name,
    dimension,
    cellAt: (place) => sent(numberAt(axis, place)),
    textAt: (place) => cell(column, numberAt(axis, place)),
    usual: axis.missing,
  };
}

/** @param {ExportedGrid} exported */
export const rulersOf = ({ columns, fitted: { axes } }) => columns.flatMap((column, index) => {
  const dimension = axes.findIndex((axis) => axis.column === index && axis.kind !== "missing");
  return dimension < 0 ? [] : ruler(column, axes[dimension], dimension);
});

/** @param {string} text */
function bytesOf(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
}

/**
 * Gives the different places that the grids' points have along two dimensions.
 * @param {ExportedGrid} exported
 */
export function projector({ fitted: { axes, grids } }) {
  const decoded = grids.map(({ levels, indices }) =>
    ({ levels: bytesOf(levels), indices: new Uint32Array(bytesOf(indices).buffer) }));
  return (/** @type {number[]} */ dimensions) => {
    /** @type {Map<string, number[]>} */
    const found = new Map();
    for (const { levels, indices } of decoded) {
      for (let start = 0; start < levels.length; start += axes.length) {
        const place = dimensions.map((one) => indices[start + one] / 2 ** levels[start + one]);
        found.set(place.join(), place);
      }
    }
    return [...found.values()];
  };
}
