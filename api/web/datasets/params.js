// A field for each parameter that /learners describes, chosen by its type.

import { div, h } from "../lib/dom.js";
import { heading, plain } from "../lib/format.js";
import { checklist, field, input, numberOrText, select, suggesting } from "../ui/forms.js";

/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => unknown} read gives undefined to leave the value to the daemon
 * @property {Child} [extra] stands beside the help
 *
 * @typedef {(param: Param, value: unknown) => Control} MakeControl
 */

/** @param {unknown} value */
const asText = (value) => (value == null ? "" : plain(value));

/** @param {Param} param */
const placeholder = (param) =>
  asText(param.default) || (param.type === "share_or_dataset" ? "such as 0.2" : "optional");

/**
 * @param {string[]} choices
 * @param {unknown} value
 * @param {string} [blank] the label of choosing nothing, if that is allowed
 * @returns {Control}
 */
export function oneOf(choices, value, blank) {
  /** @type {[string, string][]} */
  const first = blank ? [["", blank]] : [];
  const element = select([...first, ...choices], asText(value));
  return { element, read: () => element.value || undefined };
}

/** @type {(choices: string[], value: unknown) => Control} */
export function someOf(choices, value) {
  const chosen = new Set(Array.isArray(value) ? value : []);
  const read = () => (chosen.size > 0 ? [...chosen] : undefined);
  return { element: checklist(choices, chosen), read };
}

/** @type {(parse: (text: string) => unknown) => MakeControl} */
const line = (parse) => (param, value) => {
  const element = input({ value: asText(value), placeholder: placeholder(param) });
  return { element, read: () => (element.value.trim() ? parse(element.value.trim()) : undefined) };
};

/** @type {MakeControl} */
function lines(_, value) {
  const element = h("textarea", { rows: 2, placeholder: "one on each line", spellcheck: "false" },
    Array.isArray(value) && value.join("\n"));
  return { element, read: () => element.value.split("\n").filter((one) => one.trim()) };
}

/**
 * Any type, even one of a later version, can be written as JSON or as one of its choices.
 * @type {MakeControl}
 */
function json({ choices = [] }, value) {
  const text = value == null || typeof value === "string" ? value : JSON.stringify(value);
  const { box, list } = suggesting(choices,
    { value: text === "[]" ? "" : text, placeholder: [...choices, "JSON"].join(" or ") });
  function read() {
    try {
      return JSON.parse(box.value);
    } catch {
      // A choice, or else a mistake for the daemon to explain.
      return box.value.trim() || undefined;
    }
  }
  return { element: box, read, extra: list };
}

/** @type {Record<string, MakeControl | undefined>} */
const BY_TYPE = {
  integer: line(numberOrText),
  number: line(numberOrText),
  share_or_dataset: line(numberOrText),
  string: line(String),
  strings: lines,
  choice: (param, value) => oneOf(param.choices ?? [], value ?? param.default,
    param.default === null ? "default" : undefined),
  choices: (param, value) => someOf(param.choices ?? [], value ?? param.default),
  boolean(param, value) {
    const { element, read } = oneOf(["true", "false"], value ?? param.default,
      param.default === null ? "default" : undefined);
    return { element, read: () => read() && read() === "true" };
  },
};

/**
 * @param {Param} param
 * @param {unknown} value to start with
 * @param {{prefix?: string, control?: Control}} options `prefix` is as in the API's errors
 */
export function paramField(param, value, { prefix = "", control } = {}) {
  const { element, read, extra } = control ?? (BY_TYPE[param.type] ?? json)(param, value);
  const name = prefix + param.name;
  const help = param.description.split("`")
    .map((part, at) => (at % 2 ? h("code", {}, part) : part));
  return {
    name: param.name,
    control: element,
    element: field(name, heading(param.name), element, [help, extra]),
    read,
  };
}

/** @typedef {ReturnType<typeof paramField>} ParamField */

/** @param {ParamField[]} fields */
export const valuesOf = (fields) =>
  Object.fromEntries(fields.map(({ name, read }) => [name, read()]));

/** @param {ParamField[]} fields */
export const grid = (fields) => div("fields", fields.map(({ element }) => element));
