// Every model, and the choice of those to compare.

import { path, post } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { modelName } from "../lib/names.js";
import { go, pageOf } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { button } from "../ui/actions.js";
import { dropZone } from "../ui/drop_zone.js";
import { card, disclosure, later, pageHead } from "../ui/parts.js";
import { pagedList } from "../ui/tables.js";
import { allAliasesCard } from "./aliases.js";
import { modelTable } from "./model_table.js";

function importZone() {
  const words = { title: "Drop a model here", about: "Its JSON download", disabled: !canWrite() };
  return dropZone(words, async (file) => {
    /** @type {Model} */
    const { id } = await post("/models", { body: file });
    go(pageOf("models", id));
    return null;
  });
}

/** @param {Visit} visit */
export function modelsPage({ signal }) {
  /** @type {Set<string>} */
  const chosen = new Set();
  const compare = button("Compare",
    () => go(`#/compare?${[...chosen].map((id) => path`model=${id}`).join("&")}`),
    { class: "primary", disabled: true });

  /** @param {ModelEntry} model */
  const checkbox = (model) => h("input", {
    type: "checkbox",
    "aria-label": `Choose ${modelName(model)}`,
    checked: chosen.has(model.id),
    onchange() {
      if (!chosen.delete(model.id)) {
        chosen.add(model.id);
      }
      compare.disabled = chosen.size < 2;
    },
  });

  const list = pagedList("/models", signal, (/** @type {ModelEntry[]} */ models) =>
    modelTable(models, [{ head: span("unseen", "Chosen"), kind: "tick", cell: checkbox }]));
  return [
    pageHead("Models", "A model never changes once it is made."),
    card({ title: "Stored models", about: "Tick two or more to compare them.", tools: compare },
      list.element),
    later(allAliasesCard(signal)),
    div("card", disclosure("Import a model", importZone())),
  ];
}
