// The stored tables.

import { bytes, moment, number } from "../lib/format.js";
import { datasetName } from "../lib/names.js";
import { pageOf } from "../lib/router.js";
import { card, empty, link, pageHead } from "../ui/parts.js";
import { pagedList, table } from "../ui/tables.js";
import { uploadZone } from "./upload.js";

/** @param {Dataset[]} datasets */
const datasetTable = (datasets) => (datasets.length === 0
  ? empty("No tables yet", "Drop one above.")
  : table("Datasets", [
    { head: "Name", cell: ({ id }) => link(pageOf("datasets", id), datasetName(id)) },
    { head: "Rows", kind: "figure", cell: ({ rows }) => number(rows) },
    { head: "Columns", kind: "figure", cell: ({ columns }) => number(columns.length) },
    { head: "Size", kind: "figure minor", cell: (dataset) => bytes(dataset.bytes) },
    { head: "Stored", kind: "figure minor", cell: (dataset) => moment(dataset.created_at) },
  ], datasets));

/** @param {Visit} visit */
export const datasetsPage = ({ signal }) => [
  pageHead("Datasets", "Open one to see its columns and to train on it."),
  uploadZone(),
  card({ title: "Stored tables" }, pagedList("/datasets", signal, datasetTable).element),
];
