// The first page: a way in, and what the daemon is doing.

import { uploadZone } from "./datasets/upload.js";
import { jobList } from "./jobs/job_list.js";
import { get } from "./lib/api.js";
import { div, fill, h, span } from "./lib/dom.js";
import { bytes, count } from "./lib/format.js";
import { repeat } from "./lib/live.js";
import { modelTable } from "./models/model_table.js";
import { bars, card, dotted, empty, faultSlot, link, note, pageHead } from "./ui/parts.js";

const MOST_JOBS = 8;
const MOST_MODELS = 5;

/** @param {Device} device */
function deviceEntry(device) {
  const busy = device.workers - device.idle_workers;
  return div("stack tight",
    dotted(h("strong", {}, device.name), span("note", device.description),
      span("note", bytes(device.memory_bytes))),
    bars([
      { label: "Busy workers", share: busy / device.workers, text: `${busy} of ${device.workers}` },
      {
        label: "Held by jobs",
        share: device.reserved_bytes / device.memory_bytes,
        text: bytes(device.reserved_bytes),
      },
    ]));
}

/**
 * The queue's head is at the far end of the list, so more is asked for than is shown.
 * @param {AbortSignal} signal
 */
async function unfinishedJobs(signal) {
  /** @type {(state: string) => Promise<List<Job>>} */
  const inState = (state) => get("/jobs", { query: { state, limit: 200 }, signal });
  const queued = await inState("queued");
  const running = await inState("running");
  const waiting = queued.items.filter(({ id }) => !running.items.some((job) => job.id === id))
    .sort((a, b) => (a.queue_position ?? 0) - (b.queue_position ?? 0));
  return { jobs: [...running.items.reverse(), ...waiting], more: queued.next !== null };
}

/** @param {Visit} visit */
export async function overviewPage({ signal }) {
  const queue = jobList(empty("Nothing is running", "Jobs appear here as they wait and train."));
  const [rest, devices, models] = [div("note slot"), div("stack"), div("")];
  const [fault, report] = faultSlot();
  let modelIds = "none yet";

  async function refresh() {
    const { jobs, more } = await unfinishedJobs(signal);
    queue.show(jobs.slice(0, MOST_JOBS));
    fill(rest, jobs.length > MOST_JOBS &&
      `And ${more ? "over " : ""}${count(jobs.length - MOST_JOBS, "other")}.`);
    /** @type {Devices} */
    const { items, cuda } = await get("/devices", { signal });
    fill(devices, items.map(deviceEntry), cuda.reason && note(`No GPU in use: ${cuda.reason}.`));
    /** @type {List<ModelEntry>} */
    const latest = await get("/models", { query: { limit: MOST_MODELS }, signal });
    const ids = latest.items.map(({ id }) => id).join();
    if (ids !== modelIds) {
      modelIds = ids;
      fill(models, modelTable(latest.items));
    }
    return jobs.length > 0 ? 1000 : 3000;
  }

  repeat(signal, refresh, report);
  return [
    pageHead("From a table to a formula",
      "Drop a table, choose the column to predict, and get a model that you can read."),
    uploadZone(),
    fault,
    div("columns wide-first",
      card({ title: "Queue", tools: link("#/jobs", "All jobs") }, queue.element, rest),
      card({ title: "Devices" }, devices)),
    card({ title: "Latest models", tools: link("#/models", "All models") }, models),
  ];
}
