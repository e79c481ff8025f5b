"""Times whole jobs on the song-shaped table over HTTP.

It starts $EVOLVD_BINARY, and gets the table from the song_table program beside it.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import BINARY, Client, Daemon, Json

ROWS = 515_564
CLASSES = 10
SAMPLED_MEMBERS = 32
NO_EARLY_STOP = {"population": 1000, "patience": 0, "target_auc": 1}


def sampled_code() -> list[list[int]]:
    """A fixed sample of the 511 splits. Bit c of a split's number is the side of class c."""
    splits = random.Random(1).sample(range(1, 2 ** (CLASSES - 1)), SAMPLED_MEMBERS)
    return [[1 if split >> label & 1 else -1 for split in splits] for label in range(CLASSES)]


SETTINGS: dict[str, Json] = {
    "ova": {"strategy": "ova", "search": "separate", "generations": 100, **NO_EARLY_STOP},
    "ecoc": {"strategy": "ecoc"},
    "ecoc_filtered": {"strategy": "ecoc_filtered"},
    "boosted": {},
    "yardstick": {
        "strategy": "ecoc",
        "search": "separate",
        "code": sampled_code(),
        "generations": 57,
        **NO_EARLY_STOP,
    },
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    add("--params", type=json.loads, default={}, help="a JSON object that overrides the settings'")
    add("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    add("--rows", type=int, default=ROWS, help="fewer, for a quick look")
    add("--seeds", nargs="+", type=int, default=[1], metavar="SEED")
    return parser.parse_args()


def report(name: str, job: Json, seconds: float) -> None:
    stats = job["stats"]
    parts = ", ".join(f"{p} {stats[f'{p}_seconds']:.2f}" for p in ("load", "fit", "score", "store"))
    print(
        f"{name}, seed {job['request']['seed']}: {seconds:.2f} s from POST to done ({parts})"
        f" on {', '.join(stats['devices'])};"
        f" test accuracy {job['result']['metrics']['test']['accuracy']:.2%}",
        flush=True,
    )
    if "members" in stats:
        print(
            f"  {stats['search']} search; {stats['members_kept']} of {stats['members']} members"
            f" kept; {stats['evaluations']:,} programs scored, {stats['raced_out']:,} of them only"
            f" in the race; {stats['duplicates']:,} duplicates;"
            f" {stats['node_evaluations'] / 1e12:.2f} T node evaluations done,"
            f" {stats['skipped_node_evaluations'] / 1e12:.2f} T skipped"
        )


def train(
    client: Client, dataset: str, name: str, seed: int, arguments: argparse.Namespace
) -> dict[frozenset[str], float]:
    """Gives each member's held-out AUC, under the classes on the side that lacks the last."""
    start = time.monotonic()
    # The paper's split: 70% to search, 10% to select and 20% to test.
    job = client.train(
        dataset=dataset,
        target="decade",
        test=0.2,
        validation=0.125,
        seed=seed,
        device=arguments.device,
        params=SETTINGS[name] | arguments.params,
    )
    report(name, job, time.monotonic() - start)
    model = client.get(f"/models/{job['result']['model']}").json()
    classes = model["classes"]
    aucs = {}
    for member in model["summary"].get("subproblems", ()):
        side = frozenset(member["positive"])
        aucs[frozenset(classes) - side if classes[-1] in side else side] = member["auc"]
    return aucs


def compare(separate: dict[frozenset[str], float], shared: dict[frozenset[str], float]) -> None:
    gains = [shared[side] - auc for side, auc in separate.items()]
    print(
        f"mean held-out AUC of the {len(gains)} sampled members: {fmean(separate.values()):.4f} in"
        f" the yardstick, {fmean(shared[side] for side in separate):.4f} in ecoc;"
        f" the members differ by {min(gains):+.4f} to {max(gains):+.4f}"
    )


def main() -> None:
    arguments = parse_arguments()
    command = [str(BINARY.with_name("song_table")), str(arguments.rows)]
    table = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        start = time.monotonic()
        dataset = daemon.upload(table)
        seconds = time.monotonic() - start
        print(f"{arguments.rows} rows, {len(table) / 1e6:.0f} MB, uploaded in {seconds:.2f} s")
        for seed in arguments.seeds:
            aucs = {name: train(daemon, dataset, name, seed, arguments) for name in arguments.only}
            if {"yardstick", "ecoc"} <= aucs.keys():
                compare(aucs["yardstick"], aucs["ecoc"])


if __name__ == "__main__":
    main()
