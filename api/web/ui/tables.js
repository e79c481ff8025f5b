// Tables, and lists that are too long to show at once.

import { get } from "../lib/api.js";
import { div, fill, h, span } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button } from "./actions.js";
import { faultNotice, loading } from "./parts.js";

const PAGE_SIZE = 20;

/**
 * Lets the keyboard reach content that may be wider than the screen.
 * @type {(label: string, content: Child) => HTMLElement}
 */
export const scrollable = (label, content) =>
  h("div", { class: "scroll", role: "region", "aria-label": label, tabindex: 0 }, content);

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {Child} head
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] "figure" aligns right; "minor" is left out on a narrow screen
 */

/**
 * @template Row
 * @param {string} label
 * @param {TableColumn<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(label, columns, rows) {
  return scrollable(label, h("table", {},
    h("thead", {}, h("tr", {},
      columns.map(({ head, kind }) => h("th", { scope: "col", class: kind }, head)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", {}, columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row))))))));
}

/**
 * @param {string} back the label of the button that goes back
 * @param {string} on
 * @param {(step: number) => unknown} turn
 */
function pager(back, on, turn) {
  const buttons = [button(back, () => turn(-1)), button(on, () => turn(1))];
  const place = h("span", { class: "note", "aria-live": "polite" });
  const element = div("pager", place, span("row", buttons));
  return {
    element,
    /** @type {(text: string, ...canTurn: boolean[]) => void} */
    set(text, ...canTurn) {
      const focused = buttons.findIndex((one) => one === document.activeElement);
      place.textContent = text;
      element.hidden = !canTurn.includes(true);
      buttons.forEach((one, index) => (one.disabled = !canTurn[index]));
      if (focused >= 0 && !canTurn[focused]) {
        buttons[1 - focused].focus();
      }
    },
  };
}

/**
 * Shows items that are in memory, a page at a time.
 * @template Item
 * @param {Item[]} items
 * @param {number} size
 * @param {(page: Item[]) => Child} render
 */
export function inPages(items, size, render) {
  const content = div("");
  const turner = pager("Previous", "Next", (step) => show(start + step * size));
  let start = 0;
  /** @param {number} first */
  function show(first) {
    start = first;
    const end = Math.min(first + size, items.length);
    fill(content, render(items.slice(first, end)));
    turner.set(`${number(first + 1)}–${number(end)} of ${number(items.length)}`,
      first > 0, end < items.length);
  }
  show(0);
  return div("stack tight", content, turner.element);
}

/**
 * Shows one of the API's lists, a page at a time.
 * @template Item
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(items: Item[]) => Child} render may update and return the element that it gave before
 */
export function pagedList(route, signal, render) {
  const content = h("div", { tabindex: -1 }, loading());
  const turner = pager("Newer", "Older", (step) => show(page + step));
  /** @type {(string | null)[]} */
  const cursors = [null];
  /** @type {Record<string, string | null>} */
  let filters = {};
  let page = 0;
  let latest = 0;

  /**
   * @param {number} wanted
   * @returns {Promise<void>}
   */
  async function show(wanted) {
    const turn = ++latest;
    try {
      const query = { ...filters, limit: PAGE_SIZE, cursor: cursors[wanted] };
      /** @type {List<Item>} */
      const list = await get(route, { query, signal });
      if (turn === latest && list.items.length === 0 && wanted > 0) {
        await show(wanted - 1);
      } else if (turn === latest) {
        const hadFocus = content.contains(document.activeElement);
        const shown = render(list.items);
        page = wanted;
        cursors[page + 1] = list.next;
        if (shown !== content.firstChild) {
          fill(content, shown);
        }
        turner.set(`Page ${page + 1}`, page > 0, list.next !== null);
        if (hadFocus && !content.contains(document.activeElement)) {
          content.focus();
        }
      }
    } catch (thrown) {
      fill(content, faultNotice(thrown));
    }
  }

  turner.set("");
  show(0);
  return {
    element: div("stack tight", content, turner.element),
    refresh: () => show(page),
    /** @param {Record<string, string | null>} wanted */
    filter(wanted) {
      filters = wanted;
      return show(0);
    },
  };
}
