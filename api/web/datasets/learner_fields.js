// The choice of a learner, and the fields of those of its parameters that apply.

import { div, fill } from "../lib/dom.js";
import { field, select } from "../ui/forms.js";
import { disclosure } from "../ui/parts.js";
import { grid, paramField, valuesOf } from "./params.js";

/** @typedef {Record<string, unknown>} Values */

const prefix = "params.";

/**
 * The parameters of the variant that `values` choose, with the defaults that they have there.
 * @type {(learner: Learner, values: Values) => Param[]}
 */
function paramsFor({ params, variants }, values) {
  const chief = params.find(({ name }) => name === variants?.parameter);
  if (!variants || !chief) {
    return params;
  }
  const defaults = variants.defaults[String(values[chief.name] ?? chief.default)];
  return [chief, ...params.filter(({ name }) => name in defaults)
    .map((param) => ({ ...param, default: defaults[param.name] }))];
}

/**
 * The values that are not just defaults, and so should outlast a change of variant.
 * @type {(learner: Learner, values: Values) => Values}
 */
const deliberate = (learner, values) => Object.fromEntries(paramsFor(learner, values)
  .filter((param) => JSON.stringify(values[param.name]) !== JSON.stringify(param.default))
  .map(({ name }) => [name, values[name]]));

/**
 * @param {Catalogue} catalogue
 * @param {JobRequest} start
 * @param {(learner: Learner) => void} chosen hears of the first learner too
 * @returns {{content: Child, read: () => object}}
 */
export function learnerFields({ items }, start, chosen) {
  const chooser = select(items.map(({ name }) => name),
    start.learner ?? items.find((learner) => learner.default)?.name);
  const [about, place] = [div(""), div("")];
  /** @type {import("./params.js").ParamField[]} */
  let fields = [];

  /** @param {Values} values */
  function show(values) {
    const learner = items[chooser.selectedIndex];
    const params = paramsFor(learner, values);
    fields = params.map((param) => paramField(param, values[param.name], { prefix }));
    chosen(learner);
    fill(about, learner.description);
    fill(place, grid(fields));
    const variant = learner.variants && fields[0];
    variant?.control.addEventListener("change", () => {
      const before = valuesOf(fields);
      const kept = deliberate(learner, { ...before, [variant.name]: values[variant.name] });
      show({ ...kept, ...valuesOf([variant]) });
      fields[0].control.focus();
    });
  }

  chooser.addEventListener("change", () => show({}));
  show(deliberate(items[chooser.selectedIndex], start.params ?? {}));
  return {
    content: [field("learner", "Learner", chooser, about), disclosure("Parameters", place)],
    read: () => ({ learner: chooser.value, params: valuesOf(fields) }),
  };
}
