"""evolvd backup and evolvd restore."""

import fcntl
import hashlib
import itertools
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BINARY, Daemon, until
from interrupted import BRIEF, OFTEN, ROWS, essence, has_checkpoint, snapshot, sql, submit
from tables import to_csv


def evolvd(*arguments, status=0):
    result = subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A stopped daemon that has an item of each kind, and its backup."""
    folder = tmp_path_factory.mktemp("saved")
    with Daemon(folder) as daemon:
        job = daemon.succeed(submit(daemon, BRIEF["ova"]))
        daemon.train(kind="predict", model=job["result"]["model"], rows=ROWS[:9])
    evolvd("backup", folder / "backup", f"--data-dir={daemon.data_dir}")
    return daemon, folder / "backup"


def test_a_backup_taken_while_busy_restores_whole(launch_faulty, tmp_path):
    daemon = launch_faulty("--workers", "1", *OFTEN)
    trained = daemon.succeed(submit(daemon, BRIEF["ova"]))
    expected = essence(daemon, trained)
    predicted = daemon.train(kind="predict", model=trained["result"]["model"], rows=ROWS[:9])
    paths = [f"/jobs/{predicted['id']}/predictions", f"/models/{trained['result']['model']}/roc"]
    answers = [daemon.get(path).json() for path in paths]
    job = daemon.submit_stalling()
    until(lambda: has_checkpoint(daemon, job))
    backup, enough = tmp_path / "a backup?", threading.Event()

    def churn():
        held = []
        for number in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            held.append(daemon.upload(b"x,y\n1,2\n3,%d\n" % number))
            if len(held) > 3:
                assert daemon.delete(f"/datasets/{held.pop(0)}").status == 204

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            until(lambda: len(daemon.get("/datasets").json()["items"]) > 4 or churning.done())
            evolvd("backup", "--data-dir", daemon.data_dir, backup)
        finally:
            enough.set()
        churning.result()

    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=backup, check=True)
    before = snapshot(backup)
    evolvd("restore", "--data-dir", tmp_path / "restored" / "data", backup)
    assert snapshot(backup) == before
    with Daemon(tmp_path / "restored") as restored:
        assert [restored.get(path).json() for path in paths] == answers
        for dataset in restored.get("/datasets").json()["items"]:
            content = (restored.data_dir / "datasets" / dataset["id"]).read_bytes()
            assert hashlib.sha256(content).hexdigest() == dataset["sha256"]
        done = restored.succeed(job)
        assert done["stats"]["resumed"] and essence(restored, done) == expected


def test_a_deleted_file_stays_until_the_backup_is_done(launch):
    daemon = launch()
    file = daemon.data_dir / "datasets" / daemon.upload(to_csv(ROWS))
    lock = os.open(file.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_SH)
    assert daemon.delete(f"/datasets/{file.name}").status == 204
    assert daemon.get(f"/datasets/{file.name}").status == 404 and file.exists()
    os.close(lock)
    kept = daemon.upload(to_csv(ROWS[:9]))
    assert [path.name for path in file.parent.iterdir()] == [kept]


def test_nothing_is_overwritten(saved, daemon):
    source, backup = saved
    before = snapshot(backup), snapshot(source.data_dir)
    assert "not empty" in evolvd("backup", "--data-dir", daemon.data_dir, backup, status=1)
    assert "not empty" in evolvd("restore", "--data-dir", source.data_dir, backup, status=1)
    assert "another evolvd" in evolvd("restore", "--data-dir", daemon.data_dir, backup, status=1)
    assert (snapshot(backup), snapshot(source.data_dir)) == before


@pytest.mark.parametrize("damage", ["changed", "gone"])
@pytest.mark.parametrize("pattern", ["evolvd.db", "SHA256SUMS", "datasets/*", "models/*", "jobs/*"])
def test_a_damaged_backup_is_not_restored(saved, tmp_path, pattern, damage):
    backup = shutil.copytree(saved[1], tmp_path / "backup")
    file = next(backup.glob(pattern))
    if damage == "gone":
        file.unlink()
    else:
        file.write_bytes(b"!" + file.read_bytes()[1:])
    message = evolvd("restore", "--data-dir", tmp_path / "data", backup, status=1)
    assert file.name in message or (pattern == "SHA256SUMS" and "checksum" in message)
    assert not list((tmp_path / "data").glob("*"))
    evolvd("restore", "--data-dir", tmp_path / "data", saved[1])


def test_what_cannot_be_backed_up_whole_is_refused(launch, tmp_path):
    daemon = launch()
    dataset = daemon.upload(to_csv(ROWS))
    command = ("backup", "--data-dir", daemon.data_dir, tmp_path / "backup")
    (daemon.data_dir / "datasets" / dataset).write_bytes(b"x\n1\n")
    assert dataset in evolvd(*command, status=1)
    daemon.upload(to_csv(ROWS))
    sql(daemon, "PRAGMA user_version = 999")
    assert "newer evolvd" in evolvd(*command, status=1)
    assert not list((tmp_path / "backup").iterdir())
    assert "not a data directory" in evolvd("backup", "--data-dir", tmp_path, "copy", status=1)
    assert "usage" in evolvd("backup", "--data-dir", daemon.data_dir, status=2)
