// A job's learning curves, drawn from its events as they come.

import { path } from "../lib/api.js";
import { div } from "../lib/dom.js";
import { heading } from "../lib/format.js";
import { readEvents, repeat } from "../lib/live.js";
import { metricNamed } from "../lib/metrics.js";
import { lineChart } from "../ui/chart.js";
import { card } from "../ui/parts.js";

const MOST_DOTS = 40;

/** @param {CurveEvent} first */
function learningCurve({ metric, axis }) {
  const known = metricNamed(metric);
  const name = known?.label ?? heading(metric);
  const title = `${name} by ${axis}`;
  const chart = lineChart(title,
    { title: heading(axis), isCount: true }, { title: name, write: known?.write });
  /** @type {Map<string, Map<number, number>>} a later point replaces one at the same step */
  const lines = new Map();
  return {
    element: card({ title }, chart.element),
    /** @param {CurveEvent} point */
    add({ series, step, train, validation }) {
      for (const [rows, value] of Object.entries({ "Held-out": validation, Training: train })) {
        const label = series === null ? `${rows} rows` : `${series}, ${rows.toLowerCase()}`;
        if (value !== null) {
          lines.set(label, (lines.get(label) ?? new Map()).set(step, value));
        }
      }
    },
    draw: () => chart.show([...lines].map(([label, values], colour) => ({
      label,
      colour,
      look: values.size * lines.size > MOST_DOTS ? "line" : "dotted",
      points: [...values].map(([x, y]) => ({ x, y })).sort((a, b) => a.x - b.x),
    }))),
  };
}

/**
 * @param {string} id of the job
 * @param {AbortSignal} signal
 */
export function learningCurves(id, signal) {
  const element = div("columns slot");
  /** @type {Map<string, ReturnType<typeof learningCurve>>} */
  const curves = new Map();
  /** @type {string | undefined} */
  let last;
  let done = false;

  /** @param {CurveEvent} point */
  function add(point) {
    const key = `${point.metric} ${point.axis}`;
    const curve = curves.get(key) ?? learningCurve(point);
    if (!curves.has(key)) {
      curves.set(key, curve);
      element.append(curve.element);
    }
    curve.add(point);
    return curve;
  }

  async function follow() {
    for await (const batch of readEvents(path`/jobs/${id}/events`, last, signal)) {
      const changed = new Set(batch.filter(({ event }) => event === "curve")
        .map(({ data }) => add(JSON.parse(data))));
      changed.forEach((curve) => curve.draw());
      last = batch.at(-1)?.id ?? last;
      done ||= batch.some(({ event, data }) => event === "state" && JSON.parse(data).done);
    }
    return done ? null : 1000;
  }

  // The page already says so if the daemon is away.
  repeat(signal, follow, () => null);
  return element;
}
