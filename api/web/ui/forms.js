// Labelled fields, and forms that show an error beside the field that it names.

import { problemOf } from "../lib/api.js";
import { div, fill, h, newId, userText } from "../lib/dom.js";
import { needsFullToken, whileBusy } from "./actions.js";
import { notice } from "./parts.js";

/** @typedef {import("../lib/dom.js").Attributes} Attributes */

/**
 * @param {string} name as the API's errors give it, such as "params.population"
 * @param {Child} label
 * @param {HTMLElement} control an input, or a group of them
 * @param {Child} [help]
 */
export function field(name, label, control, help) {
  const [labelId, helpId] = [newId(), newId()];
  control.id = newId();
  control.setAttribute("aria-labelledby", labelId);
  control.setAttribute("aria-describedby", helpId);
  return h("div", { class: "field", "data-field": name },
    h("label", { id: labelId, for: "labels" in control ? control.id : null }, userText(label)),
    control,
    h("div", { id: helpId, class: "help" }, help));
}

/** @param {Attributes} attributes */
export const input = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/**
 * A text box that offers values without insisting on them.
 * @param {string[]} suggestions
 * @param {Attributes} attributes
 */
export function suggesting(suggestions, attributes = {}) {
  const list = h("datalist", { id: newId() }, suggestions.map((value) => h("option", { value })));
  return { list, box: input({ list: suggestions.length > 0 && list.id, ...attributes }) };
}

/**
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string} [chosen]
 * @param {Attributes} attributes
 */
export function select(choices, chosen, attributes = {}) {
  return h("select", attributes, choices.map((choice) => {
    const [value, label] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, label);
  }));
}

const MOST_BOXES = 100;

/**
 * Checkboxes that keep `chosen` up to date. A long list gets a search box.
 * @param {string[]} names
 * @param {Set<string>} chosen
 */
export function checklist(names, chosen) {
  const boxes = div("checklist");
  /** @param {string} name */
  const box = (name) => h("label", {},
    h("input", {
      type: "checkbox",
      value: name,
      checked: chosen.has(name),
      onchange: () => chosen.delete(name) || chosen.add(name),
    }),
    userText(name));
  const show = (text = "") => {
    const found = names.filter((name) => name.toLowerCase().includes(text.toLowerCase()));
    const shown = found.filter((name, index) => index < MOST_BOXES || chosen.has(name));
    fill(boxes, shown.map(box),
      shown.length < found.length && div("note", "Search to find the others."));
  };
  show();
  const search = input({ type: "search", placeholder: "Search", "aria-label": "Search the list" });
  search.addEventListener("input", () => show(search.value));
  // Enter would submit the form around it.
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  return h("div", { role: "group", class: "stack tight" }, names.length > 24 && search, boxes);
}

/**
 * A number if the text is one. Other text is sent as it is, for the daemon to explain.
 * @param {string} text
 */
export const numberOrText = (text) =>
  /^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$/i.test(text) && Number.isFinite(Number(text))
    ? Number(text)
    : text;

/** @param {HTMLElement} within */
function clearProblems(within) {
  within.querySelectorAll("[data-problem]").forEach((shown) => shown.remove());
  within.querySelectorAll("[aria-invalid]").forEach((one) => one.removeAttribute("aria-invalid"));
}

/**
 * @param {HTMLElement} within
 * @param {Problem} problem
 */
export function showProblem(within, problem) {
  const fields = [...within.querySelectorAll("[data-field]")];
  // An error about "operating_points[0].name" belongs to the field "operating_points".
  // One about "params.terms.age" belongs to "params.terms".
  const steps = problem.field?.split(/[.[]/) ?? [];
  const names = [problem.field, `column:${problem.column}`, steps.slice(0, 2).join("."), steps[0]];
  const place = names
    .map((name) => fields.find((one) => one.getAttribute("data-field") === name))
    .find(Boolean);
  const shown = notice(problem);
  shown.toggleAttribute("data-problem");
  (place?.querySelector(".help") ?? within).append(shown);
  for (let fold = place?.closest("details"); fold; fold = fold.parentElement?.closest("details")) {
    fold.open = true;
  }
  const control = place?.querySelector("input, select, textarea");
  if (control instanceof HTMLElement) {
    control.setAttribute("aria-invalid", "true");
    control.focus();
  }
  shown.scrollIntoView({ block: "nearest" });
}

/**
 * @param {{submit: string, writes?: boolean, act: () => Promise<unknown>}} action
 * @param {Child[]} content
 */
export function form({ submit, writes, act }, ...content) {
  const send = h("button", { class: "primary", ...(writes && needsFullToken()) }, submit);
  const made = h("form", { class: "stack", novalidate: true }, content,
    div("row", send, send.disabled && div("note", "Your token is read-only.")));
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(send, () => {
      clearProblems(made);
      return act();
    }).catch((thrown) => showProblem(made, problemOf(thrown)));
  });
  return made;
}
