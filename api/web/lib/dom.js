// Builds elements. Strings become text nodes, so nothing that a user wrote is parsed as HTML.

/**
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Attribute
 * A name that starts with "on" is a listener, and one that starts with "--" is a CSS variable.
 * @typedef {Record<string, Attribute>} Attributes
 */

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) {
      return flatten(child);
    }
    return child == null || child === false ? [] : [child instanceof Node ? child : String(child)];
  });
}

/**
 * Replaces an element's content.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const content = document.createDocumentFragment();
  flatten(children).forEach((child) => content.append(child));
  parent.replaceChildren(content);
  return parent;
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (name.startsWith("--")) {
      element.style.setProperty(name, String(value));
    } else if (value != null && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return fill(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @type {(classes: string, ...children: Child[]) => HTMLDivElement} */
export const div = (classes, ...children) => h("div", { class: classes || null }, children);

/** @type {(classes: string, ...children: Child[]) => HTMLSpanElement} */
export const span = (classes, ...children) => h("span", { class: classes || null }, children);

/**
 * A user's text, which cannot change the direction of the words around it.
 * @param {Child} text
 */
export const userText = (text) => h("bdi", {}, text);

/** @param {string} id of an element of index.html */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

let lastId = 0;
export const newId = () => `e${++lastId}`;
