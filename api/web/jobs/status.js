// A job's state and progress, and the button that cancels it.

import { path, post } from "../lib/api.js";
import { div, fill, h, span } from "../lib/dom.js";
import { duration, heading, number } from "../lib/format.js";
import { headline } from "../lib/metrics.js";
import { jobName } from "../lib/names.js";
import { ask, button, needsFullToken } from "../ui/actions.js";
import { badge, dotted } from "../ui/parts.js";

/** @param {Job} job */
export const stateBadge = ({ state }) => badge(heading(state), state);

/** @param {number} seconds */
const roughly = (seconds) => (seconds > 120 && seconds < 3570
  ? `${Math.round(seconds / 60)} min`
  : duration(Math.ceil(seconds)));

/** @param {Job} job */
function outlook(job) {
  const { fraction, eta_seconds: left } = job.progress;
  const place = job.queue_position;
  if (job.state === "queued") {
    return place === 1 ? "Next to start" : `Number ${number(place)} in line`;
  }
  if (job.state === "running") {
    return dotted(`${Math.floor(100 * fraction)}%`,
      left === null ? "estimating the time" : `about ${roughly(left)} left`);
  }
  const best = job.kind === "train" && headline(/** @type {MetricSets} */ (job.result?.metrics));
  const took = job.started_at && job.finished_at &&
    duration((Date.parse(job.finished_at) - Date.parse(job.started_at)) / 1000);
  return job.error?.message ??
    dotted(best && `${best.metric.label} ${best.value}`, took && `ran for ${took}`);
}

/** Its elements stay in place as the job changes. */
export function progressView() {
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const text = span("note");
  return {
    element: div("progress", bar, text),
    /** @param {Job} job */
    show(job) {
      bar.value = job.progress.fraction;
      bar.hidden = job.done;
      fill(text, outlook(job));
    },
  };
}

/** @type {(job: Job, show: (cancelled: Job) => void) => HTMLButtonElement} */
export const cancelButton = (job, show) => button("Cancel", async () => {
  if (await ask("Cancel this job?", "What it has done so far is lost.", "Cancel the job")) {
    show(await post(path`/jobs/${job.id}/cancel`));
  }
}, { "aria-label": `Cancel ${jobName(job)}`, ...needsFullToken() });
