// One table: its columns, and the form that trains on it.

import { call, get, path } from "../lib/api.js";
import { div } from "../lib/dom.js";
import { bytes, count, moment } from "../lib/format.js";
import { datasetName, setFileName } from "../lib/names.js";
import { go } from "../lib/router.js";
import { deleteButton } from "../ui/actions.js";
import { card, disclosure, dotted, pageHead, warningList } from "../ui/parts.js";
import { profile } from "./profile.js";
import { trainForm } from "./train_form.js";
import { rereadForm } from "./upload.js";

/**
 * The request of the job or model that the address names, for the form to start from.
 * @param {Visit} visit
 */
async function earlierRequest({ query, signal }) {
  const [job, model] = [query.get("job"), query.get("model")];
  const route = job ? path`/jobs/${job}` : model && path`/models/${model}`;
  /** @type {{request: JobRequest} | undefined} */
  const earlier = route ? await get(route, { signal }) : undefined;
  return earlier?.request;
}

/** @param {Visit} visit */
export async function datasetPage(visit) {
  const { id, signal } = visit;
  /** @type {[Dataset, Catalogue, Devices, JobRequest | undefined]} */
  const [dataset, catalogue, devices, start] = await Promise.all([
    get(path`/datasets/${id}`, { signal }),
    get("/learners", { signal }),
    get("/devices", { signal }),
    earlierRequest(visit),
  ]);
  const reread = rereadForm(id);
  return [
    pageHead(datasetName(id),
      dotted(count(dataset.rows, "row"), count(dataset.columns.length, "column"),
        bytes(dataset.bytes), moment(dataset.created_at)),
      deleteButton("this dataset", "Its jobs and models stay.", async () => {
        await call("DELETE", path`/datasets/${id}`);
        setFileName(id, null);
        go("#/datasets");
      })),
    warningList(dataset.warnings),
    div("columns wide-first top",
      card({ title: "Columns" }, profile(dataset),
        reread && disclosure("Was it misread?", reread)),
      card({ title: "Train a model" }, trainForm(dataset, catalogue, devices.items, start))),
  ];
}
