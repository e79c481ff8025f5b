// A model's saved operating points, which several parts of its page offer.

import { call, getAll, path, post } from "../lib/api.js";
import { div, fill, h, span, userText } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { deleteButton } from "../ui/actions.js";
import { field } from "../ui/forms.js";
import { table } from "../ui/tables.js";

/** @typedef {Awaited<ReturnType<typeof savedPoints>>} SavedPoints */

/** @type {(threshold: number | null | undefined) => string} */
export const thresholdText = (threshold) => (threshold === null ? "never" : number(threshold));

/** @param {OperatingPoint} point */
function aim(point) {
  if (point.cost_fp != null) {
    return `false alarm ${number(point.cost_fp)}, miss ${number(point.cost_fn)}`;
  }
  if (point.max_fpr != null) {
    return `false alarms up to ${percent(point.max_fpr)}`;
  }
  return point.min_tpr == null ? "a matrix of costs" : `recall from ${percent(point.min_tpr)}`;
}

/**
 * @param {Model} model
 * @param {AbortSignal} signal
 */
export async function savedPoints({ id, task }, signal) {
  const route = path`/models/${id}/operating-points`;
  /** @type {OperatingPoint[]} */
  let points = task === "classification" ? await getAll(route, { signal }) : [];
  /** @type {(() => void)[]} */
  const views = [];

  async function refresh() {
    points = await getAll(route, { signal });
    views.forEach((view) => view());
  }

  /** @param {() => void} view */
  function keepShown(view) {
    views.push(view);
    view();
  }

  /** @param {OperatingPoint} point */
  const remover = ({ name }) => deleteButton(name, "Requests that name it will fail.",
    () => call("DELETE", route + path`/${name}`).then(refresh));

  return {
    /** @param {object} body */
    add: (body) => post(route, { body }).then(refresh),

    list() {
      const place = div("slot");
      keepShown(() => fill(place, points.length > 0 && table("Saved operating points", [
        { head: "Saved point", cell: ({ name }) => h("strong", {}, userText(name)) },
        { head: "Class", cell: ({ positive }) => userText(positive) },
        { head: "Chosen for", kind: "minor", cell: aim },
        { head: "Threshold", kind: "figure", cell: ({ threshold }) => thresholdText(threshold) },
        { head: "Recall", kind: "figure minor", cell: ({ tpr }) => percent(tpr) },
        { head: "False alarms", kind: "figure minor", cell: ({ fpr }) => percent(fpr) },
        { head: span("unseen", "Actions"), kind: "figure", cell: remover },
      ], points)));
      return place;
    },

    /** A field that is hidden while there is nothing to choose. */
    chooser() {
      const box = h("select");
      const element = field("operating_point", "Decide by", box);
      keepShown(() => {
        const chosen = box.value;
        fill(box, h("option", { value: "" }, "the likeliest class"), points.map(({ name }) =>
          h("option", { value: name, selected: name === chosen }, name)));
        element.hidden = points.length === 0;
      });
      return { element, read: () => box.value || null };
    },
  };
}
