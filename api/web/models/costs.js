// The slider that trades false alarms for misses, and moves a point along the curves.

import { div, fill, h, span, userText } from "../lib/dom.js";
import { fixed, number, percent } from "../lib/format.js";
import { describeRows } from "../lib/metrics.js";
import { toast } from "../ui/actions.js";
import { DIAGONAL } from "../ui/chart.js";
import { field, form, input, select } from "../ui/forms.js";
import { card, empty, stats } from "../ui/parts.js";
import { cheapest, classCurves, prChart, rarest, rocChart } from "./curves.js";
import { thresholdText } from "./points.js";

const RATIOS = [1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000];

/** @param {number} step of the slider; misses are dearer above 0 */
const costsAt = (step) =>
  ({ cost_fp: RATIOS[Math.max(-step, 0)], cost_fn: RATIOS[Math.max(step, 0)] });

/** @param {number} step */
function inWords(step) {
  const [dear, cheap] = step > 0 ? ["miss", "false alarms"] : ["false alarm", "misses"];
  return step === 0
    ? "A miss costs the same as a false alarm"
    : `A ${dear} costs as much as ${number(RATIOS[Math.abs(step)])} ${cheap}`;
}

/** @type {(x: number, y: number) => import("../ui/chart.js").Series} */
const marker = (x, y) => ({ label: "Operating point", look: "marker", points: [{ x, y }] });

/**
 * @param {Model} model
 * @param {import("./points.js").SavedPoints} saved
 * @param {AbortSignal} signal
 */
export async function costsCard(model, saved, signal) {
  const all = await classCurves(model.id, signal);
  if (all.length === 0) {
    return empty("No curves", "The held-out rows are all of one class.");
  }
  const positive = select(all.map(({ name }) => name), rarest(all).name);
  const last = RATIOS.length - 1;
  const slider = h("input", { type: "range", min: -last, max: last, value: 0 });
  const name = input({ placeholder: "such as careful" });
  const [roc, pr] = [rocChart(), prChart()];
  const [verdict, figures, rocTitle, prTitle] = [h("strong"), div(""), h("h3"), h("h3")];

  function show() {
    const curves = all[positive.selectedIndex];
    const point = cheapest(curves, costsAt(slider.valueAsNumber));
    const chance = [0, 1].map((x) => ({ x, y: curves.prior }));
    verdict.textContent = inWords(slider.valueAsNumber);
    slider.setAttribute("aria-valuetext", verdict.textContent);
    fill(rocTitle, "ROC ", span("note", `AUC ${fixed(curves.auc)}`));
    fill(prTitle, "Precision-recall ", span("note", `average ${fixed(curves.averagePrecision)}`));
    roc.show([{ label: curves.name, points: curves.roc }, DIAGONAL, marker(point.fpr, point.tpr)]);
    pr.show([{ label: curves.name, points: curves.pr }, { ...DIAGONAL, points: chance },
      marker(point.tpr, point.precision ?? 1)]);
    const label = userText(curves.name);
    fill(figures, stats([
      { label: "Threshold", value: thresholdText(point.threshold), detail: ["to say ", label] },
      { label: "Recall", value: percent(point.tpr), detail: "of the class is found" },
      { label: "False alarms", value: percent(point.fpr), detail: "of the other rows" },
      { label: "Precision", value: percent(point.precision), detail: "of alarms are right" },
      { label: "Cost", value: number(point.risk, 3), detail: "for each row" },
    ]));
  }

  async function act() {
    const costs = costsAt(slider.valueAsNumber);
    await saved.add({ name: name.value.trim() || null, positive: positive.value, ...costs });
    toast(`Saved ${name.value}.`);
    name.value = "";
  }

  positive.addEventListener("change", show);
  slider.addEventListener("input", show);
  show();
  return card({
    title: "Operating point",
    about: `Say what mistakes cost, to get the best threshold on ${describeRows(all[0].rows)}.`,
  },
  div("steering",
    field("positive", "Class to find", positive),
    field("cost_fn", "Costs", slider, verdict)),
  figures,
  div("columns", div("", rocTitle, roc.element), div("", prTitle, pr.element)),
  div("inline",
    form({ submit: "Save this point", writes: true, act }, field("name", "Name", name))),
  saved.list());
}
