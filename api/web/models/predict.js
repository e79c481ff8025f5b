// Tries a model on one row, or on a whole table.

import { typeset } from "../formula/typeset.js";
import { call, path, post, save } from "../lib/api.js";
import { div, fill, h, span, userText } from "../lib/dom.js";
import { cell, number, percent, signed } from "../lib/format.js";
import { hasTarget } from "../lib/tasks.js";
import { dropZone } from "../ui/drop_zone.js";
import { field, form, numberOrText, suggesting } from "../ui/forms.js";
import { bars, card, disclosure, empty, note, seriesColour, warningList } from "../ui/parts.js";
import { table } from "../ui/tables.js";
import { otherOutputs } from "./outputs.js";

/** @typedef {import("./points.js").SavedPoints} SavedPoints */

const MOST_OPEN_FIELDS = 12;
const MOST_CLASSES = 10;
const MOST_REASONS = 6;

/** @param {Summary} summary */
export const formulasOf = (summary) => summary.terms ?? summary.subproblems;

/**
 * @param {Column} column
 * @param {Column | undefined} profile of the training table's column, for a typical value
 */
function cellField(column, profile) {
  const levels = profile?.commonest?.map(({ level }) => level).filter((one) => !one.endsWith("…"));
  const median = profile?.quantiles?.p50;
  const typical = median === undefined
    ? levels?.[0]
    : column.type === "date" ? cell(column, median) : Number(median.toPrecision(12));
  const { box, list } = suggesting(levels ?? [], { value: typical, placeholder: "missing" });
  const range = column.min != null && `${cell(column, column.min)} to ${cell(column, column.max)}`;
  const parse = column.type === "number" ? numberOrText : String;
  return {
    element: field(`column:${column.name}`, column.name, box, [range || column.type, list]),
    entry: () => [column.name, box.value.trim() === "" ? null : parse(box.value)],
  };
}

/** @type {(model: Model, explanation: Explanation) => Child} */
function reasons({ summary }, { terms, intercept, against, class: likeliest }) {
  const sorted = [...terms].sort((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const rest = sorted.slice(MOST_REASONS);
  /** @type {[Child, number][]} */
  const rows = sorted.slice(0, MOST_REASONS).map(({ term, contribution }) =>
    [typeset(formulasOf(summary)?.[term].formula ?? ""), contribution]);
  if (rest.length > 0) {
    const together = rest.reduce((sum, one) => sum + one.contribution, 0);
    rows.push([`${number(rest.length)} more`, together]);
  }
  rows.push(["Intercept", intercept]);
  return [
    h("h3", {}, likeliest === undefined
      ? "What it adds up from"
      : ["Why ", userText(likeliest), " is likelier than ", userText(against)]),
    table("Contributions", [
      { head: "Term", cell: ([term]) => term },
      {
        head: likeliest === undefined ? "Adds" : "Log-odds",
        kind: "figure",
        cell: ([, amount]) => span(amount < 0 ? "against" : "for", signed(amount)),
      },
    ], rows),
  ];
}

/** @type {(model: Model, reply: Predictions) => Child} */
function answer(model, reply) {
  const { predictions: [said] = [], probabilities, explanations, warnings } = reply;
  const chances = probabilities?.[0].map((share, index) =>
    ({ label: model.classes[index], share, text: percent(share), colour: seriesColour(index) }));
  const found = model.summary.classes?.find(({ name }) => name === said);
  return [
    said !== undefined && div("verdict", span("note", userText(model.target ?? "Class")),
      h("strong", {}, userText(typeof said === "number" ? number(said, 6) : said)),
      found && span("note", userText(found.description))),
    chances && bars(chances.sort((a, b) => b.share - a.share).slice(0, MOST_CLASSES)),
    !hasTarget(model.task) && otherOutputs(model, reply),
    warningList(warnings),
    explanations && reasons(model, explanations[0]),
  ];
}

/** @type {(model: Model, saved: SavedPoints) => Child} */
function tableCard({ id }, saved) {
  const point = saved.chooser();
  const words = { title: "Drop a table to predict", about: "You get the answers as CSV" };
  return card({ title: "A whole table" }, point.element, dropZone(words, async (file) => {
    const query = { format: "spreadsheet", operating_point: point.read() };
    const name = `${file.name.split(".")[0]}-predictions.csv`;
    await save(await call("POST", path`/models/${id}/predict`, { body: file, query }), name);
    return note("Downloaded ", userText(name), ".");
  }));
}

/** @type {(model: Model, dataset: Dataset | null, saved: SavedPoints) => Child} */
export function predictTab(model, dataset, saved) {
  const profiles = new Map(dataset?.columns.map((column) => [column.name, column]));
  const { summary } = model;
  const importances = new Map(Object.entries(summary.importances ?? summary.influences ?? {}));
  const fields = [...model.columns]
    .sort((a, b) => (importances.get(b.name) ?? 0) - (importances.get(a.name) ?? 0))
    .map((column) => cellField(column, profiles.get(column.name)));
  const elements = fields.map(({ element }) => element);
  const point = saved.chooser();
  const result = h("div", { class: "stack", "aria-live": "polite" },
    empty("No prediction yet", "Fill in a row. An empty field is a missing cell."));

  async function act() {
    const body = {
      rows: [Object.fromEntries(fields.map(({ entry }) => entry()))],
      operating_point: point.read() ?? undefined,
      explain: formulasOf(summary) && true,
    };
    try {
      fill(result, answer(model, await post(path`/models/${model.id}/predict`, { body })));
      result.scrollIntoView({ block: "nearest" });
    } catch (thrown) {
      fill(result, empty("No prediction"));
      throw thrown;
    }
  }

  const more = elements.slice(MOST_OPEN_FIELDS);
  return [
    div("columns top",
      card({ title: "A row" }, form({ submit: "Predict", act },
        div("fields", elements.slice(0, MOST_OPEN_FIELDS)),
        more.length > 0 && disclosure(`${number(more.length)} more`, div("fields", more)),
        point.element)),
      card({ title: "Prediction" }, result)),
    tableCard(model, saved),
  ];
}
