// Line charts, drawn by Chart.js. Each has its figures in a table too, for those who cannot see it.

import { div, fill, h, userText } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { disclosure, keyed, note, seriesColour } from "./parts.js";
import { inPages, table } from "./tables.js";

/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {(value: number) => string} [write]
 * @property {boolean} [isShare] it runs from 0 to 1
 * @property {boolean} [isCount]
 * @property {boolean} [logarithmic]
 *
 * @typedef {object} Series
 * @property {string} label
 * @property {{x: number, y: number}[]} points
 * @property {number} [colour] an index into the palette
 * @property {keyof typeof LOOKS} [look]
 */

const LOOKS = {
  line: { borderWidth: 2, pointRadius: 0 },
  dotted: { borderWidth: 2, pointRadius: 3 },
  guide: { borderWidth: 1, pointRadius: 0, pointHitRadius: 0, borderDash: [4, 4], order: 1 },
  marker: { borderWidth: 2, pointRadius: 7, pointHoverRadius: 8, showLine: false, order: -1 },
};
const MOST_KEYS = 12;

/** @type {Series} */
export const DIAGONAL = { label: "", look: "guide", points: [{ x: 0, y: 0 }, { x: 1, y: 1 }] };

/** @type {Set<ChartInstance>} */
const charts = new Set();
/** @type {Map<string, string>} */
const inks = new Map();

window.addEventListener("themechange", () => {
  inks.clear();
  charts.forEach((chart) => chart.update());
});

/** Frees the charts of the page that is being left. */
export function dropCharts() {
  charts.forEach((chart) => chart.destroy());
  charts.clear();
}

/**
 * A canvas knows no CSS variables, so this asks the page what one comes to in the present theme.
 * @param {string} colour
 */
const ink = (colour) => () => {
  if (!inks.has(colour)) {
    const probe = document.body.appendChild(h("span"));
    probe.style.color = colour;
    inks.set(colour, getComputedStyle(probe).color);
    probe.remove();
  }
  return inks.get(colour);
};

/** @type {(axis: Axis, value: number) => string} */
const written = (axis, value) => (axis.write ?? number)(value);

/** @param {Axis} axis */
function scale(axis) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12 };
  const color = ink("var(--muted)");
  /** @param {number} value */
  const callback = (value) => (axis.logarithmic && !/^[125]0*$/.test(String(value))
    ? null
    : written(axis, value).replace(".0%", "%"));
  return {
    type: axis.logarithmic ? "logarithmic" : "linear",
    ...(axis.isShare && { min: 0, max: 1 }),
    title: { display: true, text: axis.title, color, font },
    grid: { color: ink("var(--rule)"), drawBorder: false, tickLength: 0 },
    ticks: {
      color,
      font,
      callback,
      padding: 8,
      maxRotation: 0,
      maxTicksLimit: axis.logarithmic ? 40 : 6,
      precision: axis.isCount ? 0 : undefined,
    },
  };
}

/** @param {Series} series */
function dataset({ label, points, colour = 0, look = "line" }) {
  const own = ink(look === "guide" ? "var(--edge)" : seriesColour(colour));
  return {
    label,
    data: points,
    showLine: true,
    clip: 10,
    borderJoinStyle: "round",
    borderColor: look === "marker" ? ink("var(--surface)") : own,
    backgroundColor: look === "marker" ? ink("var(--ink)") : own,
    ...LOOKS[look],
  };
}

/**
 * Left alone, Chart.js magnifies a trifle until all ticks read alike, and gives a flat line so wide
 * an axis that an accuracy runs to 200%.
 * @param {Series[]} series
 */
function leastRange(series) {
  const top = series.flatMap(({ points }) => points)
    .reduce((most, { y }) => Math.max(most, y), -Infinity);
  return { suggestedMin: top - Math.abs(top) / 50 };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Axis} x
 * @param {Axis} y
 */
function draw(canvas, x, y) {
  /** @param {{dataset: {label: string}, parsed: {x: number, y: number}}} item */
  const label = ({ dataset: { label: name }, parsed }) =>
    `${name}: ${written(y, parsed.y)} at ${written(x, parsed.x)}`;
  return window.Chart && new window.Chart(canvas, {
    type: "scatter",
    data: { datasets: [] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: { top: 4, right: 8 } },
      interaction: { mode: "nearest", intersect: false },
      scales: { x: scale(x), y: scale(y) },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: { label },
          filter: (/** @type {{dataset: Series}} */ item) => item.dataset.label !== "",
        },
      },
    },
  });
}

/**
 * @param {string} title
 * @param {Axis} x
 * @param {Axis} y
 * @param {Series[]} first
 */
export function lineChart(title, x, y, first = []) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  const plot = div("plot", canvas);
  const chart = draw(canvas, x, y);
  const legend = div("legend");
  const figures = div("");
  const fold = disclosure("Show the figures", figures);
  let shown = first;

  function list() {
    const rows = shown.filter(({ label }) => label)
      .flatMap(({ label, points }) => points.map((point) => ({ label, ...point })));
    fill(figures, fold.open && inPages(rows, 10, (page) => table(title, [
      { head: "Series", cell: (row) => userText(row.label) },
      { head: x.title, kind: "figure", cell: (row) => written(x, row.x) },
      { head: y.title, kind: "figure", cell: (row) => written(y, row.y) },
    ], page)));
  }

  /** @param {Series[]} series */
  function show(series) {
    shown = series;
    const lines = series.filter(({ look }) => look !== "guide" && look !== "marker");
    fill(legend, lines.length > 1 && lines.length <= MOST_KEYS &&
      lines.map(({ label, colour = 0 }) => keyed(label, colour)));
    if (chart && charts.has(chart)) {
      chart.data.datasets = series.map(dataset);
      Object.assign(chart.options.scales.y, leastRange(series));
      chart.update();
    }
    list();
  }

  if (chart) {
    charts.add(chart);
  }
  fold.addEventListener("toggle", list);
  show(first);
  const absent = "This build of evolvd has no charts. Install libjs-chart.js, and build it again.";
  return { show, element: h("figure", {}, chart ? [legend, plot] : note(absent), fold) };
}
