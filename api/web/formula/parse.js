// Reads the language of docs/formulas.md into a tree.

/**
 * @typedef {{kind: "number", text: string}
 *   | {kind: "column", name: string}
 *   | {kind: "level", name: string, value?: string}
 *   | {kind: "negative", of: Formula}
 *   | {kind: "power", of: Formula, exponent: string}
 *   | {kind: "operation", operator: string, left: Formula, right: Formula}
 *   | {kind: "call", name: string, inputs: Formula[]}} Formula
 */

const NUMBER = /(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/;
const NAME = /[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*/;
const QUOTED = /`(?:[^`]|``)*`|"(?:[^"]|"")*"/;
const TOKEN = new RegExp(`${NUMBER.source}|${NAME.source}|${QUOTED.source}|[^ \\t\\r\\n]`, "g");

/** @param {string} token */
const unquoted = (token) => token.slice(1, -1).replaceAll(token[0] + token[0], token[0]);

/**
 * @param {string} text
 * @returns {Formula}
 * @throws {SyntaxError}
 */
export function parseFormula(text) {
  const tokens = text.match(TOKEN) ?? [];
  let at = 0;

  /** @param {string[]} marks */
  const accept = (...marks) => (marks.includes(tokens[at]) ? tokens[at++] : "");

  /** @param {boolean} holds */
  function demand(holds) {
    if (!holds) {
      throw new SyntaxError(`unexpected ${tokens[at] ?? "end"} in a formula`);
    }
  }

  /** @type {(operand: () => Formula, ...operators: string[]) => Formula} */
  function chain(operand, ...operators) {
    let left = operand();
    for (let operator; (operator = accept(...operators));) {
      left = { kind: "operation", operator, left, right: operand() };
    }
    return left;
  }

  const sum = () => chain(product, "+", "-");
  const product = () => chain(signed, "*", "/");

  /** @returns {Formula} */
  function signed() {
    if (accept("-")) {
      return { kind: "negative", of: signed() };
    }
    const of = atom();
    return accept("^") ? { kind: "power", of, exponent: tokens[at++] } : of;
  }

  /** @returns {Formula} */
  function atom() {
    demand(at < tokens.length);
    const token = tokens[at++];
    if (token === "(") {
      const inner = sum();
      demand(accept(")") !== "");
      return inner;
    }
    if (token[0] === '"') {
      const value = accept(":") ? accept("-") + tokens[at++] : undefined;
      return { kind: "level", name: unquoted(token), value };
    }
    if (token[0] === "`") {
      return { kind: "column", name: unquoted(token) };
    }
    if (/^[\d.]/.test(token)) {
      return { kind: "number", text: token };
    }
    demand(NAME.test(token));
    if (!accept("(")) {
      return { kind: "column", name: token };
    }
    const inputs = [];
    do {
      inputs.push(sum());
    } while (accept(","));
    demand(accept(")") !== "");
    return { kind: "call", name: token, inputs };
  }

  const formula = sum();
  demand(at === tokens.length);
  return formula;
}
