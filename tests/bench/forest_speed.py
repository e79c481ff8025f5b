"""Times fitting and prediction on the GPU, on the CPU and in scikit-learn, and prints Markdown.

Each side fits 100 trees and predicts the same rows: a million new hands for poker, and otherwise
the table's training and test rows. A time runs from the loaded table to the forest, or to the
probabilities, in the host's memory. evolvd predicts in bench_walk, which lies beside EVOLVD_BINARY.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from peers import count_nodes, load
from poker import POKER_ROWS, deal_poker
from results import REGRESSION, TABLES, table_file, target_of
from sklearn.ensemble import RandomForestClassifier

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon

GPU_FITS = 3


class Peer(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    nodes: int
    accuracy: float


def read(table: str, hands: int) -> tuple[list[bytes], tuple[Any, ...]]:
    """The files to fit and to predict, and the same as arrays of inputs and of classes."""
    if table == "poker":
        frames = [deal_poker(hands, seed) for seed in (1, 2)]
        files = [frame.to_csv(index=False).encode() for frame in frames]
        parts = [part for frame in frames for part in (frame.drop(columns="class"), frame["class"])]
        return files, tuple(part.to_numpy() for part in parts)
    train, test = (
        gzip.decompress(table_file(table, part).read_bytes()) for part in ("train", "test")
    )
    fitted, classes, asked, answers = load(table)
    both = train.rstrip() + b"\n" + test.split(b"\n", 1)[1]
    return [train, both], (fitted, classes, np.vstack([fitted, asked]), np.r_[classes, answers])


def time_ours(table: str, files: list[bytes]) -> tuple[list[Any], Any]:
    """The jobs that fitted, on the CPU and then on any GPU, and bench_walk's figures."""
    program = Path(os.environ["EVOLVD_BINARY"]).with_name("bench_walk")
    with tempfile.TemporaryDirectory() as folder:
        with Daemon(folder) as daemon:
            dataset, asked = map(daemon.upload, files)
            request = {"learner": "forest", "dataset": dataset, "target": target_of(table)}
            jobs = [daemon.train(**request, device="cpu", test=asked)]
            jobs += [daemon.train(**request) for _ in range(GPU_FITS if daemon.gpus() else 0)]
            models = [job["result"]["model"] for job in jobs]
            summaries = [daemon.get(f"/models/{model}").json()["summary"] for model in models]
        if any(summary != summaries[0] for summary in summaries):
            sys.exit(f"The forests of {table} differ.")
        [model] = Path(folder).glob(f"**/models/{models[-1]}")
        rows = Path(folder, "rows.csv")
        rows.write_bytes(files[1])
        figures = json.loads(subprocess.check_output([program, model, rows]))
    accuracy = jobs[0]["result"]["metrics"]["test"]["accuracy"]
    stats = [job["stats"] for job in jobs]
    print(table, summaries[0]["nodes"], accuracy, stats, figures, file=sys.stderr, flush=True)
    return jobs, figures


def time_theirs(arrays: tuple[Any, ...]) -> Peer:
    """Its rows are already of the type that it wants, and prediction is the best of a few runs."""
    fitted, asked = (np.ascontiguousarray(rows, dtype=np.float32) for rows in arrays[::2])
    started = time.perf_counter()
    model = RandomForestClassifier(n_jobs=-1, random_state=1).fit(fitted, arrays[1])
    fit_seconds = time.perf_counter() - started
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        started = time.perf_counter()
        chances = model.predict_proba(asked)
        times.append(time.perf_counter() - started)
    accuracy = float(np.mean(model.classes_[chances.argmax(axis=1)] == arrays[3]))
    return Peer(fit_seconds, min(times), count_nodes(model) or 0, accuracy)


def fit_times(jobs: list[Any]) -> list[float]:
    seconds = [job["stats"]["fit_seconds"] for job in jobs]
    return seconds[:2] + ([statistics.median(seconds[2:])] if seconds[2:] else [])


def predict_times(figures: Any) -> list[float]:
    if not figures["gpu"]:
        return [figures["cpu"]]
    first, *later = figures["gpu"]
    medians = [statistics.median(run[part] for run in later) for part in ("whole", "walk")]
    return [figures["cpu"], first["whole"], *medians]


def print_row(name: str, ours: list[float], theirs: float) -> None:
    cells = [f"{seconds * 1e3:,.1f} ms, {theirs / seconds:.1f}x" for seconds in ours]
    cells += [""] * (4 - len(cells))
    print(f"| {name} | {theirs * 1e3:,.1f} ms | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*(table for table in TABLES if table not in REGRESSION), "poker"]
    parser.add_argument("--tables", nargs="+", choices=choices, default=["covertype93k", "poker"])
    parser.add_argument("--hands", type=int, default=POKER_ROWS)
    arguments = parser.parse_args()
    print("| Work | scikit-learn | CPU | GPU, first time | GPU | GPU, less the upload |")
    print("|---|" + "---:|" * 5)
    for table in arguments.tables:
        files, arrays = read(table, arguments.hands)
        jobs, figures = time_ours(table, files)
        peer = time_theirs(arrays)
        print(table, peer, file=sys.stderr)
        print_row(f"Fit {table}", fit_times(jobs), peer.fit_seconds)
        print_row(f"Predict {len(arrays[2]):,} rows", predict_times(figures), peer.predict_seconds)


if __name__ == "__main__":
    main()
