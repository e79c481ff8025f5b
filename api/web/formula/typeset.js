// Sets a formula as mathematics. It is HTML because browsers neither break MathML into lines nor
// stretch its signs without a font that many systems lack.

import { div, h, span, svg, userText } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { disclosure } from "../ui/parts.js";
import { parseFormula } from "./parse.js";

/** @typedef {import("./parse.js").Formula} Formula */

/**
 * @typedef {object} Piece a part of a formula, once set
 * @property {Child} content
 * @property {number} binding how tightly it holds together
 * @property {number} lines its height, in lines of text
 *
 * @typedef {{name: Child, entries: Formula[]}} Lookup
 */

const [SUM, SIGN, PRODUCT, POWER, ATOM] = [0, 1, 2, 3, 4];
const MOST_OPEN_ENTRIES = 12;
const LONGEST_UNBROKEN = 24;

/** @type {(content: Child, binding?: number, ...parts: Piece[]) => Piece} */
const piece = (content, binding = ATOM, ...parts) =>
  ({ content, binding, lines: Math.max(1, ...parts.map(({ lines }) => lines)) });

/** @param {string} text */
const withMinus = (text) => text.replace("-", "−");

/** @param {string} text */
function numeral(text) {
  const [digits, exponent] = text.split(/e/i);
  if (!exponent) {
    return piece(withMinus(digits));
  }
  const power = ["10", h("sup", {}, withMinus(String(Number(exponent))))];
  return piece(span("unbroken", digits !== "1" && `${withMinus(digits)} × `, power), PRODUCT);
}

/** @type {(inner: Piece, marks?: string, label?: Child) => Piece} */
function fenced(inner, marks = "()", label = null) {
  const [open, close] = [...marks].map((mark) => (inner.lines > 1 || mark === "|"
    ? h("span", { class: inner.lines > 1 ? "fence tall" : "fence", "--lines": inner.lines }, mark)
    : mark));
  const group = span("", span("unbroken", label, open), inner.content, close);
  group.classList.toggle("unbroken", (group.textContent ?? "").length <= LONGEST_UNBROKEN);
  return piece(group, ATOM, inner);
}

/** @type {(inner: Piece, binding: number) => Piece} */
const atLeast = (inner, binding) => (inner.binding < binding ? fenced(inner) : inner);

/** @type {(operator: string, left: Piece, right: Piece) => Piece} */
function operation(operator, left, right) {
  if (operator === "/") {
    const content = span("fraction", span("", left.content), span("", right.content));
    return { content, binding: POWER, lines: left.lines + right.lines };
  }
  if (operator === "*") {
    const first = atLeast(left, SIGN);
    const content = [first.content, span("times", "·"), h("wbr"), atLeast(right, PRODUCT).content];
    return piece(content, Math.min(first.binding, PRODUCT), left, right);
  }
  const sign = span("operator", `${withMinus(operator)}\u00a0`);
  return piece([left.content, " ", sign, atLeast(right, PRODUCT).content], SUM, left, right);
}

/** @param {Piece} inner */
function root(inner) {
  const sign = svg("svg", { viewBox: "0 0 10 20", preserveAspectRatio: "none" },
    svg("path", { d: "M0 13 2.5 11.5 6 20 10 0" }));
  return piece(span("root", sign, span("", inner.content)), POWER, inner);
}

/**
 * @param {string} name
 * @param {Formula[]} inputs
 * @param {Lookup[]} lookups receives the tables that the formula refers to
 * @returns {Piece}
 */
function call(name, inputs, lookups) {
  const first = set(inputs[0], lookups);
  if (name === "lookup") {
    const index = lookups.length + 1;
    const symbol = () => [h("i", {}, "f"), h("sub", {}, index), fenced(set(inputs[0], [])).content];
    lookups.push({ name: symbol(), entries: inputs.slice(1) });
    return piece(symbol());
  }
  const rest = inputs.slice(1).map((input) => set(input, lookups));
  const label = span("function", name === "log" ? "ln" : name);
  switch (name) {
    case "is":
      return fenced(piece([first.content, " = ", rest[0].content]), "[]");
    case "missing":
      return fenced(piece([first.content, span("function", " is missing")]), "[]");
    case "fill":
      return piece([first.content, h("sub", { class: "filled" }, "or\u00a0", rest[0].content)],
        POWER);
    case "abs":
      return fenced(first, "||");
    // These two take their input's size, which the bars show.
    case "sqrt":
      return root(fenced(first, "||"));
    case "log":
      return piece(fenced(first, "||", label).content, POWER, first);
    default: {
      const list = piece([first.content, rest.map((one) => [", ", one.content])], SUM, first,
        ...rest);
      return piece(fenced(list, "()", label).content, POWER, list);
    }
  }
}

/**
 * @param {Formula} node
 * @param {Lookup[]} lookups
 * @returns {Piece}
 */
function set(node, lookups) {
  switch (node.kind) {
    case "number":
      return numeral(node.text);
    case "column":
      return piece(h("var", {}, userText(node.name)));
    case "level":
      return piece(span("level", userText(node.name)));
    case "negative": {
      const of = atLeast(set(node.of, lookups), PRODUCT);
      return piece(["−", of.content], SIGN, of);
    }
    case "power": {
      const base = atLeast(set(node.of, lookups), ATOM);
      const exponent = h("sup", { "--lines": base.lines }, node.exponent);
      return piece([base.content, exponent], POWER, base);
    }
    case "operation":
      return operation(node.operator, set(node.left, lookups), set(node.right, lookups));
    default:
      return call(node.name, node.inputs, lookups);
  }
}

/** @param {Lookup} lookup */
function definition({ name, entries }) {
  const values = div("entries",
    entries.map((entry) => entry.kind === "level" &&
      span("", span("level", userText(entry.name)), " ", numeral(entry.value ?? "0").content)),
    span("", span("function", "otherwise"), " 0"));
  return div("lookup", span("math", name, " ="), entries.length > MOST_OPEN_ENTRIES
    ? disclosure(count(entries.length, "level"), values)
    : values);
}

/**
 * A formula that cannot be read, as from a later version, is shown as it is written.
 * @param {string} text
 */
export function typeset(text) {
  /** @type {Lookup[]} */
  const lookups = [];
  try {
    const { content } = set(parseFormula(text), lookups);
    return div("formula",
      h("div", { class: "math", role: "math", "aria-label": text }, content),
      lookups.map(definition));
  } catch {
    return div("formula", h("code", {}, text));
  }
}
