// Buttons, and what they say back: a passing message or a question.

import { problemOf } from "../lib/api.js";
import { byId, div, h, newId } from "../lib/dom.js";
import { canWrite } from "../lib/session.js";
import { notice } from "./parts.js";

const TOAST_MS = 5000;

/** @param {string} message */
export function toast(message) {
  const shown = div("toast", message);
  byId("toasts").replaceChildren(shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {string} [yes] the label of the button that agrees, if there is a choice
 * @returns {Promise<boolean>}
 */
export function ask(title, content, yes) {
  const id = newId();
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-labelledby": id },
    h("h2", { id }, title),
    div("", content),
    div("row end",
      h("button", { onclick: () => dialog.close() }, yes ? "Go back" : "Close"),
      yes && h("button", { class: "danger", onclick: () => dialog.close("yes") }, yes)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

/**
 * Marks a control as busy while `work` runs, and ignores it meanwhile. Disabling it would lose the
 * keyboard's place.
 * @param {Element} control
 * @param {() => unknown} work
 */
export async function whileBusy(control, work) {
  if (!control.hasAttribute("aria-busy")) {
    control.setAttribute("aria-busy", "true");
    try {
      await work();
    } finally {
      control.removeAttribute("aria-busy");
    }
  }
}

/** The attributes of a control that changes what the daemon stores. */
export const needsFullToken = () =>
  canWrite() ? {} : { disabled: true, title: "This needs a full token" };

/**
 * @param {Child} label
 * @param {() => unknown} act if it fails, the error is shown
 * @param {import("../lib/dom.js").Attributes} attributes
 */
export function button(label, act, attributes = {}) {
  const made = h("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", () => whileBusy(made, act).catch((thrown) =>
    ask("That did not work", notice(problemOf(thrown)))));
  return made;
}

/**
 * @param {string} what
 * @param {string} consequence
 * @param {() => Promise<unknown>} remove
 */
export function deleteButton(what, consequence, remove) {
  return button("Delete", async () => {
    if (await ask(`Delete ${what}?`, `${consequence} This cannot be undone.`, "Delete")) {
      await remove();
      toast(`Deleted ${what}.`);
    }
  }, { class: "quiet", "aria-label": `Delete ${what}`, ...needsFullToken() });
}
