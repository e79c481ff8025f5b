// The classes that a clustering found, and the search that chose them.

import { div, h, userText } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { lineChart } from "../ui/chart.js";
import { disclosure, keyed, note, seriesColour } from "../ui/parts.js";
import { inPages, table } from "../ui/tables.js";

const PAGE = 12;

/** @type {(label: string, found: ClassOutline[]) => Child} */
function classTable(label, found) {
  return inPages([...found.entries()], PAGE, (page) => table(label, [
    { head: "Class", kind: "narrow", cell: ([index, one]) => keyed(one.name ?? index + 1, index) },
    {
      head: "Share",
      kind: "narrow",
      cell: ([index, { share }]) => [percent(share), h("span",
        { class: "bar", "--share": share / found[0].share, "--colour": seriesColour(index) })],
    },
    { head: "Rows", kind: "figure minor", cell: ([, { weight }]) => number(weight, 3) },
    { head: "What sets it apart", cell: ([, { description }]) => userText(description) },
  ], page));
}

/** @type {Picture} */
export const classes = {
  title: "Classes",
  member: "classes",
  wide: true,
  draw: ({ summary }) => classTable("Classes", summary.classes ?? []),
};

/** @type {Picture} */
export const scoreCurve = {
  title: "Score by number of classes",
  member: "score_curve",
  covers: ["log_score"],
  draw({ summary: { score_curve: curve = [], classes: found = [], log_score: y = 0 } }) {
    const points = curve.map((point) => ({ x: point.classes, y: point.log_score }));
    return points.length > 1 && [
      lineChart(scoreCurve.title, { title: "Classes", isCount: true }, { title: "Log score" }, [
        { label: "Best try", look: "dotted", points },
        { label: "This model", look: "marker", points: [{ x: found.length, y }] },
      ]).element,
      note("Higher is better, and scores within about 5 of each other are a tie."),
    ];
  },
};

/** @type {Picture} */
export const runnersUp = {
  title: "Runners-up",
  member: "classifications",
  draw({ summary: { classifications: [best, ...others] = [] } }) {
    return others.length > 0 && div("stack tight", others.map((other, index) => disclosure(
      `${count(other.classes.length, "class", "classes")}, ` +
        `scoring ${number(best.log_score - other.log_score, 3)} less`,
      classTable(`Runner-up ${index + 1}`, other.classes))));
  },
};
