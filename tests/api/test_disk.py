"""A disk that is really full, and files that are damaged under a running daemon."""

import contextlib
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from interrupted import BRIEF, ROWS, TABLE, FaultyDaemon, submit
from tables import to_csv


class CrampedDaemon(FaultyDaemon):
    """Its data directory is a small tmpfs, in a mount namespace that ends with `keeper`."""

    def __init__(self, folder, keeper):
        self.binary = folder / "enter"
        enter = f"nsenter --target {keeper.pid} --user --mount --preserve-credentials"
        program = shlex.quote(str(FaultyDaemon.binary))
        self.binary.write_text(f'#!/bin/sh\nexec {enter} {program} "$@"\n')
        self.binary.chmod(0o700)
        flags = ("--max-running-jobs", "1", "--express-seconds", "0")
        super().__init__(folder, "--devices", "cpu", *flags)
        self.disk = Path(f"/proc/{keeper.pid}/root{self.data_dir}")

    def fill_disk(self):
        with contextlib.suppress(OSError), (self.disk / "filler").open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
        assert shutil.disk_usage(self.disk).free == 0


@pytest.fixture
def cramped(tmp_path):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("util-linux is not installed")
    (tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=12m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("a tmpfs cannot be mounted here")
        with CrampedDaemon(tmp_path, keeper) as daemon:
            yield daemon


def test_a_full_disk_fails_what_needs_room_and_can_be_cleared(cramped):
    daemon = cramped
    model = daemon.succeed(submit(daemon, BRIEF["ova"]))["result"]["model"]
    large = daemon.upload(TABLE + TABLE.partition(b"\n")[2] * 30)
    too_large = daemon.post("/datasets", TABLE * 200).error(500, "storage_error")
    assert "No space left" in too_large["message"]

    # Its rows take more room than there is.
    job = daemon.wait(daemon.submit(kind="predict", model=model, dataset=large))
    assert job["error"]["code"] == "storage_error" and "No space left" in job["error"]["message"]
    daemon.succeed(submit(daemon, BRIEF["ova"]))

    cancelled = daemon.block()
    daemon.fill_disk()
    assert daemon.post(f"/jobs/{cancelled}/cancel").json()["state"] == "cancelled"
    daemon.stop()
    daemon.fill_disk()
    daemon.start()
    daemon.fill_disk()
    daemon.post("/datasets", to_csv(ROWS[:99])).error(500, "storage_error")
    daemon.post(f"/models/{model}/predict", {"rows": ROWS[:2]}).json()
    assert daemon.delete(f"/datasets/{large}").status == 204
    daemon.succeed(submit(daemon, BRIEF["ova"]))

    (daemon.disk / "filler").unlink()
    daemon.upload(to_csv(ROWS[:99]))
    assert (daemon.disk / "evolvd.reserve").stat().st_size == 2**21


def test_the_queue_waits_for_room(cramped):
    daemon = cramped
    doomed = daemon.submit_stalling(seed=2, priority=1)
    daemon.await_stall(2)
    request = {
        "dataset": daemon.upload(to_csv(ROWS[:99])),
        "target": "class",
        "params": BRIEF["ova"],
    }
    queued = [daemon.submit(**request) for _ in range(5)]
    daemon.fill_disk()
    daemon.release(2)
    assert daemon.wait(doomed)["error"]["code"] == "storage_error"
    daemon.await_log("the queue waits")
    assert "No space left" in daemon.post("/jobs", request).error(500, "storage_error")["message"]
    assert [daemon.job(job)["state"] for job in queued] == ["queued"] * 5
    assert daemon.post(f"/jobs/{queued.pop()}/cancel").json()["state"] == "cancelled"
    (daemon.disk / "filler").unlink()
    assert all(daemon.succeed(job, 120) for job in queued)


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "changed": lambda file: file.write_bytes(file.read_bytes()[:-1] + b"\xff"),
    "gone": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_under_a_running_daemon_fails_only_what_needs_the_file(launch_faulty, damage):
    daemon = launch_faulty("--max-running-jobs", "1", "--devices", "cpu")
    train = {"dataset": daemon.upload(to_csv(ROWS[:300])), "target": "class"}
    train["params"] = BRIEF["ova"]
    model = daemon.train(**train)["result"]["model"]
    predict = {"kind": "predict", "model": model, "rows": ROWS[:9]}
    rows = daemon.train(**predict)["id"]
    blocker = daemon.block(priority=1)
    needs = {daemon.submit(**train): train["dataset"], daemon.submit(**predict): model}
    sound = daemon.submit(**train | {"dataset": daemon.upload(to_csv(ROWS[:200]))})

    paths = (f"datasets/{train['dataset']}", f"models/{model}", f"jobs/{rows}")
    for path in paths:
        DAMAGE[damage](daemon.data_dir / path)
    daemon.post(f"/jobs/{blocker}/cancel")
    for job, item in needs.items():
        error = daemon.wait(job)["error"]
        assert error["code"] == "damaged_data" and item in error["message"]
    daemon.get(f"/models/{model}/roc").error(500, "damaged_data")
    daemon.get(f"/jobs/{rows}/predictions").error(500, "damaged_data")
    daemon.succeed(sound)
    assert {daemon.delete(f"/{path}").status for path in paths} == {204}


def test_a_damaged_database_is_named_and_left_alone(launch):
    daemon = launch()
    dataset = daemon.upload(TABLE)
    daemon.stop()
    database = daemon.data_dir / "evolvd.db"
    whole = database.read_bytes()
    for damaged in (b"x" * len(whole), whole[:5000]):
        database.write_bytes(damaged)
        with pytest.raises(RuntimeError, match=r"damaged.*restore"):
            daemon.start()
        assert database.read_bytes() == damaged
        daemon.log_path.unlink()
    database.write_bytes(whole)
    daemon.start()
    daemon.train(dataset=dataset, target="class", params=BRIEF["ova"])
