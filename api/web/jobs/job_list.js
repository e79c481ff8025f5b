// A list of jobs that changes in place, so that a click or the keyboard's place is not lost.

import { div, fill, h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { jobName, methodName } from "../lib/names.js";
import { pageOf } from "../lib/router.js";
import { dotted, link } from "../ui/parts.js";
import { cancelButton, progressView, stateBadge } from "./status.js";

/** @param {Job} first */
function jobRow(first) {
  const state = div("state");
  const progress = progressView();
  const cancel = cancelButton(first, show);
  /** @param {Job} job */
  function show(job) {
    fill(state, stateBadge(job));
    progress.show(job);
    cancel.hidden = job.done;
  }
  const title = div("title", link(pageOf("jobs", first.id), jobName(first)),
    div("note", dotted(methodName(first.request), moment(first.created_at))));
  return { show, element: h("li", {}, state, title, progress.element, div("", cancel)) };
}

/** @param {HTMLElement} whenEmpty */
export function jobList(whenEmpty) {
  const list = h("ul", { class: "jobs" });
  /** @type {Map<string, ReturnType<typeof jobRow>>} */
  let rows = new Map();
  whenEmpty.hidden = true;
  return {
    element: div("", list, whenEmpty),
    /** @param {Job[]} jobs */
    show(jobs) {
      const next = new Map(jobs.map((job) => [job.id, rows.get(job.id) ?? jobRow(job)]));
      rows.forEach((row, id) => next.has(id) || row.element.remove());
      rows = next;
      [...rows.values()].forEach((row, index) => {
        row.show(jobs[index]);
        if (list.children[index] !== row.element) {
          list.insertBefore(row.element, list.children[index] ?? null);
        }
      });
      whenEmpty.hidden = jobs.length > 0;
    },
  };
}
