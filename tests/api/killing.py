"""Kills a busy daemon at random, and checks after each kill that it has kept every promise.

Clients upload, train, predict and delete, and note only what was acknowledged. The seed
fixes the requests and the pauses before the kills; what a kill cuts off also depends on timing.
"""

import contextlib
import hashlib
import http.client
import itertools
import random
import shutil
import sqlite3
import struct
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Daemon, Json, Reply

CUT_OFF = (ConnectionError, http.client.HTTPException)
MOST_UNFINISHED = 4
# Kills that come faster than checkpoints would otherwise be blamed on the jobs.
FLAGS = ("--checkpoint-seconds", "0.02", "--max-attempts", "1000")


def make_table(seed: int, rows: int) -> bytes:
    draw = random.Random(seed)
    lines = ["x,y,z,class"]
    for _ in range(rows):
        x, y, z = (draw.uniform(-1, 1) for _ in range(3))
        band = int(1.5 * (x * y + x + draw.gauss(0, 0.3)) // 1) % 4
        lines.append(f"{x:.3f},{y:.3f},{z:.3f},c{band}")
    return "\n".join(lines).encode()


def recipes(effort: int) -> dict[str, Json]:
    coded = {"population": 100, "generations": 5 * effort, "patience": 0}
    return {
        "boosted": {"strategy": "boosted", "generations": 5 * effort, "max_terms": 2 * effort + 2},
        "ova": {"strategy": "ova", **coded},
        "ecoc": {"strategy": "ecoc", "search": "shared", **coded},
    }


def listed(daemon: Daemon, collection: str) -> dict[str, Json]:
    items: dict[str, Json] = {}
    cursor: Json = {}
    while True:
        page = daemon.get(f"/{collection}", limit=1000, **cursor).json()
        items |= {item["id"]: item for item in page["items"]}
        if not page["next"]:
            return items
        cursor = {"cursor": page["next"]}


class Ordeal:
    """`effort` scales the length of the fits."""

    def __init__(self, folder: Path, seed: int, effort: int) -> None:
        self.folder, self.draw = folder, random.Random(seed)
        self.tally: Counter[str] = Counter()
        self.table, self.new_rows = make_table(1, 2000), make_table(2, 5000 * effort)
        self.recipes = recipes(effort)
        self.numbers = itertools.count()

        self.kept: set[str] = set()  # the paths of all that was acknowledged
        self.deleted: set[str] = set()
        self.disposable: list[str] = []
        self.unanswered: dict[str, Json] = {}  # submissions, by idempotency key
        self.unchecked: dict[str, str] = {}  # jobs, with the recipe that each follows
        self.saved_seconds: dict[str, float] = {}  # of fitting, in a job's latest checkpoint
        self.in_flight: set[str] = set()

        with Daemon(folder / "undisturbed") as daemon:
            self.prepare(daemon)
            self.expected = {
                recipe: self.outcome(daemon, daemon.train(**self.request(recipe)))
                for recipe in (*self.recipes, "predict")
            }
        self.daemon = Daemon(folder / "killed", *FLAGS)

    def prepare(self, daemon: Daemon) -> None:
        self.dataset, self.rows = daemon.upload(self.table), daemon.upload(self.new_rows)
        self.model = daemon.train(**self.request("ova"))["result"]["model"]

    def request(self, recipe: str) -> Json:
        if recipe == "predict":
            return {"kind": "predict", "model": self.model, "dataset": self.rows}
        return {"dataset": self.dataset, "target": "class", "params": self.recipes[recipe]}

    def outcome(self, daemon: Daemon, job: Json) -> Any:
        if job["kind"] == "predict":
            reply = daemon.get(f"/jobs/{job['id']}/predictions", headers={"Accept": "text/csv"})
            assert reply.status == 200, reply.body
            return hashlib.sha256(reply.body).hexdigest()
        path = f"/models/{job['result']['model']}"
        model = daemon.get(path).json()
        answer = daemon.post(f"{path}/predict", make_table(3, 50)).json()
        return model["summary"], model["metrics"], answer["probabilities"]

    @contextlib.contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        self.in_flight.add(activity)
        yield
        self.in_flight.remove(activity)
        self.tally[f"acknowledged: {activity}"] += 1

    def upload(self, draw: random.Random) -> None:
        size = self.new_rows.index(b"\n", draw.randrange(500, len(self.new_rows) - 99))
        table = self.new_rows[:size] + b"\n%d,0,0,c0\n" % next(self.numbers)
        with self.doing("upload"):
            record = self.daemon.post("/datasets", table).json(201)
        assert record["sha256"] == hashlib.sha256(table).hexdigest()
        self.kept.add(f"/datasets/{record['id']}")
        self.disposable.append(f"/datasets/{record['id']}")
        time.sleep(draw.uniform(0, 0.05))

    def send(self, key: str) -> Reply:
        request, headers = dict(self.unanswered[key]), {"Idempotency-Key": key}
        if request.pop("with_table"):
            request["data"] = self.new_rows if "model" in request else self.table
            del request["dataset"]
            return self.daemon.post("/jobs", form=request, headers=headers)
        return self.daemon.post("/jobs", request, headers=headers)

    def submit_once(self, key: str) -> None:
        with self.doing("submission"):
            job = self.send(key).json(202)["id"]
        del self.unanswered[key]
        self.kept.add(f"/jobs/{job}")
        self.unchecked[job] = key.split()[0]

    def submit(self, draw: random.Random) -> None:
        for job in list(self.unchecked):
            self.check_if_done(self.daemon.job(job))
        if len(self.unchecked) < MOST_UNFINISHED:
            recipe = draw.choice(list(self.expected))
            key = f"{recipe} {next(self.numbers)}"
            self.unanswered[key] = self.request(recipe) | {"with_table": draw.random() < 0.5}
            self.submit_once(key)
        time.sleep(draw.uniform(0, 0.02))

    def delete(self, draw: random.Random) -> None:
        if len(self.disposable) > 5:
            path = self.disposable.pop(draw.randrange(len(self.disposable)))
            self.kept.remove(path)  # until the answer comes, either outcome is right
            with self.doing("deletion"):
                assert self.daemon.delete(path).status == 204, path
            self.deleted.add(path)
        time.sleep(draw.uniform(0, 0.05))

    def check_if_done(self, job: Json) -> None:
        if not job["done"]:
            return
        recipe = self.unchecked[job["id"]]
        assert job["state"] == "succeeded", job
        assert self.outcome(self.daemon, job) == self.expected[recipe], f"{job} came out otherwise"
        assert "checkpoint_discarded" not in [warning["code"] for warning in job["warnings"]], job
        if recipe != "predict":
            assert job["stats"]["resumed"] == (job["id"] in self.saved_seconds), job
            self.tally[f"resumed from a checkpoint: {recipe}"] += job["stats"]["resumed"]
            self.kept.add(f"/models/{job['result']['model']}")
            self.disposable.append(f"/models/{job['result']['model']}")
        self.tally[f"equal to the undisturbed run: {recipe}"] += 1
        self.disposable.append(f"/jobs/{job['id']}")
        del self.unchecked[job["id"]]

    def keep_at(self, action: Callable[[random.Random], None], seed: int) -> None:
        draw = random.Random(seed)
        with contextlib.suppress(*CUT_OFF):
            while self.daemon.process.returncode is None:
                action(draw)

    def kill_while_busy(self, seconds: float) -> None:
        with ThreadPoolExecutor(3) as pool:
            actions = (self.upload, self.submit, self.delete)
            clients = [pool.submit(self.keep_at, act, self.draw.getrandbits(32)) for act in actions]
            time.sleep(seconds)
            cut_off = set(self.in_flight)
            alive = self.daemon.process.poll() is None
            self.daemon.kill()
        assert alive, f"the daemon died by itself:\n{self.daemon.log()[-3000:]}"
        for client in clients:
            client.result()
        self.in_flight.clear()
        self.tally.update(f"kills during: {what}" for what in cut_off | self.inspect_remains())

    def kill_while_starting(self, seconds: float) -> None:
        command = [str(self.daemon.binary), "serve", "--listen", "127.0.0.1:0", *FLAGS]
        command += ["--data-dir", str(self.daemon.data_dir)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        time.sleep(seconds)
        process.kill()
        served = process.communicate()[0]
        self.inspect_remains()
        self.tally[f"kills during: {'recovery of the queue' if served else 'start-up'}"] += 1

    def inspect_remains(self) -> set[str]:
        """Gives the kinds of job that were running. It reads a copy, leaving recovery alone."""
        copy = self.folder / "remains"
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        for name in ("evolvd.db", "evolvd.db-wal"):
            shutil.copy(self.daemon.data_dir / name, copy)
        with contextlib.closing(sqlite3.connect(copy / "evolvd.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            # A checkpoint's history begins with the seconds of fitting, which a new fit resets.
            for job, history in db.execute("SELECT job, state FROM checkpoints WHERE part = -2"):
                (seconds,) = struct.unpack_from("d", history)
                assert seconds >= self.saved_seconds.get(job, 0), f"{job} started again"
                self.saved_seconds[job] = seconds
            keys = db.execute("SELECT idempotency_key FROM jobs WHERE state = 'running'")
            return {f"{key.split()[0]} job" for (key,) in keys}

    def audit(self, at_rest: bool) -> None:
        for key in list(self.unanswered):
            self.submit_once(key)
            self.tally["submissions sent again with their key"] += 1
        items = {name: listed(self.daemon, name) for name in ("datasets", "jobs", "models")}
        present = {f"/{name}/{item}" for name in items for item in items[name]}
        assert self.kept <= present, f"lost: {self.kept - present}"
        assert not self.deleted & present, f"back from deletion: {self.deleted & present}"
        unfinished = {job for job, record in items["jobs"].items() if not record["done"]}
        assert unfinished <= set(self.unchecked), f"made twice: {unfinished - set(self.unchecked)}"
        for dataset, record in items["datasets"].items():
            content = (self.daemon.data_dir / "datasets" / dataset).read_bytes()
            assert hashlib.sha256(content).hexdigest() == record["sha256"], dataset
        if at_rest:
            for name in items:
                files = {path.name for path in (self.daemon.data_dir / name).iterdir()}
                owners = {key for key, item in items[name].items() if item.get("kind") != "train"}
                assert files == owners, f"{name}: {files ^ owners}"
            assert not list((self.daemon.data_dir / "drafts").iterdir())
            for model in items["models"]:
                self.daemon.post(f"/models/{model}/predict", make_table(3, 1)).json()

    def has_acknowledged_each(self) -> bool:
        return all(self.tally[f"acknowledged: {what}"] for what in ("upload", "submission"))

    def run(self, kills: int, longest_life: float) -> Counter[str]:
        try:
            self.prepare(self.daemon)
            self.kept |= {f"/datasets/{self.dataset}", f"/models/{self.model}"}
            # On a busy machine, a few short lives may all pass with nothing acknowledged.
            while self.tally["kills"] < kills or not self.has_acknowledged_each():
                self.kill_while_busy(self.draw.uniform(0, longest_life))
                self.tally["kills"] += 1
                if self.tally["kills"] < kills and self.draw.random() < 0.2:
                    self.kill_while_starting(self.draw.uniform(0, 0.03))
                    self.tally["kills"] += 1
                self.daemon.start()
                self.audit(at_rest=False)
            for job in list(self.unchecked):
                self.check_if_done(self.daemon.wait(job, 600))
            self.audit(at_rest=True)
            self.daemon.stop()
        finally:
            self.daemon.kill()
        return self.tally
