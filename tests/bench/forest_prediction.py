"""Times a forest's prediction on the GPU, on the CPU and in scikit-learn, and prints Markdown.

Each side fits 100 trees and predicts the same rows: a million new hands for poker, and otherwise
the table's training and test rows. A time runs from the loaded table to probabilities in the
host's memory. evolvd's come from bench_walk, which lies beside EVOLVD_BINARY.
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
from typing import Any

import numpy as np
from forest import POKER_ROWS, deal_poker
from peers import load
from results import REGRESSION, TABLES, table_file, target_of
from sklearn.ensemble import RandomForestClassifier

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon


def read(table: str, hands: int) -> tuple[list[bytes], tuple[Any, Any, Any]]:
    """The files to fit and to predict, and the same as arrays: inputs, classes and other inputs."""
    if table == "poker":
        frames = [deal_poker(hands, seed) for seed in (1, 2)]
        fitted, asked = (frame.drop(columns="class").to_numpy() for frame in frames)
        files = [frame.to_csv(index=False).encode() for frame in frames]
        return files, (fitted, frames[0]["class"].to_numpy(), asked)
    train, test = (
        gzip.decompress(table_file(table, part).read_bytes()) for part in ("train", "test")
    )
    fitted, classes, asked, _ = load(table)
    both = train.rstrip() + b"\n" + test.split(b"\n", 1)[1]
    return [train, both], (fitted, classes, np.vstack([fitted, asked]))


def time_ours(table: str, files: list[bytes]) -> Any:
    program = Path(os.environ["EVOLVD_BINARY"]).with_name("bench_walk")
    with tempfile.TemporaryDirectory() as folder:
        with Daemon(folder) as daemon:
            dataset = daemon.upload(files[0])
            job = daemon.train(
                learner="forest", dataset=dataset, target=target_of(table), task="classification"
            )
        [model] = Path(folder).glob(f"**/models/{job['result']['model']}")
        rows = Path(folder, "rows.csv")
        rows.write_bytes(files[1])
        figures = json.loads(subprocess.check_output([program, model, rows]))
    print(table, job["stats"], figures, file=sys.stderr, flush=True)
    return figures


def time_theirs(arrays: tuple[Any, Any, Any]) -> float:
    """The best of a few runs, on rows that are already of the type that it wants."""
    model = RandomForestClassifier(n_jobs=-1, random_state=1).fit(*arrays[:2])
    rows = np.ascontiguousarray(arrays[2], dtype=np.float32)
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        started = time.perf_counter()
        model.predict_proba(rows)
        times.append(time.perf_counter() - started)
    return min(times)


def cells_of(ours: Any, theirs: float) -> list[str]:
    times = [ours["cpu"]]
    if ours["gpu"]:
        first, *later = ours["gpu"]
        medians = [statistics.median(run[part] for run in later) for part in ("whole", "walk")]
        times += [first["whole"], *medians]
    cells = [f"{seconds * 1e3:,.1f} ms, {theirs / seconds:.1f}x" for seconds in times]
    return [f"{theirs * 1e3:,.1f} ms", *cells, *["no GPU"] * (4 - len(cells))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*(table for table in TABLES if table not in REGRESSION), "poker"]
    parser.add_argument("--tables", nargs="+", choices=choices, default=["covertype93k", "poker"])
    parser.add_argument("--hands", type=int, default=POKER_ROWS)
    arguments = parser.parse_args()
    print("| Table | Rows | scikit-learn | CPU | GPU, new stream | GPU | GPU, less the upload |")
    print("|---|" + "---:|" * 6)
    for table in arguments.tables:
        files, arrays = read(table, arguments.hands)
        theirs = time_theirs(arrays)
        cells = cells_of(time_ours(table, files), theirs)
        print(f"| {table} | {len(arrays[2]):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
