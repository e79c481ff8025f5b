// The token, and what it may do. It is kept for this tab only.

import { get } from "./api.js";
import { forTab } from "./storage.js";

/** @type {{access: "none" | "read" | "full", needs_token: boolean}} */
let session = { access: "none", needs_token: false };

export async function checkSession() {
  session = await get("/access");
  return session;
}

/** @param {string | null} token */
export const setToken = (token) => forTab.set("token", token);

export const canWrite = () => session.access === "full";
