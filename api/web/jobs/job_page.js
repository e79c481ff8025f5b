// One job, as it runs and once it has ended.

import { call, get, path, save } from "../lib/api.js";
import { div, fill, h } from "../lib/dom.js";
import { count, duration, moment, words } from "../lib/format.js";
import { repeat } from "../lib/live.js";
import { jobName, methodName } from "../lib/names.js";
import { go, pageOf } from "../lib/router.js";
import { foldsCard } from "../models/folds.js";
import { scoreStats } from "../models/scores.js";
import { button, deleteButton } from "../ui/actions.js";
import {
  card, disclosure, dotted, faultSlot, linkButton, note, notice, pageHead, warningList,
} from "../ui/parts.js";
import { learningCurves } from "./learning_curves.js";
import { requestFacts } from "./request.js";
import { cancelButton, progressView, stateBadge } from "./status.js";

/** @param {string} reason */
const whyItStopped = (reason) =>
  (reason === "trees" ? "every tree was grown" : `stopped: ${words(reason)}`);

/** @param {Job} job */
function outcome({ id, kind, result, stats }) {
  if (!result) {
    return null;
  }
  if (kind !== "train") {
    const download = async () => save(
      await call("GET", path`/jobs/${id}/predictions`, { query: { format: "spreadsheet" } }),
      "predictions.csv");
    return [
      scoreStats({ test: /** @type {Metrics} */ (result.metrics) }),
      div("row", button(`Download ${count(result.rows ?? 0, "prediction")}`, download,
        { class: "primary" })),
    ];
  }
  return [
    scoreStats(/** @type {MetricSets} */ (result.metrics)),
    div("row", linkButton(pageOf("models", result.model), "Open the model", "primary"),
      note(dotted(`Fitted in ${duration(stats?.fit_seconds)} on ${stats?.devices?.join(", ")}`,
        result.stop_reason && whyItStopped(result.stop_reason)))),
  ];
}

/** @param {Job} job */
const afterwards = ({ id, kind, request }) => [
  kind === "train" && request.dataset && linkButton(
    pageOf("datasets", request.dataset) + path`?job=${id}`, "Change and train again"),
  deleteButton("this job", "Its model and its dataset stay.", async () => {
    await call("DELETE", path`/jobs/${id}`);
    go("#/jobs");
  }),
];

/** @param {Visit} visit */
export async function jobPage({ id, signal }) {
  /** @type {Job} */
  let shown = await get(path`/jobs/${id}`, { signal });
  const state = h("span", { role: "status" });
  const progress = progressView();
  const cancel = cancelButton(shown, show);
  const [actions, ending, warnings] = [div("row", cancel), div("stack slot"), div("slot")];
  const folds = div("slot");
  const [fault, report] = faultSlot();

  /** @param {Job} job */
  function show(job, isFirst = false) {
    if (shown.done && !isFirst) {
      return;
    }
    if (isFirst || job.state !== shown.state || job.warnings.length !== shown.warnings.length) {
      fill(state, stateBadge(job));
      fill(warnings, warningList(job.warnings));
    }
    shown = job;
    progress.show(job);
    if (job.done) {
      progress.element.hidden = job.state !== "cancelled";
      const hadFocus = document.activeElement === cancel;
      fill(actions, afterwards(job));
      if (hadFocus) {
        document.querySelector("h1")?.focus();
      }
      fill(ending, job.error && notice(job.error), outcome(job));
      fill(folds, foldsCard(/** @type {MetricSets} */ (job.result?.metrics)));
    }
  }

  show(shown, true);
  repeat(signal, async () => {
    if (!shown.done) {
      show(await get(path`/jobs/${id}`, { query: { wait: 0.5 }, signal }));
    }
    return shown.done ? null : 100;
  }, report);

  return [
    pageHead(jobName(shown), dotted(methodName(shown.request), moment(shown.created_at)), actions),
    fault,
    card({ title: "Status", tools: state }, progress.element, ending),
    warnings,
    folds,
    learningCurves(id, signal),
    div("card", disclosure("Request", requestFacts(shown.request))),
  ];
}
