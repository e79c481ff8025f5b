"""Times jobs on one core and on several single-core MPI ranks, and prints Markdown.

The daemon and its ranks are confined to as many cores as there are ranks. Efficiency is the time on
one core, over the ranks times the time on all. `repartition` compares its three ways on the most
ranks, with the seconds that rank 0 spent on it.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from results import table_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Client, Daemon
from planted import draw_codes, matrix_csv

CORES = os.sched_getaffinity(0)


def cores_apart_first() -> list[int]:
    """Two threads of one core are not two cores, so second threads come last."""

    def is_second_thread(core: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        first = siblings.read_text().replace("-", ",").split(",")[0] if siblings.exists() else core
        return int(first) != core

    return sorted(sorted(CORES), key=is_second_thread)


@contextlib.contextmanager
def daemon_on(cores: int) -> Iterator[Client]:
    os.sched_setaffinity(0, cores_apart_first()[:cores])
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--devices", "cpu") as daemon:
        os.sched_setaffinity(0, CORES)
        yield daemon


def coding(prior: str, rows: int, causes: int, **params: Any) -> tuple[bytes, dict[str, Any]]:
    """Rows of 64 columns, each with two causes on average."""
    random = np.random.default_rng(1)
    codes = draw_codes(random, prior, (rows, causes), 2 / causes)
    cells = codes @ random.normal(0, 5, (causes, 64)) + random.normal(0, 2, (rows, 64))
    params |= {"prior": prior, "causes": causes, "tries": 1}
    return matrix_csv(cells), {"learner": "sparse_coding", "params": params}


def workload(name: str, scale: float) -> tuple[bytes, dict[str, Any]]:
    if name == "sparse_coding":
        return coding("bernoulli", 40_000, 64, candidates=12, iterations=round(120 * scale))
    params = {"strategy": "ecoc", "search": "separate", "members": 64, "patience": 0}
    request = {"target": "class", "params": params | {"generations": round(40 * scale)}}
    return table_file("pendigits", "train").read_bytes(), request


def stats_of(client: Client, table: bytes, request: dict[str, Any], ranks: int) -> Any:
    stats = client.train(dataset=client.upload(table), ranks=ranks, **request)["stats"]
    print(ranks, request, stats, file=sys.stderr, flush=True)
    return stats


def print_efficiency(name: str, counts: list[int], scale: float) -> None:
    table, request = workload(name, scale)
    alone = 0.0
    for ranks in [1, *counts]:
        with daemon_on(ranks) as daemon:
            stats = stats_of(daemon, table, request, ranks)
        fit, load = stats["fit_seconds"], stats["load_seconds"]
        alone = alone or fit
        print(
            f"| {name} | {ranks} | {fit:.2f} | {alone / ranks / fit:.0%} | {load:.2f} |", flush=True
        )


def print_repartitioning(ranks: int, scale: float) -> None:
    """Ten candidates among 12 causes make at most 66 groups, and among 14 at most 1,001."""
    print("\n| Causes | repartition | Fit, s | Of that, repartitioning | Bytes in each iteration |")
    print("|---:|---|---:|---:|---:|")
    with daemon_on(ranks) as daemon:
        for causes in (12, 14):
            table, request = coding(
                "spike_and_slab", 80_000, causes, candidates=10, iterations=round(20 * scale)
            )
            for way in ("static", "local", "global"):
                request["params"]["repartition"] = way
                stats = stats_of(daemon, table, request, ranks)
                print(
                    f"| {causes} | {way} | {stats['fit_seconds']:.2f} "
                    f"| {stats['repartition_seconds']:.2f} "
                    f"| {stats['traffic_bytes_per_iteration']:,} |",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["gp", "sparse_coding", "repartition"]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--ranks", nargs="+", type=int, default=[8], help="beside 1")
    parser.add_argument("--scale", type=float, default=1, help="of generations and iterations")
    options = parser.parse_args()
    if max(options.ranks) > len(CORES):
        sys.exit(f"There are only {len(CORES)} cores.")
    print(
        "| Learner | Ranks | Fit, s | Efficiency | Start and load, s |\n|---|---:|---:|---:|---:|"
    )
    for name in options.cases:
        if name == "repartition":
            print_repartitioning(max(options.ranks), options.scale)
        else:
            print_efficiency(name, options.ranks, options.scale)


if __name__ == "__main__":
    main()
