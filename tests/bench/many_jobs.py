"""Runs many small training jobs, and reports the daemon's resources after each tenth of them.

They go through a short queue, and then through one that holds them all. It fails if a job does, if
threads, descriptors or memory grow with the jobs done, or if a job costs more in a long queue.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon, Json
from killing import listed, make_table

CLIENTS = 8
PARTS = 10
SMALL = {"strategy": "ova", "population": 20, "generations": 2}
ENDLESS = {"strategy": "ova", "population": 2000, "generations": 100000, "patience": 0}


@dataclass
class Usage:
    mebibytes: float
    threads: int
    descriptors: int
    cpu_seconds: float


def read_stat(process: Path) -> list[str]:
    return (process / "stat").read_text().rpartition(")")[2].split()


def cpu_seconds(thread: Path) -> float:
    return sum(map(int, read_stat(thread)[11:13])) / os.sysconf("SC_CLK_TCK")


def busy_threads(daemon: Daemon) -> set[Path]:
    threads = list(Path(f"/proc/{daemon.process.pid}/task").iterdir())
    before = {thread: cpu_seconds(thread) for thread in threads}
    time.sleep(2)
    return {thread for thread in threads if cpu_seconds(thread) > before[thread] + 0.01}


class Meter:
    """Prints a line at each reading, with the daemon's CPU time for each job since the last."""

    def __init__(
        self, daemon: Daemon, title: str, jobs_between: int, held_up: bool = False
    ) -> None:
        # Those that run the job which holds the queue up.
        self.left_out = busy_threads(daemon) if held_up else set()
        self.process, self.jobs_between = Path(f"/proc/{daemon.process.pid}"), jobs_between
        self.readings = [self.usage()]
        print(f"\n{title}\n   jobs  RSS MiB  threads  descriptors  CPU ms a job")

    def usage(self) -> Usage:
        fields = read_stat(self.process)
        threads = [path for path in (self.process / "task").iterdir() if path not in self.left_out]
        return Usage(
            int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20,
            int(fields[17]),
            len(list((self.process / "fd").iterdir())),
            sum(map(cpu_seconds, threads)),
        )

    def cost(self, part: int) -> float:
        seconds = self.readings[part].cpu_seconds - self.readings[part - 1].cpu_seconds
        return 1000 * seconds / self.jobs_between

    def read(self) -> None:
        self.readings.append(now := self.usage())
        part = len(self.readings) - 1
        line = f"{part * self.jobs_between:7} {now.mebibytes:8.1f} {now.threads:8}"
        print(f"{line} {now.descriptors:12} {self.cost(part):13.2f}", flush=True)

    def check_flat(self, mebibytes: float) -> None:
        # By then SQLite's caches have filled.
        early, last = self.readings[3], self.readings[-1]
        assert last.mebibytes - early.mebibytes < mebibytes, "memory grows"
        assert last.threads <= early.threads, "threads pile up"
        assert last.descriptors <= early.descriptors + 2 * CLIENTS, "descriptors leak"
        first, final = self.cost(2) + self.cost(3), self.cost(PARTS - 1) + self.cost(PARTS)
        assert max(first, final) < 2 * min(first, final), "a job's cost depends on the others"


def through_a_short_queue(daemon: Daemon, request: Json, batch: int) -> None:
    meter = Meter(daemon, f"{CLIENTS} clients that each wait for their job", batch)
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(PARTS):
            list(pool.map(lambda seed: daemon.train(**request, seed=seed), range(batch)))
            meter.read()
    meter.check_flat(mebibytes=4)


def through_a_long_queue(daemon: Daemon, request: Json, batch: int) -> None:
    blocker = daemon.submit(**request | {"params": ENDLESS, "priority": 1})
    meter = Meter(
        daemon,
        "Submitting to a queue that only grows, and polling each job once",
        batch,
        held_up=True,
    )
    jobs = []
    for _ in range(PARTS):
        for seed in range(batch):
            jobs.append(daemon.submit(**request, seed=seed))
            assert daemon.job(jobs[-1])["queue_position"] == len(jobs)
        meter.read()
    meter.check_flat(mebibytes=4 + len(jobs) * 2 / 1024)

    daemon.post(f"/jobs/{blocker}/cancel").json()
    meter = Meter(daemon, "Working that queue off", batch)
    for job in jobs[batch - 1 :: batch]:
        daemon.succeed(job)
        meter.read()
    meter.check_flat(mebibytes=4)
    states = [job["state"] for key, job in listed(daemon, "jobs").items() if key != blocker]
    assert states == ["succeeded"] * len(jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    batch = parser.parse_args().jobs // PARTS
    for run, flags in (
        (through_a_short_queue, ()),
        (through_a_long_queue, ("--max-running-jobs", "1", "--workers", "1")),
    ):
        with (
            tempfile.TemporaryDirectory() as folder,
            Daemon(folder, "--log-format", "text", *flags) as daemon,
        ):
            dataset = daemon.upload(make_table(1, 100))
            run(daemon, {"dataset": dataset, "target": "class", "params": SMALL}, batch)
            assert " error: " not in daemon.log() and " warning: " not in daemon.log()
    print("\nEvery job succeeded.")


if __name__ == "__main__":
    main()
