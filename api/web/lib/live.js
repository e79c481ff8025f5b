// Keeps a page up to date, by polling or by server-sent events, until its signal aborts.

import { ApiError, call } from "./api.js";

const RETRY_MS = 2000;

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A hidden tab leaves the daemon, and the browser's few connections to it, alone. */
async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true });
    });
  }
}

/**
 * Runs `step` again and again. A fault is reported and, unless the request was at fault, retried.
 * @param {AbortSignal} signal
 * @param {() => Promise<number | null>} step gives the milliseconds to wait, or null to stop
 * @param {(fault: unknown) => void} report is given null once all is well
 */
export async function repeat(signal, step, report) {
  /** @type {number | null} */
  let wait = 0;
  while (wait !== null && !signal.aborted) {
    try {
      wait = await step();
      report(null);
    } catch (fault) {
      report(signal.aborted ? null : fault);
      wait = fault instanceof ApiError && [401, 403, 404].includes(fault.status) ? null : RETRY_MS;
    }
    await pause(wait ?? 0);
    await untilVisible();
  }
}

/** @typedef {{id?: string, event?: string, data: string}} ServerEvent */

/** @param {string} block the lines of one event */
function parseEvent(block) {
  /** @type {ServerEvent} */
  const event = { data: "" };
  for (const [, field, value] of block.matchAll(/^(id|event|data): ?([^\n]*)/gm)) {
    if (field === "id" || field === "event") {
      event[field] = value;
    } else {
      event.data += `${value}\n`;
    }
  }
  return event;
}

/**
 * Reads events until the stream ends or the tab is hidden, and gives them in the batches that they
 * arrive in. EventSource could not carry the token.
 * @param {string} route
 * @param {string | undefined} after the id of the last event seen
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<ServerEvent[]>}
 */
export async function* readEvents(route, after, signal) {
  const headers = { Accept: "text/event-stream", ...(after && { "Last-Event-ID": after }) };
  const { body } = await call("GET", route, { headers, signal });
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream())
    .getReader();
  let unfinished = "";
  try {
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const blocks = (unfinished + piece.value).split("\n\n");
      unfinished = blocks.pop() ?? "";
      yield blocks.map(parseEvent).filter((event) => event.data);
      if (document.hidden) {
        return;
      }
    }
  } finally {
    reader.cancel().catch(() => null);
  }
}
