// What a smaller model would cost, and the way to get one.

import { path, post } from "../lib/api.js";
import { div } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { metricsIn } from "../lib/metrics.js";
import { modelName } from "../lib/names.js";
import { go, pageOf } from "../lib/router.js";
import { lineChart } from "../ui/chart.js";
import { field, form, select } from "../ui/forms.js";

/** @param {Model[]} models */
export function sizeChart(models) {
  const curves = models.map(({ summary }) => summary.size_curve ?? []);
  const [metric] = metricsIn(...curves.flat());
  const terms = curves.flat().map((size) => size.terms);
  return metric && terms.length > 1 && lineChart("Size and quality",
    { title: "Terms", isCount: true, logarithmic: Math.max(...terms) > 30 * Math.min(...terms) },
    { title: `${metric.label}, held out`, write: metric.write },
    curves.map((sizes, colour) => ({
      colour,
      label: modelName(models[colour]),
      look: /** @type {const} */ ("dotted"),
      points: sizes.flatMap((size) => {
        const y = size[metric.name];
        return y == null ? [] : { x: size.terms, y };
      }),
    })).filter(({ points }) => points.length > 0)).element;
}

/** @param {Model} model */
function smallerForm({ id, summary: { size_curve: sizes = [] } }) {
  const smaller = sizes.slice(0, -1).reverse();
  const [metric] = metricsIn(...sizes);
  const size = select(smaller.map((one) =>
    [String(one.terms), `${count(one.terms, "term")}: ${metric.write(one[metric.name])}`]));
  async function act() {
    /** @type {Model} */
    const made = await post(path`/models/${id}/smaller`, { body: { max_terms: +size.value } });
    go(pageOf("models", made.id));
  }
  return smaller.length > 0 && div("inline",
    form({ submit: "Keep it as a model", writes: true, act },
      field("max_terms", "A smaller version", size)));
}

/** @type {Picture} */
export const sizeCurve = {
  title: "Size and quality",
  member: "size_curve",
  draw: (model) => {
    const chart = sizeChart([model]);
    return chart && [chart, smallerForm(model)];
  },
};
