"""What the tests of jobs on several MPI ranks share."""

import contextlib
import shutil
from pathlib import Path

import pytest
from harness import BINARY
from interrupted import BRIEF, ROWS
from tables import to_csv, without

WORKER = BINARY.with_name("evolvd-worker")
FAULTY_WORKER = ("--mpi-worker", str(BINARY.with_name("faulty_evolvd-worker")))
needs_mpi = pytest.mark.skipif(not (WORKER.exists() and shutil.which("mpirun")), reason="no MPI")

LABELLED = {"target": "class"}
UNLABELLED = {"ignore": ["class"]}
DEALT = {
    "boosted": LABELLED | {"params": BRIEF["boosted"]},
    "ecoc": LABELLED | {"params": BRIEF["ecoc"] | {"search": "separate"}},
    "forest": LABELLED | {"learner": "forest", "params": {"trees": 12}, "cross_validation": 2},
}
SHARDED = {
    "sparse_grid": LABELLED
    | {"learner": "sparse_grid", "params": {"refinements": 1, "lambda": 0.01, "iterations": 10}},
    "autoclass": UNLABELLED | {"learner": "autoclass", "params": {"classes": 3, "start": "block"}},
    "sparse_coding": UNLABELLED
    | {
        "learner": "sparse_coding",
        "params": {"causes": 4, "prior": "spike_and_slab", "repartition": "global"}
        | {"iterations": 8, "tries": 1},
    },
}
REQUESTS = DEALT | SHARDED
TABLE = to_csv(ROWS)


def request_for(daemon, name, **fields):
    return {"dataset": daemon.upload(TABLE), "device": "cpu"} | REQUESTS[name] | fields


def outputs(daemon, job):
    """Every number that the model gives for some rows."""
    table = to_csv(without(ROWS[:100], "class"))
    answer = daemon.post(f"/models/{job['result']['model']}/predict", table).json()
    return [number for row in answer.get("probabilities") or answer["codes"] for number in row]


def fitted(daemon, job):
    document = daemon.get(f"/models/{job['result']['model']}/export").json()
    return document["fitted"], document["metrics"]


def processes_of(daemon, name=""):
    """Those that a faulty daemon has started, which have its folder in their environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            marked = f"={daemon.orders}\0".encode() in (folder / "environ").read_bytes()
            if marked and (folder / "exe").readlink().name.endswith(name):
                found.append(int(folder.name))
    return sorted(set(found) - {daemon.process.pid})
