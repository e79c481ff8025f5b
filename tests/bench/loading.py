"""Times the loading of a CSV file: the reader alone, a whole POST /datasets, and pandas.read_csv.

It starts $EVOLVD_BINARY, and runs the bench_table program beside it.
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import BINARY, Daemon

Ranges = list[tuple[float, float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file with a header")
    parser.add_argument("--cores", nargs="+", type=int, default=[16, 2], metavar="COUNT")
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    return parser.parse_args()


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_reader(path: Path) -> float:
    command = [str(BINARY.with_name("bench_table")), str(path)]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def time_pandas(path: Path, ranges: Ranges) -> float:
    start = time.perf_counter()
    frame = pd.read_csv(path)
    seconds = time.perf_counter() - start
    numbers = frame.select_dtypes("number")
    ranges[:] = zip(numbers.min(), numbers.max(), strict=True)
    return seconds


def time_post(daemon: Daemon, table: bytes, ranges: Ranges) -> float:
    start = time.perf_counter()
    dataset = daemon.post("/datasets", table).json(201)
    seconds = time.perf_counter() - start
    found = [(each["min"], each["max"]) for each in dataset["columns"] if "min" in each]
    assert np.allclose(found, ranges, rtol=1e-12, atol=0), "pandas read other numbers"
    assert daemon.delete(f"/datasets/{dataset['id']}").status == 204
    return seconds


def write_and_sync(table: bytes) -> None:
    with tempfile.TemporaryFile() as file:
        file.write(table)
        file.flush()
        os.fsync(file.fileno())


def main() -> None:
    arguments = parse_arguments()
    path: Path = arguments.table
    table = path.read_bytes()
    available = sorted(os.sched_getaffinity(0))
    ranges: Ranges = []

    def report(name: str, measure: Callable[..., float], *given: object) -> None:
        seconds = statistics.median(measure(*given) for _ in range(arguments.repeats))
        print(f"{name:32}{seconds:7.3f} s{len(table) / 1e6 / seconds:7.0f} MB/s", flush=True)

    print(f"{len(table) / 1e6:.0f} MB")
    report(f"pandas {pd.__version__} read_csv", time_pandas, path, ranges)
    report("limit: SHA-256", seconds_of, lambda: hashlib.sha256(table))
    report("limit: write and sync", seconds_of, lambda: write_and_sync(table))
    for count in arguments.cores:
        cores = available[:count]
        os.sched_setaffinity(0, cores)
        report(f"the reader alone, {len(cores)} cores", time_reader, path)
        with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
            report(f"POST /datasets, {len(cores)} cores", time_post, daemon, table, ranges)


if __name__ == "__main__":
    main()
