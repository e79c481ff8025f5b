// Downloads of a model, in each format that the daemon's description lists and that suits it.

import { call, get, path, save } from "../lib/api.js";
import { div, h } from "../lib/dom.js";
import { hasTarget } from "../lib/tasks.js";
import { button } from "../ui/actions.js";
import { card } from "../ui/parts.js";
import { formulasOf } from "./predict.js";

/** @type {Record<string, [title: string, about: string] | undefined>} */
const FORMATS = {
  json: ["JSON", "The whole model, for any evolvd to import"],
  text: ["Text", "The formulas, to be read"],
  latex: ["LaTeX", "The formulas, for a paper"],
  c: ["C", "One file with no dependencies"],
  python: ["Python", "A module that needs only the standard library"],
  sql: ["SQL", "One SELECT over a table named input"],
  onnx: ["ONNX", "For ONNX Runtime and its like"],
};

const ONLY_FOR_FORMULAS = ["text", "latex", "sql"];
const NOT_FOR_GRIDS = ["onnx"];

/**
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
async function formats(signal) {
  /** @type {OpenApi} */
  const { paths } = await get("/openapi.json", { signal });
  return paths["/models/{id}/export"].get.parameters
    .find(({ name }) => name === "format")?.schema.enum ?? [];
}

/**
 * @param {Model} model
 * @param {import("./points.js").SavedPoints} saved
 * @param {AbortSignal} signal
 */
export async function downloadsCard({ id, task, summary }, saved, signal) {
  const offered = (hasTarget(task) ? await formats(signal) : ["json"])
    .filter((format) => formulasOf(summary) || !ONLY_FOR_FORMULAS.includes(format))
    .filter((format) => summary.points == null || !NOT_FOR_GRIDS.includes(format));
  const point = saved.chooser();

  /** @param {string} format */
  async function download(format) {
    // The json form holds every operating point.
    const query = { format, operating_point: format === "json" ? null : point.read() };
    const reply = await call("GET", path`/models/${id}/export`, { query });
    const named = reply.headers.get("Content-Disposition")?.match(/filename="([^"]+)"/);
    await save(reply, named?.[1] ?? `${id}.${format}`);
  }

  const code = hasTarget(task) && "Code takes your raw columns, with no daemon.";
  return card({ title: "Downloads", about: code },
    point.element,
    h("ul", { class: "downloads" }, offered.map((format) => {
      const [title, about] = FORMATS[format] ?? [format, ""];
      return h("li", {}, div("", h("strong", {}, title), div("note", about)),
        button("Download", () => download(format), { "aria-label": `Download ${title}` }));
    })));
}
