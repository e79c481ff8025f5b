"""What the tests of interrupted jobs share."""

import contextlib
import functools
import itertools
import sqlite3

from tables import QUICK, bands, to_csv

ROWS = bands(3000, seed=401, noise=0.3)
OFTEN = ("--checkpoint-seconds", "0.01")


def sql(daemon, statement, *values):
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "evolvd.db", timeout=60)) as db, db:
        return db.execute(statement, values).fetchall()


def essence(daemon, job):
    """All that must repeat: the formulas, the figures and the predictions, to the last bit."""
    path = f"/models/{job['result']['model']}"
    model = daemon.get(path).json()
    answer = daemon.post(f"{path}/predict", to_csv(ROWS[:200])).json()
    return model["summary"], model["metrics"], answer["probabilities"]


def submit(daemon, params, **request):
    dataset = daemon.upload(to_csv(ROWS))
    return daemon.submit(dataset=dataset, target="class", params=params, **request)


def has_checkpoint(daemon, job):
    return sql(daemon, "SELECT 1 FROM checkpoints WHERE job = ?", job)


@functools.cache
def lengthen(daemon, strategy):
    """Parameters of a fit that is long enough to interrupt on this machine, and its result."""
    params = QUICK[strategy]
    for scale in (2**power for power in itertools.count()):
        longer = params | {"population": 100 * scale, "generations": 20}
        if params["strategy"] != "boosted":
            longer["patience"] = 0
        # Twice, since one run may be slow only because the machine was busy or the GPU cold.
        for _ in range(2):
            job = daemon.succeed(submit(daemon, longer))
            if job["stats"]["fit_seconds"] < 0.3:
                break
        else:
            return longer, essence(daemon, job)


def snapshot(folder):
    """Every name and byte under a folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
