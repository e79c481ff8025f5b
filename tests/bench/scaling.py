"""Measures a job's time and host memory on a CSV file, and on the first tenth of its rows.

Each job has a new daemon and a fixed amount of search. Its memory is the daemon's peak resident
size, mapped files and the upload included, less that of the idle daemon.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon, Json

SEARCHES: list[Json] = [
    {"strategy": "ova", "generations": 100, "patience": 0},
    {"strategy": "boosted", "max_terms": 40},
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file whose last column is the class")
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    parser.add_argument("--params", nargs="+", type=json.loads, default=SEARCHES, metavar="JSON")
    parser.add_argument("--time-limit", type=float, help="seconds, for a look at memory alone")
    return parser.parse_args()


def megabytes(daemon: Daemon, field: str) -> float:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def measure(table: bytes, request: Json) -> tuple[float, float]:
    """The seconds from POST /jobs to done, and the megabytes added."""
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        idle = megabytes(daemon, "VmRSS")
        dataset = daemon.post("/datasets", table).json(201)
        columns = dataset["columns"]
        start = time.perf_counter()
        job = daemon.train(dataset=dataset["id"], target=columns[-1]["name"], **request)
        seconds = time.perf_counter() - start
        added = megabytes(daemon, "VmHWM") - idle
    allowed = 3 * dataset["rows"] * len(columns) * 8 / 1e6 + 200
    print(
        f"{dataset['rows']:9} rows: {seconds:.2f} s (loading {job['stats']['load_seconds']:.2f},"
        f" fitting {job['stats']['fit_seconds']:.2f}, stopped by {job['result']['stop_reason']});"
        f" {added:.0f} MB of {allowed:.0f} allowed, over {idle:.0f} idle",
        flush=True,
    )
    return seconds, added


def main() -> None:
    arguments = parse_arguments()
    table = arguments.table.read_bytes()
    lines = table.splitlines(keepends=True)
    tenth = b"".join(lines[: 1 + len(lines) // 10])
    for params in arguments.params:
        print(f"{json.dumps(params)} on {arguments.device}")
        request = {"params": params, "device": arguments.device, "test": 0.2}
        request["time_limit"] = arguments.time_limit
        small, large = measure(tenth, request), measure(table, request)
        print(
            f"Ten times the rows took {large[0] / small[0]:.1f} times the time"
            f" and {large[1] / small[1]:.1f} times the memory; the target is 11."
        )


if __name__ == "__main__":
    main()
