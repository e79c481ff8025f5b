// Sends a table, and sends it again when the daemon's guesses need correcting.

import { ApiError, post } from "../lib/api.js";
import { div } from "../lib/dom.js";
import { heading } from "../lib/format.js";
import { setFileName } from "../lib/names.js";
import { go, pageOf } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { dropZone } from "../ui/drop_zone.js";
import { field, form, suggesting } from "../ui/forms.js";
import { card, faultNotice } from "../ui/parts.js";

/** @type {[name: string, help: string, suggestions?: string[]][]} */
const OVERRIDES = [
  ["types", "Such as zip:category,hour:number"],
  ["missing", "Spellings of a missing cell, such as -999,unknown"],
  ["delimiter", "", ["comma", "semicolon", "tab", "pipe", "space"]],
  ["decimal", "", ["point", "comma"]],
  ["header", "", ["true", "false"]],
  ["encoding", "", ["utf-8", "windows-1252"]],
  ["date_order", "", ["dmy", "mdy", "ymd"]],
  ["skip", "Lines above the table"],
  ["skip_last", "Lines under it"],
  ["sheet", "Of a workbook"],
];

/**
 * The files of this visit, by dataset. The API does not give a table back.
 * @type {Map<string, {file: File, query: Record<string, string | null>}>}
 */
const sent = new Map();

/** @type {(file: File, query?: Record<string, string | null>) => Promise<void>} */
async function upload(file, query = {}) {
  const origin = location.hash;
  /** @type {Dataset} */
  const { id } = await post("/datasets", { body: file, query });
  setFileName(id, file.name);
  sent.set(id, { file, query });
  if (location.hash === origin) {
    go(pageOf("datasets", id));
  }
}

/** @type {(file: File, query?: Record<string, string | null>) => HTMLElement} */
function overridesForm(file, query = {}) {
  const controls = OVERRIDES.map(([name, help, suggestions = []]) =>
    ({ name, help, ...suggesting(suggestions, { placeholder: "guess", value: query[name] }) }));
  const act = () =>
    upload(file, Object.fromEntries(controls.map(({ name, box }) => [name, box.value || null])));
  return form({ submit: "Read it again", writes: true, act },
    div("fields", controls.map(({ name, help, box, list }) =>
      field(name, heading(name), box, [help, list]))));
}

/** @param {string} id of a dataset; there is a form only if its file is still at hand */
export function rereadForm(id) {
  const known = sent.get(id);
  return known && overridesForm(known.file, known.query);
}

export function uploadZone() {
  const words = {
    title: "Drop a table here, or choose a file",
    about: "CSV, Excel, JSON, ARFF or LIBSVM, plain or compressed",
    disabled: !canWrite(),
  };
  return dropZone(words, (file) => upload(file).then(() => null, (thrown) => [
    faultNotice(thrown),
    thrown instanceof ApiError && thrown.status === 422 &&
      card({ title: "Say how it is written" }, overridesForm(file)),
  ]));
}
