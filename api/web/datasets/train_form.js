// The form that starts a training job. Its fields are those that /learners lists.

import { post } from "../lib/api.js";
import { go, pageOf } from "../lib/router.js";
import { hasTarget } from "../lib/tasks.js";
import { form } from "../ui/forms.js";
import { disclosure } from "../ui/parts.js";
import { learnerFields } from "./learner_fields.js";
import { grid, oneOf, paramField, someOf, valuesOf } from "./params.js";

const OWN_FIELDS = ["kind", "dataset", "learner", "params"];
const FIRST_FIELDS = ["target", "task", "ignore", "test", "cross_validation", "name"];
const COLUMN_FIELDS = ["weight", "group", "order_by"];
const TARGET_FIELDS = ["target", "task", "class_weight", "cross_validation", "operating_points"];
const MOST_NUMBERS_AS_CLASSES = 20;

/** @param {Column | undefined} column */
const taskFor = (column) =>
  (column?.type === "number" && (column.distinct ?? 0) > MOST_NUMBERS_AS_CLASSES
    ? "regression"
    : "classification");

/**
 * Predict the last column, without the columns that the daemon warned of.
 * @param {Dataset} dataset
 * @returns {JobRequest}
 */
function firstGuess({ columns, warnings }) {
  const ignore = warnings.flatMap((warning) => warning.ignore ?? []);
  const target = columns.filter(({ name }) => !ignore.includes(name)).at(-1);
  return { target: target?.name, task: taskFor(target), ignore };
}

/**
 * @param {Dataset} dataset
 * @param {Catalogue} catalogue
 * @param {Device[]} devices
 * @param {JobRequest} start such as an earlier request
 */
export function trainForm(dataset, catalogue, devices, start = firstGuess(dataset)) {
  const names = dataset.columns.map(({ name }) => name);
  const aim = start.target == null ? firstGuess(dataset) : start;
  const gpus = devices.filter(({ kind }) => kind === "cuda");
  const places = new Set(["auto", ...devices.map(({ name }) => name),
    ...(gpus.length > 0 ? ["cuda", "all"] : [])]);

  /** @param {Param} param */
  function controlFor({ name, choices = [] }) {
    if (name === "target" || name === "task") {
      return oneOf(name === "task" ? choices.filter(hasTarget) : names, aim[name]);
    }
    if (COLUMN_FIELDS.includes(name)) {
      return oneOf(names, start[name], "none");
    }
    if (name === "ignore") {
      return someOf(names, start.ignore);
    }
    return name === "device" ? oneOf([...places], start.device) : undefined;
  }

  const fields = catalogue.request.train.filter(({ name }) => !OWN_FIELDS.includes(name))
    .map((param) => paramField(param, start[param.name], { control: controlFor(param) }));
  const first = FIRST_FIELDS.flatMap((name) => fields.filter((one) => one.name === name));
  const [target, task] = first.map(({ control }) => /** @type {HTMLSelectElement} */ (control));
  target.addEventListener("change", () => {
    task.value = taskFor(dataset.columns.find(({ name }) => name === target.value));
  });
  const learner = learnerFields(catalogue, start, ({ tasks }) => fields.forEach((one) => {
    one.element.hidden = TARGET_FIELDS.includes(one.name) && !tasks.some(hasTarget);
  }));

  async function act() {
    const shown = fields.filter(({ element }) => !element.hidden);
    const body = { ...valuesOf(shown), ...learner.read(), dataset: dataset.id };
    /** @type {Job} */
    const job = await post("/jobs", { body });
    go(pageOf("jobs", job.id));
  }

  return form({ submit: "Train", writes: true, act },
    grid(first),
    learner.content,
    disclosure("More options", grid(fields.filter((one) => !first.includes(one)))));
}
