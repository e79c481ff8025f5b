// Models side by side.

import { setting, settingsOf } from "../jobs/request.js";
import { get, path } from "../lib/api.js";
import { div, h, span, userText } from "../lib/dom.js";
import { heading, percent, shortId } from "../lib/format.js";
import { describeRows, meanAndSpread, metricsIn } from "../lib/metrics.js";
import { methodName, modelName } from "../lib/names.js";
import { sizeChart } from "../pictures/size_curve.js";
import { DIAGONAL } from "../ui/chart.js";
import { select } from "../ui/forms.js";
import { card, empty, keyed, later, linkButton, notice, pageHead } from "../ui/parts.js";
import { table } from "../ui/tables.js";
import { classCurves, prChart, rarest, rocChart } from "./curves.js";
import { modelLink } from "./model_table.js";
import { ownFigures } from "./scores.js";

/** @typedef {{label: Child, cells: Child[]}} Row */

const MOST_COLUMNS = 10;
/** The settings that decide which rows are held out. */
const SPLIT = ["dataset", "target", "test", "validation", "seed", "group", "order_by", "weight"];

/** @type {(title: string, models: Model[], rows: Row[]) => Child} */
const sideBySide = (title, models, rows) => rows.length > 0 && card({ title },
  div("compared", table(title, [
    { head: span("unseen", title), cell: (row) => row.label },
    ...models.map((model, index) => ({
      head: [keyed(modelLink(model), index),
        div("note", `${methodName(model.request)} · ${shortId(model.id)}`)],
      cell: (/** @type {Row} */ row) => row.cells[index],
    })),
  ], rows)));

/** @type {(models: Model[]) => Row[]} */
function scoreRows(models) {
  const allTested = models.every(({ metrics }) => metrics.test);
  const sets = models.map(({ metrics }) => (allTested ? metrics.test : metrics.validation));
  const own = models.map(ownFigures);
  return [
    ...metricsIn(...sets).map(({ name, label, write, lowerIsBetter }) => {
      const values = sets.map((scores) => scores?.[name]);
      const known = values.flatMap((value) => value ?? []);
      const best = new Set(known).size > 1 && (lowerIsBetter ? Math.min : Math.max)(...known);
      const cells = values.map((value) => (value === best
        ? h("strong", { class: "for" }, write(value), span("unseen", " (best)"))
        : write(value)));
      return { label, cells };
    }),
    ...[...new Set(own.flat().map(({ label }) => label))].map((label) => ({
      label,
      cells: own.map((figures) => figures.find((one) => one.label === label)?.value ?? "–"),
    })),
    { label: "Scored on", cells: sets.map((scores) => scores && describeRows(scores)) },
  ];
}

/** @type {(models: Model[]) => Row[]} */
function foldRows(models) {
  const results = models.map(({ metrics }) => metrics.cross_validation);
  return metricsIn(...results.map((result) => result?.mean)).map((metric) => ({
    label: metric.label,
    cells: results.map((result) => (result ? meanAndSpread(metric, result) : "–")),
  }));
}

/**
 * One learner's parameters say nothing beside another's.
 * @param {Model[]} models
 */
function differences(models) {
  const isMixed = new Set(models.map(({ learner }) => learner)).size > 1;
  const settings = models.map(({ request }) =>
    settingsOf(isMixed ? { ...request, params: {} } : request));
  return [...new Set(settings.flatMap((one) => [...one.keys()]))]
    .map((name) => ({ name, texts: settings.map((one) => one.get(name)) }))
    .filter(({ texts }) => new Set(texts).size > 1);
}

/** @type {(models: Model[]) => Row[]} */
function importanceRows(models) {
  const shares = models.map(({ summary }) => new Map(Object.entries(summary.importances ?? {})));
  return [...new Set(shares.flatMap((one) => [...one.keys()]))]
    .map((name) => ({ name, most: Math.max(...shares.map((one) => one.get(name) ?? 0)) }))
    .filter(({ most }) => most > 0).sort((a, b) => b.most - a.most).slice(0, MOST_COLUMNS)
    .map(({ name }) =>
      ({ label: userText(name), cells: shares.map((one) => percent(one.get(name))) }));
}

/** @type {(models: Model[], signal: AbortSignal) => Promise<Child>} */
async function curvesCard(models, signal) {
  const all = await Promise.all(models.map(({ id, task }) =>
    (task === "classification" ? classCurves(id, signal) : [])));
  const shared = all[0]
    .filter(({ name }) => all.every((own) => own.some((one) => one.name === name)));
  if (shared.length === 0) {
    return null;
  }
  const chosen = select(shared.map(({ name }) => name), rarest(shared).name,
    { "aria-label": "Class" });
  const [roc, pr] = [rocChart(), prChart()];
  /** @param {"roc" | "pr"} kind */
  const lines = (kind) => all.map((own, colour) => ({
    colour,
    label: modelName(models[colour]),
    points: own.find(({ name }) => name === chosen.value)?.[kind] ?? [],
  }));
  function show() {
    roc.show([...lines("roc"), DIAGONAL]);
    pr.show(lines("pr"));
  }
  chosen.addEventListener("change", show);
  show();
  return card({ title: "Curves", about: "On each model's own held-out rows.", tools: chosen },
    div("columns", roc.element, pr.element));
}

/** @param {Visit} visit */
export async function comparePage({ query, signal }) {
  /** @type {Model[]} */
  const models = await Promise.all(
    query.getAll("model").map((id) => get(path`/models/${id}`, { signal })));
  const head = pageHead("Compare models", null, linkButton("#/models", "Choose others"));
  if (models.length === 0) {
    return [head, empty("No models are chosen")];
  }
  const differing = differences(models);
  // Each learner has its own way to hold rows out, unless the request has one.
  const leftToLearner = models.some(({ request, metrics }) => !request.validation && !metrics.test);
  const unfair = differing.map(({ name }) => name)
    .filter((name) => SPLIT.includes(name) || (name === "learner" && leftToLearner));
  const termSets = new Set(models.flatMap(({ summary }) =>
    (summary.column_terms ? JSON.stringify(summary.column_terms) : [])));
  const sizes = sizeChart(models);
  return [
    head,
    unfair.length > 0 && notice({
      code: "",
      message: `These differ in ${unfair.join(", ")}, so they may be scored on different rows`,
    }, "warning"),
    termSets.size > 1 && notice({
      code: "",
      message: "These model their columns differently, so their scores may be on different scales",
    }, "warning"),
    sideBySide("Scores", models, scoreRows(models)),
    sideBySide("Cross-validation", models, foldRows(models)),
    later(curvesCard(models, signal)),
    sizes && card({ title: "Size and quality" }, sizes),
    sideBySide("Settings that differ", models, differing.map(({ name, texts }) =>
      ({ label: heading(name), cells: texts.map((text) => (text ? setting(name, text) : "–")) }))),
    sideBySide("Importances", models, importanceRows(models)),
  ];
}
