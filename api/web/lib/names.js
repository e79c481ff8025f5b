// What to call an item. The daemon knows no file names, so this browser remembers them.

import { shortId } from "./format.js";
import { forBrowser } from "./storage.js";

/** @type {(id: string, name: string | null) => void} */
export const setFileName = (id, name) => forBrowser.set(`file.${id}`, name);

/** @param {string} id */
export const datasetName = (id) => forBrowser.get(`file.${id}`) ?? `Dataset ${shortId(id)}`;

/** @param {ModelEntry} model */
export function modelName({ name, target, learner, parent }) {
  const title = name ?? (target == null ? `${learner} model` : `Model of ${target}`);
  return parent ? `${title} (smaller)` : title;
}

/** @param {Job} job */
export function jobName({ request, kind }) {
  const training = request.target ? `Learn ${request.target}` : `Train ${request.learner}`;
  return request.name ?? (kind === "train" ? training : "Predict a table");
}

/**
 * The learner, with its strategy if it has one.
 * @param {JobRequest} request
 */
export const methodName = ({ learner, params }) =>
  [learner, params?.strategy].filter(Boolean).join(" · ");
