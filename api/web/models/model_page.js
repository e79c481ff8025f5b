// One model: what it is, how good it is, and ways to use it.

import { requestFacts } from "../jobs/request.js";
import { call, get, path } from "../lib/api.js";
import { div, h, userText } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { methodName, modelName } from "../lib/names.js";
import { go, pageOf } from "../lib/router.js";
import { pictures } from "../pictures/index.js";
import { deleteButton } from "../ui/actions.js";
import { card, dotted, facts, later, link, linkButton, pageHead } from "../ui/parts.js";
import { tabs } from "../ui/tabs.js";
import { aliasesCard } from "./aliases.js";
import { costsCard } from "./costs.js";
import { downloadsCard } from "./downloads.js";
import { foldsCard } from "./folds.js";
import { savedPoints } from "./points.js";
import { predictTab } from "./predict.js";
import { confusionCard, metricsCard, ownFigures, scoreStats } from "./scores.js";

/** @param {Model} model */
function originTab(model) {
  /** @type {[Child, Child][]} */
  const pairs = [
    ["Id", h("code", {}, model.id)],
    ["Made", `${moment(model.created_at)}, by evolvd ${model.version}`],
    ["Job", model.job && link(pageOf("jobs", model.job), model.job)],
    ["Cut from", model.parent && link(pageOf("models", model.parent), model.parent)],
    ["Imported from", model.imported_from && h("code", {}, model.imported_from)],
    ["Table's SHA-256", model.sha256 && h("code", {}, model.sha256)],
  ];
  return [
    card({ title: "Origin" }, facts(pairs.filter(([, value]) => value))),
    card({ title: "Request" }, requestFacts(model.request)),
  ];
}

/**
 * A model outlives its table, and an imported one comes without it.
 * @type {(model: Model, signal: AbortSignal) => Promise<Dataset | null>}
 */
const tableOf = ({ request }, signal) =>
  get(path`/datasets/${request.dataset ?? "none"}`, { signal }).catch(() => null);

/** @param {Visit} visit */
export async function modelPage({ id, query, signal }) {
  /** @type {Model} */
  const model = await get(path`/models/${id}`, { signal });
  const { request } = model;
  const [saved, dataset] = await Promise.all([savedPoints(model, signal), tableOf(model, signal)]);

  return [
    pageHead(modelName(model),
      dotted(methodName(request),
        model.target == null ? model.task : ["predicts ", userText(model.target)],
        count(model.columns.length, "input"), moment(model.created_at)),
      dataset && linkButton(
        pageOf("datasets", dataset.id) + path`?model=${model.id}`, "Change and train again"),
      deleteButton("this model", model.task === "classification"
        ? "Its operating points go with it."
        : "Its job and its dataset stay.", async () => {
        await call("DELETE", path`/models/${model.id}`);
        go("#/models");
      })),
    scoreStats(model.metrics, ...ownFigures(model)),
    tabs("The model's parts", [
      { name: "model", title: "Model", build: () => pictures(model, signal) },
      {
        name: "quality",
        title: "Quality",
        build: () => [
          model.task === "classification" && later(costsCard(model, saved, signal)),
          div("columns", confusionCard(model), metricsCard(model)),
          foldsCard(model.metrics),
        ],
      },
      { name: "predict", title: "Predict", build: () => predictTab(model, dataset, saved) },
      {
        name: "deploy",
        title: "Deploy",
        build: () => div("columns top",
          later(downloadsCard(model, saved, signal)), later(aliasesCard(model, saved, signal))),
      },
      { name: "origin", title: "Origin", build: () => originTab(model) },
    ], query.get("tab")),
  ];
}
