// Starts the dashboard, and shows the page that the address names.

import { datasetPage } from "./datasets/dataset_page.js";
import { datasetsPage } from "./datasets/datasets_page.js";
import { jobPage } from "./jobs/job_page.js";
import { jobsPage } from "./jobs/jobs_page.js";
import { byId, fill } from "./lib/dom.js";
import { currentAddress, reload } from "./lib/router.js";
import { checkSession, setToken } from "./lib/session.js";
import { comparePage } from "./models/compare_page.js";
import { modelPage } from "./models/model_page.js";
import { modelsPage } from "./models/models_page.js";
import { overviewPage } from "./overview_page.js";
import { signInPage } from "./sign_in_page.js";
import { button } from "./ui/actions.js";
import { dropCharts } from "./ui/chart.js";
import { badge, faultNotice, linkButton, loading, pageHead } from "./ui/parts.js";
import { themeSwitch } from "./ui/theme.js";

/** @type {Map<string, (visit: Visit) => Child | Promise<Child>>} */
const PAGES = new Map(Object.entries({
  "": overviewPage,
  datasets: datasetsPage,
  "datasets/ID": datasetPage,
  jobs: jobsPage,
  "jobs/ID": jobPage,
  models: modelsPage,
  "models/ID": modelPage,
  compare: comparePage,
}));

const main = byId("page");
let leaving = new AbortController();

const lostPage = () => pageHead("There is no such page", null, linkButton("#/", "Overview"));

function signOut() {
  setToken(null);
  reload();
}

/**
 * @param {string} section
 * @param {Visit} visit
 */
async function build(section, visit) {
  try {
    const { access, needs_token: needsToken } = await checkSession();
    fill(byId("session"), needsToken && access !== "none" && [
      access === "read" && badge("Read-only", "warning"),
      button("Sign out", signOut, { class: "quiet" }),
    ]);
    const page = access === "none" ? signInPage : PAGES.get(visit.id ? `${section}/ID` : section);
    return await (page ?? lostPage)(visit);
  } catch (thrown) {
    return [
      pageHead("This page cannot be shown", null, button("Try again", reload)),
      faultNotice(thrown),
    ];
  }
}

/** @param {Event} [cause] */
async function showPage(cause) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { section, id, query } = currentAddress();
  const owner = `#/${section === "compare" ? "models" : section}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === owner ? "page" : "false");
  }
  dropCharts();
  fill(main, loading());
  const content = await build(section, { id, query, signal });
  if (!signal.aborted) {
    const title = fill(main, content).querySelector("h1");
    document.title = `${title?.textContent} · evolvd`;
    window.scrollTo(0, 0);
    const start = main.querySelector("[autofocus]") ?? (cause && title);
    if (start instanceof HTMLElement) {
      start.focus({ preventScroll: true });
    }
  }
}

fill(byId("theme"), themeSwitch());
byId("skip").addEventListener("click", () => main.focus());
window.addEventListener("hashchange", showPage);
window.addEventListener("unauthorized", signOut);
// A file that misses its target must not replace the page.
window.addEventListener("dragover", (event) => event.preventDefault());
window.addEventListener("drop", (event) => event.dataTransfer?.files[0] && event.preventDefault());
showPage();
