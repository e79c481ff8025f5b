// Every job, newest first.

import { heading } from "../lib/format.js";
import { repeat } from "../lib/live.js";
import { select } from "../ui/forms.js";
import { card, empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedList } from "../ui/tables.js";
import { jobList } from "./job_list.js";

const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @param {Visit} visit */
export function jobsPage({ signal }) {
  const jobs = jobList(empty("No jobs here", "Open a dataset to train on it."));
  const list = pagedList("/jobs", signal, (/** @type {Job[]} */ items) => {
    jobs.show(items);
    return jobs.element;
  });
  const state = select([["", "Any state"], ...STATES.map((name) =>
    /** @type {[string, string]} */ ([name, heading(name)]))], "", { "aria-label": "State" });
  state.addEventListener("change", () => list.filter({ state: state.value || null }));
  // The list shows its own faults.
  repeat(signal, () => list.refresh().then(() => 1500), () => null);
  return [
    pageHead("Jobs", "They keep running when you close this page.",
      linkButton("#/datasets", "Train a model")),
    card({ title: "History", tools: state }, list.element),
  ];
}
