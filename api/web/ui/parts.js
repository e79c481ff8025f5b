// The small pieces that pages are made of.

import { problemOf } from "../lib/api.js";
import { div, fill, h, newId, span, userText } from "../lib/dom.js";

/**
 * @param {Child} title
 * @param {Child} about a line under the title
 * @param {Child[]} actions
 */
export function pageHead(title, about, ...actions) {
  return h("header", { class: "page-head" },
    div("", h("h1", { tabindex: -1 }, userText(title)), about && div("about", about)),
    actions.length > 0 && div("row", actions));
}

/**
 * @param {{title: string, about?: Child, tools?: Child}} head
 * @param {Child[]} content
 */
export function card({ title, about, tools }, ...content) {
  const id = newId();
  return h("section", { class: "card", "aria-labelledby": id },
    h("header", {},
      div("", h("h2", { id }, title), about && h("p", { class: "note" }, about)),
      tools && div("row", tools)),
    content);
}

/** @type {(text: Child, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => span(`badge ${tone}`, text);

/** @type {(href: string, text: Child) => HTMLElement} */
export const link = (href, text) => h("a", { href }, userText(text));

/** @type {(href: string, text: string, classes?: string) => HTMLElement} */
export const linkButton = (href, text, classes = "") =>
  h("a", { href, class: `button ${classes}` }, text);

/** @param {Child[]} content */
export const note = (...content) => h("p", { class: "note" }, content);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const empty = (title, ...advice) => div("empty", h("strong", {}, title), advice);

export const loading = () =>
  h("div", { class: "loading", role: "status" }, span("unseen", "Loading"), div(""), div(""));

/** @type {(summary: Child, ...content: Child[]) => HTMLDetailsElement} */
export const disclosure = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), content);

/** @param {[Child, Child][]} pairs */
export function facts(pairs) {
  return h("dl", { class: "facts" },
    pairs.map(([term, value]) => div("", h("dt", {}, term), h("dd", {}, userText(value)))));
}

/** @param {{label: string, value: string, detail?: Child}[]} figures */
export function stats(figures) {
  return h("dl", { class: "stats" }, figures.map(({ label, value, detail }) =>
    div("", h("dt", {}, label), h("dd", { "data-stat": label }, value),
      detail && h("dd", { class: "note" }, detail))));
}

/** @param {Child[]} items short facts, on one line */
export const dotted = (...items) =>
  span("dotted", items.map((item) => item && span("", item)));

/** @param {number} index of a class or a series */
export const seriesColour = (index) => `var(--series-${(index % 8) + 1})`;

/** @type {(text: Child, index: number) => HTMLElement} */
export const keyed = (text, index) =>
  h("span", { class: "keyed", "--colour": seriesColour(index) }, userText(text));

/** @param {{label: Child, share: number, text: string, colour?: string}[]} items */
export function bars(items) {
  return h("ul", { class: "bars" }, items.map(({ label, share, text, colour }) =>
    h("li", {}, span("label", userText(label)),
      h("span", { class: "bar", "--share": share, "--colour": colour ?? "var(--accent)" }),
      span("figure", text))));
}

/** @param {string} text */
const sentence = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);

/**
 * The API's messages often start with a field's name, so their case is left as it is.
 * @param {Problem} problem
 * @param {"error" | "warning"} tone
 */
export function notice({ message, hint }, tone = "error") {
  return h("div", { class: `notice ${tone}`, role: tone === "error" ? "alert" : null },
    h("strong", {}, tone === "error" ? "Error" : "Warning"),
    div("", userText(sentence(message)), hint && div("hint", "Hint: ", userText(sentence(hint)))));
}

/** @param {unknown} thrown */
export const faultNotice = (thrown) => notice(problemOf(thrown));

/** @param {Problem[] | undefined} warnings */
export const warningList = (warnings) =>
  warnings?.length ? div("stack tight", warnings.map((one) => notice(one, "warning"))) : null;

/**
 * A place for the fault of something that is being retried. It is announced only when it changes.
 * @returns {[HTMLElement, (fault: unknown) => void]}
 */
export function faultSlot() {
  const slot = div("slot");
  return [slot, (fault) => {
    const content = fault ? faultNotice(fault) : null;
    if ((content?.textContent ?? "") !== slot.textContent) {
      fill(slot, content);
    }
  }];
}

/**
 * A placeholder that gives way to the content, or to its error.
 * @param {Promise<Child>} content
 */
export function later(content) {
  const place = div("stack slot", loading());
  content.then((ready) => fill(place, ready), (thrown) => fill(place, faultNotice(thrown)));
  return place;
}
