"""Fits sparse grids through the daemon, and prints each result as it comes.

checkerboard  five dimensions, 2^18 training and 2^17 test rows: accuracy against time
regression    Friedman's function, 350,000 training and 60,000 test rows: the same work in each
              precision and on each set of devices
tables        california and magic, with the defaults
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from results import REGRESSION, table_file, target_of

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from events import Stream
from grid_tables import checkerboard, friedman
from harness import Client, Daemon

FIXED_WORK = {"level": 6, "lambda": 1e-4, "refinements": 4, "patience": 9, "tolerance": 0}


def follow(client: Client, job: str) -> None:
    started = time.perf_counter()
    with Stream(client, job) as stream:
        for event in stream:
            if event.type == "curve":
                seconds = time.perf_counter() - started
                points, score = event.data["step"], event.data["validation"]
                print(f"    {seconds:6.2f} s, {points:,} points: {score:.2%} held out", flush=True)


def fit(client: Client, name: str, *, watch: bool = False, **request: Any) -> None:
    submitted = client.submit(learner="sparse_grid", **request)
    if watch:
        follow(client, submitted)
    job = client.succeed(submitted)
    result, stats = job["result"], job["stats"]
    test = result["metrics"]["test"]
    score = f"{test['accuracy']:.2%}" if "accuracy" in test else f"{test['rmse']:,.4f}"
    summary = client.get(f"/models/{result['model']}").json()["summary"]
    print(
        f"| {name} | {'+'.join(stats['devices'])} | {score} | {summary['points']:,} "
        f"| {stats['iterations']:,} | {stats['fit_seconds']:.2f} | {result['stop_reason']} |",
        flush=True,
    )


def run_checkerboard(client: Client, options: argparse.Namespace) -> None:
    rows = 2**18 // options.shrink
    request: dict[str, Any] = {
        "dataset": client.upload(checkerboard(rows, 5, seed=1)),
        "test": client.upload(checkerboard(rows // 2, 5, seed=2)),
        "target": "y",
    }
    for loss in ("squared_hinge", "squared"):
        for limit in options.limits:
            name = f"checkerboard, {loss}, limit {limit:g} s"
            last = limit == options.limits[-1]
            fit(client, name, watch=last, params={"loss": loss}, time_limit=limit, **request)


def run_regression(client: Client, options: argparse.Namespace) -> None:
    request: dict[str, Any] = {
        "dataset": client.upload(friedman(350_000 // options.shrink, seed=1)),
        "test": client.upload(friedman(60_000 // options.shrink, seed=2)),
        "target": "y",
        "task": "regression",
        "validation": 0,
    }
    for device in ("cuda", "all", "cpu") if client.gpus() else ("cpu",):
        for precision in ("single", "double"):
            params = FIXED_WORK | {"precision": precision}
            fit(client, f"regression, {precision}", params=params, device=device, **request)


def run_tables(client: Client, options: argparse.Namespace) -> None:
    for table in ("california", "magic"):
        train, test = (client.upload(table_file(table, p).read_bytes()) for p in ("train", "test"))
        task = "regression" if table in REGRESSION else "classification"
        request: dict[str, Any] = {"dataset": train, "test": test, "target": target_of(table)}
        for seed in options.seeds:
            fit(client, f"{table}, seed {seed}", task=task, seed=seed, **request)


PARTS = {"checkerboard": run_checkerboard, "regression": run_regression, "tables": run_tables}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--devices", default="cuda:0,cpu", help="as for evolvd serve")
    add("--limits", nargs="+", type=float, default=[1, 3, 30], help="the checkerboard's, in s")
    add("--seeds", nargs="+", type=int, default=[1, 2, 3], help="the tables'")
    add("--shrink", type=int, default=1, help="divides the rows of the made-up tables")
    options = parser.parse_args()
    print("| Fit | Devices | Test | Points | Iterations | Seconds | Stopped by |")
    print("|---|---|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--devices", options.devices) as d:
        for part in options.parts:
            PARTS[part](d, options)


if __name__ == "__main__":
    main()
