"""Fits evolvd's forest and scikit-learn's on the same cores, and prints both as Markdown.

Both have 100 trees and their defaults. scikit-learn gets one-hot categories. The table `poker` is
dealt here, and the others are the public ones of accuracy.py.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from peers import count_nodes, load, score
from poker import POKER_ROWS, deal_poker
from results import AVERAGED, REGRESSION, TABLES, table_file, target_of
from sklearn import ensemble

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Client, Daemon

POKER_TEST_ROWS = 100_000


class Figures(NamedTuple):
    quality: float
    """Test accuracy in percent, or for a regression the RMSE."""
    nodes: float
    seconds: float


def read(table: str) -> tuple[list[bytes], tuple[Any, ...]]:
    """The training and test files, and the same rows as arrays."""
    if table != "poker":
        return [table_file(table, part).read_bytes() for part in ("train", "test")], load(table)
    frames = [deal_poker(POKER_ROWS, 1), deal_poker(POKER_TEST_ROWS, 2)]
    arrays = [part.to_numpy() for f in frames for part in (f.drop(columns="class"), f["class"])]
    return [frame.to_csv(index=False).encode() for frame in frames], tuple(arrays)


def quality_of(metrics: dict[str, float]) -> float:
    return 100 * metrics["accuracy"] if "accuracy" in metrics else metrics["rmse"]


def fit_ours(client: Client, table: str, files: list[bytes], seeds: list[int]) -> Iterator[Figures]:
    train, test = map(client.upload, files)
    task = "regression" if table in REGRESSION else "classification"
    for seed in seeds:
        job = client.train(
            learner="forest",
            dataset=train,
            test=test,
            target=target_of(table),
            task=task,
            seed=seed,
            device="cpu",
        )
        print(table, job["stats"], file=sys.stderr)
        nodes = client.get(f"/models/{job['result']['model']}").json()["summary"]["nodes"]
        quality = quality_of(job["result"]["metrics"]["test"])
        yield Figures(quality, nodes, job["stats"]["fit_seconds"])


def fit_theirs(table: str, arrays: tuple[Any, ...], seeds: list[int]) -> Iterator[Figures]:
    regression = table in REGRESSION
    forest = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    for seed in seeds:
        model = forest(n_jobs=-1, random_state=seed)
        started = time.perf_counter()
        model.fit(*arrays[:2])
        seconds = time.perf_counter() - started
        quality = quality_of(score(model, arrays[2], arrays[3], regression))
        yield Figures(quality, count_nodes(model) or 0, seconds)


def mean_of(runs: list[Figures]) -> Figures:
    return Figures(*map(statistics.fmean, zip(*runs, strict=True)))


def print_row(name: str, ours: Figures, theirs: Figures) -> None:
    print(
        f"| {name} | {ours.quality:,.2f} | {theirs.quality:,.2f} | {ours.nodes:,.0f} "
        f"| {theirs.nodes:,.0f} | {ours.seconds:.3f} | {theirs.seconds:.3f} "
        f"| {theirs.seconds / ours.seconds:.1f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=[*TABLES, "poker"], default=[*AVERAGED, *REGRESSION])
    add("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5], metavar="SEED")
    arguments = parser.parse_args()
    print("| Table | evolvd | Peer | Nodes | Peer | Seconds | Peer | Times as fast |")
    print("|---|" + "---:|" * 7)
    averaged = []
    for table in arguments.tables:
        files, arrays = read(table)
        with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
            ours = mean_of(list(fit_ours(daemon, table, files, arguments.seeds)))
        theirs = mean_of(list(fit_theirs(table, arrays, arguments.seeds)))
        print_row(table, ours, theirs)
        averaged += [(ours, theirs)] if table in AVERAGED else []
    if len(averaged) == len(AVERAGED):
        print_row("Mean of ten", *(mean_of(list(side)) for side in zip(*averaged, strict=True)))


if __name__ == "__main__":
    main()
