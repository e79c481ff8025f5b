"""Times a forest of 100 trees under each of the GPU's schedules, on the GPU and CPU together, and
on the CPU. It prints Markdown, and fails unless all the whole forests of a table are alike.

`tall` and `wide` are made here: every class shifts each column's noise by its own amount.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from poker import POKER_ROWS, deal_poker
from results import table_file, target_of

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Client, Daemon

TREES = 100
MADE = {"tall": (5_000_000, 41, 24), "wide": (50_000, 3_000, 100)}
"""Rows, columns and classes."""


class Way(NamedTuple):
    device: str
    schedule: str = "batched"
    trees: int = TREES


WAYS = {
    "batched": Way("cuda"),
    "hybrid": Way("cuda", "hybrid"),
    "breadth_first": Way("cuda", "breadth_first"),
    # It grows one tree at a time, and each as slowly as the next.
    "depth_first": Way("cuda", "depth_first", trees=1),
    "all": Way("all"),
    "cpu": Way("cpu"),
}


def make_table(rows: int, columns: int, classes: int) -> bytes:
    random = np.random.default_rng(1)
    shifts = random.integers(100, 490, (classes, columns + 1), dtype=np.uint16)
    labels = random.integers(classes, size=rows)
    cells = shifts[labels]
    for _ in range(2):
        words = random.bit_generator.random_raw(cells.size // 8 + 1)
        cells += words.view(np.uint8)[: cells.size].reshape(cells.shape)
    cells[:, -1] = labels + 100
    spelt = np.array([b"%03d," % number for number in range(1000)]).view(np.uint32)
    text = spelt[cells].view(np.uint8)
    text[:, -1] = ord("\n")
    header = ",".join([*(f"x{column}" for column in range(columns)), "class\n"])
    return b"".join([header.encode(), text.data])


def read(table: str) -> bytes:
    if table in MADE:
        return make_table(*MADE[table])
    if table == "poker":
        return str(deal_poker(POKER_ROWS, 1).to_csv(index=False)).encode()
    return table_file(table, "train").read_bytes()


def upload(client: Client, text: bytes) -> dict[str, str]:
    """A few rows to validate on spare each job the curves of all its rows, which are not timed."""
    datasets = {"dataset": client.upload(text)}
    if not text.startswith(b"\x1f\x8b"):
        datasets["validation"] = client.upload(text[: text.index(b"\n", 100_000)])
    return datasets


def fit(client: Client, table: str, datasets: dict[str, str], way: Way) -> tuple[float, Any]:
    job = client.train(
        learner="forest",
        **datasets,
        target=target_of(table),
        device=way.device,
        params={"trees": way.trees, "schedule": way.schedule},
    )
    summary = client.get(f"/models/{job['result']['model']}").json()["summary"]
    print(table, way, job["stats"], summary["oob_score"], file=sys.stderr, flush=True)
    return job["stats"]["fit_seconds"], summary


def measure(client: Client, table: str, ways: list[Way]) -> list[str]:
    datasets = upload(client, read(table))
    cells = []
    whole = []
    for way in ways:
        seconds, summary = fit(client, table, datasets, way)
        cells.append(f"{seconds:.2f}" + ("" if way.trees == TREES else " for one"))
        whole += [summary] if way.trees == TREES else []
    if any(summary != whole[0] for summary in whole):
        sys.exit(f"The forests of {table} differ.")
    return [table, f"{whole[0]['nodes']:,}" if whole else "", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = ["covertype93k", "kddcup99", "poker", *MADE]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    arguments = parser.parse_args()
    ways = [WAYS[name] for name in arguments.ways]
    print(f"| Table | Nodes | {' | '.join(arguments.ways)} |")
    print("|---|---:|" + "---:|" * len(ways))
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        # The first job on a GPU also loads the kernels.
        fit(daemon, "poker", upload(daemon, make_table(50_000, 10, 10)), ways[0])
        for table in arguments.tables:
            print(f"| {' | '.join(measure(daemon, table, ways))} |", flush=True)


if __name__ == "__main__":
    main()
