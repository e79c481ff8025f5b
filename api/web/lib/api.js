// Calls to the daemon. Addresses are relative, so a proxy may serve it under any path.

import { h } from "./dom.js";
import { forTab } from "./storage.js";

export class ApiError extends Error {
  /** @param {Problem} problem */
  constructor(problem, status = 0) {
    super(problem.message);
    this.problem = problem;
    this.status = status;
  }
}

/**
 * @param {unknown} thrown
 * @returns {Problem}
 */
export function problemOf(thrown) {
  return thrown instanceof ApiError ? thrown.problem : { code: "", message: String(thrown) };
}

/**
 * A template tag that encodes each value as one segment.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | null | undefined>} [query]
 * @property {Record<string, string>} [headers]
 * @property {object} [body] a file, or anything else as JSON
 * @property {AbortSignal} [signal]
 */

/** @param {Response} response */
async function refusal(response) {
  const body = await response.json().catch(() => null);
  const message = `the server answered ${response.status} ${response.statusText}`;
  return new ApiError(body?.error ?? { code: "", message }, response.status);
}

/**
 * Throws an ApiError unless the call succeeds or is aborted.
 * @param {string} method
 * @param {string} route
 * @param {Options} options
 */
export async function call(method, route, { query = {}, headers = {}, body, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  // The daemon reads a plus sign as itself, so URLSearchParams will not do.
  const search = given.map(([name, value]) => path`${name}=${String(value)}`).join("&");
  const token = forTab.get("token");
  const isJson = body !== undefined && !(body instanceof Blob);
  const request = new Request(`.${route}${search && "?"}${search}`, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      ...(body && { "Content-Type": isJson ? "application/json" : "application/octet-stream" }),
      ...(token && { Authorization: `Bearer ${token}` }),
      ...headers,
    },
  });
  const response = await fetch(request).catch((thrown) => {
    throw signal?.aborted ? thrown : new ApiError({
      code: "unreachable",
      message: "the daemon did not answer",
      hint: body instanceof Blob
        ? "check that it is running, and choose the file again if it has changed"
        : "check that it is running",
    });
  });
  if (response.status === 401) {
    window.dispatchEvent(new Event("unauthorized"));
  }
  if (!response.ok) {
    throw await refusal(response);
  }
  return response;
}

/**
 * @template Reply
 * @param {string} route
 * @param {Options} [options]
 * @returns {Promise<Reply>}
 */
export const get = async (route, options) => (await call("GET", route, options)).json();

/**
 * @template Reply
 * @param {string} route
 * @param {Options} [options]
 * @returns {Promise<Reply>}
 */
export const post = async (route, options) => (await call("POST", route, options)).json();

/**
 * Every page of a list.
 * @template Item
 * @param {string} route
 * @param {Options} options
 * @returns {Promise<Item[]>}
 */
export async function getAll(route, options = {}) {
  /** @type {List<Item>} */
  let page = await get(route, options);
  const items = page.items;
  while (page.next) {
    page = await get(route, { ...options, query: { ...options.query, cursor: page.next } });
    items.push(...page.items);
  }
  return items;
}

/**
 * Saves a reply as a file. A plain link could not carry the token.
 * @param {Response} response
 * @param {string} name
 */
export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
