// What a job was asked to do.

import { heading, plain } from "../lib/format.js";
import { datasetName } from "../lib/names.js";
import { pageOf } from "../lib/router.js";
import { facts, link } from "../ui/parts.js";

/**
 * The fields and parameters that have a value, as text.
 * @param {JobRequest} request
 */
export function settingsOf({ params, ...fields }) {
  return new Map([...Object.entries(fields), ...Object.entries(params ?? {})]
    .filter(([name, value]) => !["kind", "name"].includes(name) && value !== null &&
      !(Array.isArray(value) && value.length === 0))
    .map(([name, value]) => [name, plain(value)]));
}

/** @type {(name: string, text: string) => Child} */
export function setting(name, text) {
  if (name === "dataset") {
    return link(pageOf("datasets", text), datasetName(text));
  }
  return name === "model" ? link(pageOf("models", text), text) : text;
}

/** @param {JobRequest} request */
export const requestFacts = (request) =>
  facts([...settingsOf(request)].map(([name, text]) => [heading(name), setting(name, text)]));
