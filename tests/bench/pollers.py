"""Polls a training job from many clients at once, on a daemon with default settings.

A third of the clients keep their connection, a third reconnect for each request, and a third wait
with ?wait=. It fails on any error, if the daemon's memory grows after the first quarter, or if it
takes over 5 s to stop while they are all still at it.
"""

import argparse
import asyncio
import json
import random
import re
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon

ENDLESS = {"strategy": "ova", "population": 200, "generations": 100000, "patience": 0}
KINDS = ["keep-alive", "reconnecting", "waiting"]
WAIT_SECONDS = 2
SAMPLES = 12
TOLERATED_GROWTH = 0.05
SECONDS_TO_STOP = 5


@dataclass
class Tally:
    delays: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    errors: Counter[str] = field(default_factory=Counter)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--pause", type=float, default=0.5, help="the mean time between polls")
    return parser.parse_args()


def noisy_table(rows: int) -> bytes:
    draw = random.Random(1)
    points = [(draw.random(), draw.random()) for _ in range(rows)]
    lines = [f"{x:.3f},{y:.3f},{x + draw.gauss(0, 0.3) > y}" for x, y in points]
    return "\n".join(["x,y,class", *lines]).encode()


async def read_job(reader: asyncio.StreamReader) -> None:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    if not length or not head.startswith(b"HTTP/1.1 200"):
        raise ValueError(head.splitlines()[0])
    state = json.loads(await reader.readexactly(int(length[1])))["state"]
    if state != "running":
        raise ValueError(f"the job is {state}")


async def poll(address: str, job: str, kind: str, pause: float, tally: Tally) -> None:
    host, port = address.split(":")
    wait = WAIT_SECONDS if kind == "waiting" else 0
    request = f"GET /jobs/{job}?wait={wait} HTTP/1.1\r\nHost: {address}\r\n\r\n".encode()
    link = None
    while True:
        start = time.perf_counter()
        keep = kind != "reconnecting"
        try:
            async with asyncio.timeout(30):
                link = link or await asyncio.open_connection(host, port)
                link[1].write(request)
                await read_job(link[0])
            tally.delays[kind].append(1000 * (time.perf_counter() - start - wait))
        except (OSError, EOFError, ValueError) as fault:
            tally.errors[f"{kind}: {fault!r}"] += 1
            keep = False
        if link and not keep:
            link[1].close()
            link = None
        await asyncio.sleep(0 if wait and keep else random.uniform(0, 2 * pause))


async def watch(daemon: Daemon, job: str, arguments: argparse.Namespace, tally: Tally) -> bool:
    """Reports on the daemon while the clients poll, stops it, and says whether all was well."""
    before = daemon.get(f"/jobs/{job}", wait=2).json()["progress"]["fraction"]
    print(f"MiB with no clients: {daemon.memory() >> 20}")
    clients = [
        asyncio.create_task(poll(daemon.address, job, KINDS[i % 3], arguments.pause, tally))
        for i in range(arguments.clients)
    ]
    memory = []
    for _ in range(SAMPLES):
        await asyncio.sleep(arguments.seconds / SAMPLES)
        memory.append(daemon.memory())
    after = daemon.job(job)["progress"]["fraction"]
    print("MiB while they poll:", *(size >> 20 for size in memory))
    print(f"The job went from {before:.2%} to {after:.2%}")
    for kind, delays in tally.delays.items():
        cuts = statistics.quantiles(delays, n=100)
        print(f"{kind}: {len(delays)} replies, late by {cuts[49]:.1f} ms (p99 {cuts[98]:.1f} ms)")
    errors = dict(tally.errors)
    print(f"Errors: {errors or 'none'}")

    signalled = time.perf_counter()
    await asyncio.to_thread(daemon.stop)
    stopping = time.perf_counter() - signalled
    print(f"SIGTERM ended the daemon in {stopping:.2f} s")
    for client in clients:
        if not client.cancel():
            client.result()
    growth = max(memory[-SAMPLES // 4 :]) / max(memory[: SAMPLES // 4]) - 1
    flat = growth <= TOLERATED_GROWTH
    return not errors and flat and after > before and stopping <= SECONDS_TO_STOP


def main() -> int:
    arguments = parse_arguments()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        dataset = daemon.upload(noisy_table(20000))
        job = daemon.submit(dataset=dataset, target="class", params=ENDLESS)
        return 0 if asyncio.run(watch(daemon, job, arguments, Tally())) else 1


if __name__ == "__main__":
    sys.exit(main())
