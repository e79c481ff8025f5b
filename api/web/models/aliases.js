// Aliases: names that callers use, and that can move to another model.

import { ApiError, call, get, getAll, path } from "../lib/api.js";
import { div, fill, h, span, userText } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { pageOf } from "../lib/router.js";
import { ask, deleteButton, toast } from "../ui/actions.js";
import { field, form, input } from "../ui/forms.js";
import { card, link, note } from "../ui/parts.js";
import { table } from "../ui/tables.js";

/**
 * @param {string | null} model to list only that model's aliases
 * @param {AbortSignal} signal
 */
async function aliasList(model, signal) {
  const element = div("slot");

  /** @param {Alias} alias */
  const remover = ({ name }) => deleteButton(name, "Requests that use this name will fail.",
    () => call("DELETE", path`/aliases/${name}`).then(refresh));

  async function refresh() {
    /** @type {Alias[]} */
    const aliases = await getAll("/aliases", { query: { model }, signal });
    fill(element, aliases.length > 0 && table("Aliases", [
      { head: "Alias", cell: (alias) => link(pageOf("models", alias.model), alias.name) },
      { head: "Decides by", cell: (one) => userText(one.operating_point ?? "the likeliest class") },
      { head: "Changed", kind: "figure minor", cell: (alias) => moment(alias.updated_at) },
      { head: span("unseen", "Actions"), kind: "figure", cell: remover },
    ], aliases));
  }

  await refresh();
  return { element, refresh };
}

/** @param {AbortSignal} signal */
export async function allAliasesCard(signal) {
  const { element } = await aliasList(null, signal);
  return element.hasChildNodes() && card({ title: "Aliases" }, element);
}

/**
 * @param {string} route
 * @returns {Promise<Alias | null>}
 */
const existing = (route) => get(route).catch((thrown) => {
  if (thrown instanceof ApiError && thrown.status === 404) {
    return null;
  }
  throw thrown;
});

/**
 * @param {Model} model
 * @param {import("./points.js").SavedPoints} saved
 * @param {AbortSignal} signal
 */
export async function aliasesCard({ id }, saved, signal) {
  const list = await aliasList(id, signal);
  const box = input({ placeholder: "such as churn" });
  const point = saved.chooser();

  async function act() {
    const name = box.value.trim();
    if (!/^[^.]/.test(name)) {
      throw new ApiError({ code: "", field: "name", message: "Give a name, such as churn" });
    }
    const route = path`/aliases/${name}`;
    const before = await existing(route);
    if (before && before.model !== id && !await ask(`Move ${name}?`,
      "It stands for another model now. Its callers will get this one at once.", "Move it")) {
      return;
    }
    const body = { model: id, operating_point: point.read(), if_version: before?.version ?? 0 };
    await call("PUT", route, { body });
    await list.refresh();
    box.value = "";
    toast(`${name} now stands for this model.`);
  }

  return card({ title: "Aliases", about: "A name for callers, which can move to a later model." },
    list.element,
    form({ submit: "Point it at this model", writes: true, act },
      div("fields", field("name", "Alias", box), point.element)),
    note("Callers then post their rows to ", h("code", {}, "/models/ALIAS/predict"), "."));
}
