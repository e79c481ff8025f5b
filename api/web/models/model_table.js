// Models, a row each.

import { div, h, userText } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { headline } from "../lib/metrics.js";
import { methodName, modelName } from "../lib/names.js";
import { pageOf } from "../lib/router.js";
import { empty, link } from "../ui/parts.js";
import { table } from "../ui/tables.js";

/** @typedef {import("../ui/tables.js").TableColumn<ModelEntry>} ModelColumn */

/** @param {ModelEntry} model */
export const modelLink = (model) => link(pageOf("models", model.id), modelName(model));

/** @param {ModelEntry} model */
const subject = ({ target, task, classes }) =>
  (task === "clustering" ? count(classes.length, "class", "classes") : userText(target ?? task));

/** @param {ModelEntry} model */
function score(model) {
  const best = headline(model.metrics);
  return best && [
    h("strong", {}, `${best.metric.label} ${best.value}`), div("note minor", best.rows),
  ];
}

/**
 * @param {ModelEntry[]} models
 * @param {ModelColumn[]} first columns to put before the usual ones
 */
export const modelTable = (models, first = []) => (models.length === 0
  ? empty("No models yet", "Drop a table, and train one.")
  : table("Models", [
    ...first,
    { head: "Model", cell: (model) => [modelLink(model), div("note", methodName(model.request))] },
    { head: "Predicts", kind: "minor", cell: subject },
    { head: "Score", kind: "figure", cell: score },
    { head: "Made", kind: "figure minor", cell: (model) => moment(model.created_at) },
  ], models));
