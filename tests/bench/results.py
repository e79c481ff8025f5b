"""The public tables, one fit's figures, and the Markdown that shows them."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

DATA = Path(os.environ.get("EVOLVD_DATA", Path(__file__).resolve().parents[3] / "shared")) / "data"

# kddcup99 stays out of the mean, because most of its test rows are also training rows.
AVERAGED = (
    "letter",
    "shuttle",
    "satellite",
    "pendigits",
    "segment",
    "vehicle",
    "magic",
    "spambase",
    "adult",
    "covertype93k",
)
REGRESSION = ("california",)
TABLES = (*AVERAGED, "kddcup99", *REGRESSION)
RIVAL = "lightgbm_l2"

FIGURES = {
    "accuracy": ("test accuracy", "{:.2%}"),
    "rmse": ("test RMSE", "{:,.0f}"),
    "log_loss": ("test log loss", "{:.3f}"),
    "terms": ("terms", "{:,.0f}"),
    "nodes": ("nodes", "{:,.0f}"),
    "weights": ("non-zero weights", "{:,.0f}"),
    "seconds": ("fit seconds", "{:.1f}"),
}


def table_file(table: str, part: str) -> Path:
    return DATA / f"{table}.{part}.csv.gz"


def target_of(table: str) -> str:
    return "target" if table in REGRESSION else "class"


@dataclass(frozen=True)
class Result:
    """Test figures of one fit; None where a figure does not apply."""

    table: str
    model: str
    seed: int
    seconds: float
    device: str = "one CPU thread"
    accuracy: float | None = None
    rmse: float | None = None
    log_loss: float | None = None
    terms: int | None = None
    nodes: int | None = None
    weights: int | None = None

    def line(self) -> str:
        figures = [
            f"{title} {form.format(value)}"
            for figure, (title, form) in FIGURES.items()
            if (value := getattr(self, figure)) is not None
        ]
        return f"{self.table}, {self.model}, seed {self.seed}: {'; '.join(figures)}"


def mean_of(results: Sequence[Result], figure: str, table: str, model: str) -> float | None:
    values = [getattr(r, figure) for r in results if (r.table, r.model) == (table, model)]
    return fmean(values) if values and None not in values else None


def node_share(results: Sequence[Result], table: str, model: str) -> float | None:
    ours, theirs = (mean_of(results, "nodes", table, name) for name in (model, RIVAL))
    return ours / theirs if ours is not None and theirs else None


@dataclass(frozen=True)
class Column:
    title: str
    form: str
    value: Callable[[str], float | None]
    typical: Callable[[list[float]], float] = fmean

    def cell(self, table: str) -> str:
        value = self.value(table)
        return "" if value is None else self.form.format(value)

    def summary(self, tables: Sequence[str]) -> str:
        values = [value for table in tables if (value := self.value(table)) is not None]
        return self.form.format(self.typical(values)) if len(values) == len(tables) else ""


def markdown(title: str, tables: Sequence[str], columns: Iterable[Column]) -> str:
    """Leaves out empty rows and columns. Gives an empty string if nothing is left."""
    shown = [column for column in columns if any(map(column.cell, tables))]
    rows = [[table, *(column.cell(table) for column in shown)] for table in tables]
    rows = [row for row in rows if any(row[1:])]
    if not rows:
        return ""
    averaged = [row[0] for row in rows if row[0] in AVERAGED]
    if len(averaged) > 1:
        mean = [f"**mean of {len(averaged)}**", *(column.summary(averaged) for column in shown)]
        rows.insert(len(averaged), mean)
    lines = [["table", *(column.title for column in shown)], ["---"] + ["---:"] * len(shown), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def report(results: Sequence[Result], ours: Sequence[str]) -> str:
    """A table for each of our models, and one for each figure that the peers have too."""
    tables = [table for table in TABLES if any(r.table == table for r in results)]
    peers = list(dict.fromkeys(r.model for r in results if r.model not in ours))

    def column(title: str, figure: str, model: str) -> Column:
        return Column(title, FIGURES[figure][1], lambda t: mean_of(results, figure, t, model))

    def share(model: str) -> Column:
        title = f"nodes / {RIVAL}'s (median)"
        return Column(title, "{:.1%}", lambda t: node_share(results, t, model), median)

    parts = []
    for model in ours:
        fits = [r for r in results if r.model == model]
        seeds = ", ".join(dict.fromkeys(str(r.seed) for r in fits))
        devices = ", ".join(dict.fromkeys(r.device for r in fits))
        columns = [*(column(FIGURES[f][0], f, model) for f in FIGURES), share(model)]
        parts.append(markdown(f"{model} (mean over seeds {seeds}; on {devices})", tables, columns))
    for figure in ("accuracy", "rmse", "log_loss", "nodes", "seconds") if peers else ():
        columns = [column(model, figure, model) for model in (*ours, *peers)]
        parts.append(markdown(f"{FIGURES[figure][0]}, beside the peers", tables, columns))
    return "\n".join(filter(None, parts))
