"""Measures AutoClass's default search, and its cycle beside AutoClass C's. It prints Markdown.

automobiles  five seeds on imports-85, with the original's terms
counts       made-up mixtures of 2 to 20 classes, and noise; it fails if a count is wrong
long         a million rows of 20 columns, from 10 classes
public       every column of two public tables, which hold dozens of classes
original     a cycle on one core, beside the `autoclass` program
"""

import argparse
import gzip
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from results import table_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon
from mixtures import REFERENCE, automobile_terms, mixture, noise

COLUMNS, CLASSES, ERROR = 20, 10, 0.001


class Fit(NamedTuple):
    score: float
    classes: int
    tries: int
    cycles: int
    seconds: float
    cpu_seconds: float


class Bench(NamedTuple):
    daemon: Daemon
    device: str
    folder: Path

    def fit(self, dataset: str, seed: int = 1, **params: Any) -> Fit:
        before = self.daemon.cpu_seconds()
        job = self.daemon.train(
            dataset=dataset, learner="autoclass", params=params, seed=seed, device=self.device
        )
        spent = self.daemon.cpu_seconds() - before
        summary = self.daemon.get(f"/models/{job['result']['model']}").json()["summary"]
        stats = [job["stats"][name] for name in ("tries", "cycles", "fit_seconds")]
        return Fit(
            summary["log_score"], len(summary["classes"]), stats[0], stats[1], stats[2], spent
        )

    def show(self, name: str, dataset: str, seed: int = 1, **params: Any) -> Fit:
        fit = self.fit(dataset, seed, **params)
        print(
            f"| {name} | {fit.score:.1f} | {fit.classes} | {fit.tries} | {fit.cycles} "
            f"| {fit.seconds:.2f} | {fit.cpu_seconds:.1f} |",
            flush=True,
        )
        return fit


def automobiles(bench: Bench) -> None:
    dataset = bench.daemon.upload((REFERENCE / "imports-85.csv").read_bytes())
    for seed in range(1, 6):
        bench.show(f"imports-85, seed {seed}", dataset, seed, terms=automobile_terms())
    bench.show("imports-85, no moves", dataset, terms=automobile_terms(), moves=False)


def counts(bench: Bench) -> None:
    tables = [(count, mixture(count, 1000, seed=100 + count)) for count in range(2, 21)]
    tables += [
        (1, noise(rows, width, seed=rows)) for rows, width in ((100, 1), (500, 3), (2000, 10))
    ]
    wrong = 0
    for count, rows in tables:
        lines = [",".join(map(str, cells)) for cells in (rows[0], *(row.values() for row in rows))]
        name = f"{len(rows)} x {len(rows[0])}, {count} classes"
        wrong += bench.show(name, bench.daemon.upload("\n".join(lines).encode())).classes != count
    if wrong:
        sys.exit(f"{wrong} of {len(tables)} counts are wrong")


def normal_lines(rows: int, span: float) -> list[str]:
    """Each row is of a random class, whose cells come from pools of its own."""
    draw = random.Random(1)
    lines: list[str] = []
    for _ in range(CLASSES):
        centres = [draw.uniform(0, span) for _ in range(COLUMNS)]
        pools = [[f"{draw.gauss(centre, 1):.3f}" for _ in range(20000)] for centre in centres]
        columns = [draw.choices(pool, k=rows // CLASSES) for pool in pools]
        lines += map(",".join, zip(*columns, strict=True))
    draw.shuffle(lines)
    return lines


def upload_lines(bench: Bench, lines: list[str]) -> str:
    header = ",".join(f"x{column}" for column in range(COLUMNS))
    return bench.daemon.upload("\n".join([header, *lines]).encode())


def long(bench: Bench) -> None:
    bench.show("1000000 x 20, 10 classes", upload_lines(bench, normal_lines(1_000_000, 4)))


def public(bench: Bench) -> None:
    for name in ("adult", "covertype93k"):
        table = gzip.decompress(table_file(name, "train").read_bytes())
        bench.show(name, bench.daemon.upload(table))


def run_original(folder: Path, cycles: int) -> tuple[float, int]:
    """The CPU seconds and the cycles of one try that is cut off after so many."""
    settings = [f"start_j_list = {CLASSES}", "max_n_tries = 1", f"max_cycles = {cycles}"]
    settings += ["interactive_p = false", "break_on_warnings_p = false", ""]
    run = Path(tempfile.mkdtemp(dir=folder))
    (run / "t.s-params").write_text("\n".join(settings))
    command = ["autoclass", "-search", "../t.db2", "../t.hd2", "../t.model", "t.s-params"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    subprocess.run(command, cwd=run, check=True, input=b"", capture_output=True)
    spent = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    return spent, int(re.findall(r"num_cycles +(\d+)", (run / "t.log").read_text())[-1])


def original(bench: Bench) -> None:
    """A cycle is the difference between a long and a short run, which both load the table."""
    lines, names = normal_lines(100_000, 2), [f"x{column}" for column in range(COLUMNS)]
    header = ["num_db2_format_defs 2", f"number_of_attributes {COLUMNS}", "separator_char ','"]
    header += [f'{at} real location "{name}" error {ERROR}' for at, name in enumerate(names)]
    (bench.folder / "t.db2").write_text("\n".join([*lines, ""]))
    (bench.folder / "t.hd2").write_text("\n".join([*header, ""]))
    (bench.folder / "t.model").write_text("model_index 0 1\nsingle_normal_cn default\n")
    dataset = upload_lines(bench, lines)
    terms = {name: {"model": "single_normal_cn", "error": ERROR} for name in names}
    theirs, ours = [], []
    for cycles in (1, 20):
        theirs.append(run_original(bench.folder, cycles))
        params = {"start": "block", "classes": CLASSES, "terms": terms, "max_cycles": cycles}
        fits = [bench.fit(dataset, 1, **params) for _ in range(7)]
        ours.append((statistics.median(fit.cpu_seconds for fit in fits), fits[0].cycles))
    print(f"A cycle on 100000 x {COLUMNS} with {CLASSES} classes:")
    for name, (brief, longer) in (("AutoClass C", theirs), ("evolvd", ours)):
        cycles = longer[1] - brief[1]
        print(f"- {name}: {1e3 * (longer[0] - brief[0]) / cycles:.1f} ms, over {cycles} cycles")


def main() -> None:
    benches = {each.__name__: each for each in (automobiles, counts, long, public, original)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.bench == "original":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    else:
        print("| Table | Score | Classes | Tries | Cycles | Fit (s) | CPU (s) |\n|-|-|-|-|-|-|-|")
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder) / "daemon") as daemon:
        benches[options.bench](Bench(daemon, options.device, Path(folder)))


if __name__ == "__main__":
    main()
