"""Times ova on the song-shaped table over HTTP: 1000 programs, 100 generations, no early stop.

It starts $EVOLVD_BINARY, and gets the table from the song_table program beside it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import BINARY, Daemon, Json

ROWS = 515_564
GENERATIONS = 100
TARGET_SECONDS = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    parser.add_argument("--rows", type=int, default=ROWS, help="fewer, for a quick look")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], metavar="SEED")
    return parser.parse_args()


def report(job: Json, searches: list[Json]) -> None:
    generations = [search["generations"] for search in searches]
    print(
        f"seed {job['request']['seed']}: fitted in {job['stats']['fit_seconds']:.2f} s"
        f" on {', '.join(job['stats']['devices'])};"
        f" {len(searches)} searches of {min(generations)} to {max(generations)} generations"
        f" scored {sum(search['evaluations'] for search in searches)} programs;"
        f" test accuracy {100 * job['result']['metrics']['test']['accuracy']:.1f}%",
        flush=True,
    )


def main() -> None:
    arguments = parse_arguments()
    command = [str(BINARY.with_name("song_table")), str(arguments.rows)]
    table = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        start = time.monotonic()
        dataset = daemon.upload(table)
        seconds = time.monotonic() - start
        print(f"{arguments.rows} rows, {len(table) / 1e6:.0f} MB, uploaded in {seconds:.1f} s")
        for seed in arguments.seeds:
            # The paper's split: 70% to search, 10% to select and 20% to test.
            job = daemon.train(
                dataset=dataset,
                target="decade",
                test=0.2,
                validation=0.125,
                seed=seed,
                device=arguments.device,
                params={
                    "strategy": "ova",
                    "population": 1000,
                    "generations": GENERATIONS,
                    "patience": 0,
                    "target_auc": 1,
                },
            )
            model = daemon.get(f"/models/{job['result']['model']}").json()
            report(job, model["summary"]["subproblems"])
    print(f"The target, for the whole table on an H100, is {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
