"""What the tests of interrupted jobs share."""

import contextlib
import functools
import sqlite3

from harness import BINARY, Daemon, until
from tables import bands, to_csv

ROWS = bands(3000, seed=401, noise=0.3)
TABLE = to_csv(ROWS)
SEARCH = {"population": 30, "generations": 8}
BRIEF = {
    "ova": {"strategy": "ova", "patience": 0, **SEARCH},
    "ecoc": {"strategy": "ecoc", "patience": 0, **SEARCH},
    "boosted": {"strategy": "boosted", "max_terms": 6, **SEARCH},
}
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
    dataset = daemon.upload(TABLE)
    return daemon.submit(dataset=dataset, target="class", params=params, **request)


def has_checkpoint(daemon, job):
    return sql(daemon, "SELECT 1 FROM checkpoints WHERE job = ?", job)


@functools.cache
def undisturbed(daemon, strategy):
    return essence(daemon, daemon.succeed(submit(daemon, BRIEF[strategy])))


class FaultyDaemon(Daemon):
    """It carries out the orders that faulty/faulty.h describes."""

    binary = BINARY.with_name("faulty_evolvd")

    def __init__(self, folder, *flags, pretend_gpu=False):
        self.orders = folder / "orders"
        self.orders.mkdir(parents=True)
        if pretend_gpu:
            self.order("pretend_gpu")
        super().__init__(folder, *flags, env={"EVOLVD_FAULTS": str(self.orders)})

    def order(self, name, text=""):
        draft = self.orders / "draft"
        draft.write_text(text)
        draft.replace(self.orders / str(name))

    def await_log(self, text, times=1):
        def logged():
            assert self.process.poll() is None, f"evolvd ended with {self.process.returncode}"
            return self.log().count(text) >= times

        until(logged)

    def submit_stalling(self, strategy="ova", seed=1, **request):
        """A job that stalls a few steps after each time it is opened, until it is released."""
        self.order(f"{seed}.stall", "4")
        return submit(self, BRIEF[strategy], seed=seed, **request)

    def await_stall(self, seed=1, times=1):
        self.await_log(f"seed {seed} stalls", times)

    def release(self, seed=1):
        (self.orders / f"{seed}.stall").unlink(missing_ok=True)

    def kill_and_resume(self, job):
        """Kills the daemon once the job has stalled and has a checkpoint; gives the ended job."""
        self.await_stall()
        until(lambda: has_checkpoint(self, job))
        self.kill()
        self.release()
        self.start()
        return self.succeed(job)

    def block(self, **request):
        """A job that runs until it is cancelled, once it is running."""
        job = self.submit_stalling(seed=99, **request)
        until(lambda: self.job(job)["state"] == "running")
        return job


def snapshot(folder):
    """Every name and byte under a folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
