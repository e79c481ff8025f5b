"""Times one-row predictions over loopback, while the daemon is idle and while it trains.

The model is trained with the defaults on one CSV file, and the busy daemon's job on another. The
last column of each is the class. One connection sends a JSON row, and pauses after each reply.
"""

import argparse
import csv
import http.client
import io
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon, Json

PAUSE_SECONDS = 0.001


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="trains the model that predicts")
    parser.add_argument("busy_table", type=Path, help="large enough to keep a job running")
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    return parser.parse_args()


def request_for(daemon: Daemon, table: bytes) -> Json:
    dataset = daemon.get(f"/datasets/{daemon.upload(table)}").json()
    return {"dataset": dataset["id"], "target": dataset["columns"][-1]["name"]}


def bodies_from(table: bytes) -> list[bytes]:
    rows = itertools.islice(csv.DictReader(io.StringIO(table.decode())), 200)
    inputs = [{name: float(cell) for name, cell in list(row.items())[:-1]} for row in rows]
    return [json.dumps({"rows": [row]}).encode() for row in inputs]


def measure(name: str, daemon: Daemon, path: str, bodies: list[bytes], seconds: float) -> None:
    connection = http.client.HTTPConnection(daemon.address)
    times = []
    deadline = time.perf_counter() + seconds
    for body in itertools.cycle(bodies):
        start = time.perf_counter()
        if start > deadline:
            break
        connection.request("POST" if body else "GET", path, body or None)
        response = connection.getresponse()
        reply = response.read()
        times.append(1000 * (time.perf_counter() - start))
        assert response.status == 200, reply
        time.sleep(PAUSE_SECONDS)
    connection.close()
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    print(
        f"{name:24}{len(times):6} requests: median {statistics.median(times):.2f} ms,"
        f" p99 {p99:.2f} ms, most {max(times):.2f} ms",
        flush=True,
    )


def main() -> None:
    arguments = parse_arguments()
    table = arguments.table.read_bytes()
    bodies = bodies_from(table)
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        job = daemon.train(**request_for(daemon, table))
        model = f"/models/{job['result']['model']}"
        terms = len(daemon.get(model).json()["summary"]["terms"])
        print(f"{terms} terms, fitted in {job['stats']['fit_seconds']:.1f} s")
        busy = request_for(daemon, arguments.busy_table.read_bytes())
        measure("baseline: GET /healthz", daemon, "/healthz", [b""], arguments.seconds / 3)
        measure("idle", daemon, f"{model}/predict", bodies, arguments.seconds)
        for device in ["cpu", *daemon.gpus()[:1]]:
            running = daemon.submit(**busy, device=device)
            measure(f"training on {device}", daemon, f"{model}/predict", bodies, arguments.seconds)
            assert not daemon.job(running)["done"], "the job ended too soon: use a larger table"
            daemon.post(f"/jobs/{running}/cancel")
            daemon.wait(running)
    print("The targets for p99 are 2 ms when idle, and 20 ms while training.")


if __name__ == "__main__":
    main()
