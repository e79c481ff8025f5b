"""The same model whatever the workers and the interruptions, and no lost work."""

import http.client
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import until
from interrupted import (
    BRIEF,
    OFTEN,
    ROWS,
    TABLE,
    essence,
    has_checkpoint,
    snapshot,
    sql,
    submit,
    undisturbed,
)
from killing import Ordeal
from tables import ENDLESS, to_csv

SELDOM = ("--checkpoint-seconds", "86400")


def test_the_seed_alone_decides_the_model(launch):
    models = []
    for workers in ("1", "5"):
        daemon = launch("--workers", workers)
        jobs = [submit(daemon, params, seed=seed) for params in BRIEF.values() for seed in (1, 2)]
        models.append([essence(daemon, daemon.succeed(job)) for job in jobs])
    assert models[0] == models[1]
    assert all(one != two for one, two in zip(models[0][::2], models[0][1::2], strict=True))


@pytest.mark.parametrize("strategy", BRIEF)
@pytest.mark.parametrize("interrupt", ["kill", "stop"])
def test_an_interrupted_job_resumes_to_the_same_model(launch_faulty, daemon, strategy, interrupt):
    expected = undisturbed(daemon, strategy)
    # Only a stop writes a checkpoint when they are a day apart.
    daemon = launch_faulty("--workers", "1", *(OFTEN if interrupt == "kill" else SELDOM))
    job = daemon.submit_stalling(strategy)
    for times in (1, 2):
        daemon.await_stall(times=times)
        if interrupt == "kill":
            until(lambda: has_checkpoint(daemon, job))
        getattr(daemon, interrupt)()
        assert has_checkpoint(daemon, job)
        daemon.order("1.stall", "4 0.5")
        daemon.start("--workers", "3")
    seen = [daemon.job(job)]
    daemon.release()
    until(lambda: seen.append(daemon.job(job)) or seen[-1]["done"])
    for figure in ("fraction", "tasks_done", "tasks_total"):
        values = [each["progress"][figure] for each in seen]
        assert values == sorted(values)
    done = daemon.succeed(job)
    assert done["stats"]["resumed"] and done["stats"]["reproducible"]
    assert essence(daemon, done) == expected and not has_checkpoint(daemon, job)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE checkpoints SET state = x'00' WHERE part = -1",
        "DELETE FROM checkpoints WHERE part = -1",
        # These two pass the store's check, so it is the learner that must notice.
        "UPDATE checkpoints SET (state, sha256) = (SELECT state, sha256 FROM checkpoints "
        "WHERE part = -3) WHERE part = -1",
        "INSERT OR REPLACE INTO checkpoints SELECT job, 2, 0, sha256, state FROM checkpoints "
        "WHERE part = -3",
    ],
    ids=["changed", "incomplete", "foreign fit", "foreign task"],
)
def test_an_unusable_checkpoint_restarts_the_fit(launch_faulty, daemon, damage):
    expected = undisturbed(daemon, "ova")
    daemon = launch_faulty("--workers", "1")
    job = daemon.submit_stalling()
    daemon.await_stall()
    daemon.stop()
    daemon.release()
    sql(daemon, damage)
    daemon.start("--workers", "3")
    done = daemon.succeed(job)
    assert "checkpoint_discarded" in [warning["code"] for warning in done["warnings"]]
    assert essence(daemon, done) == expected


def test_nothing_is_lost_to_kills_at_random(tmp_path):
    tally = Ordeal(tmp_path, seed=3, effort=1).run(kills=6, longest_life=0.2)
    assert tally["kills"] >= 6
    assert tally["acknowledged: upload"] and tally["acknowledged: submission"]


def test_a_job_that_never_gets_anywhere_fails_alone(launch_faulty):
    daemon = launch_faulty("--max-attempts", "3", *SELDOM)
    culprit, bystander = daemon.block(), daemon.block()
    for running in ([culprit, bystander], [culprit, bystander], [culprit]):
        until(lambda jobs=running: all(daemon.job(job)["state"] == "running" for job in jobs))
        last_state = daemon.job(bystander)["state"]
        daemon.kill()
        daemon.start()
    assert last_state == "queued"
    failed = daemon.job(culprit)
    assert failed["state"] == "failed" and "3 times" in failed["error"]["message"]
    until(lambda: daemon.job(bystander)["state"] == "running")


def test_long_jobs_under_suspicion_do_not_hold_up_the_queue(launch_faulty):
    daemon = launch_faulty(*SELDOM)
    suspects = [daemon.block(), daemon.block()]
    daemon.stop()
    sql(daemon, "UPDATE jobs SET attempts = 6")
    daemon.start(*OFTEN)
    daemon.succeed(submit(daemon, BRIEF["ova"]), 120)
    until(lambda: all(daemon.job(job)["state"] == "running" for job in suspects))
    assert daemon.log().rpartition("stopping")[2].count("seed 99 opens beside 0") >= 2


def test_clean_stops_cost_no_attempts_and_answer_waiting_clients(launch_faulty):
    daemon = launch_faulty("--max-attempts", "1")
    job = daemon.block()
    with ThreadPoolExecutor(1) as pool:
        request = daemon.job(job)["request"] | {"name": "waited for"}
        waiting = pool.submit(daemon.post, "/jobs", request, wait=500)
        until(lambda: daemon.get("/jobs", name="waited for").json()["items"])
        daemon.stop()
        assert waiting.result(60).json(202)["done"] is False
    assert "without waiting" not in daemon.log()
    daemon.start()
    until(lambda: daemon.job(job)["state"] == "running")


def test_a_stop_waits_for_no_upload_and_no_load(launch):
    daemon = launch("--devices", "cpu")
    table = TABLE + TABLE.partition(b"\n")[2] * 30
    uploads = [http.client.HTTPConnection(daemon.address) for _ in range(2)]
    dataset = daemon.upload(table)
    job = daemon.submit(dataset=dataset, target="class", params=ENDLESS)
    # One stalls halfway, and the other is being read when the signal comes.
    for connection, size in zip(uploads, (len(table) // 2, len(table)), strict=True):
        connection.request("POST", "/datasets?missing=none", headers={"Content-Length": len(table)})
        connection.send(table[:size])
    daemon.stop()
    daemon.start()
    assert not daemon.job(job)["done"] and not list((daemon.data_dir / "drafts").iterdir())
    assert {item["rows"] for item in daemon.get("/datasets").json()["items"]} == {31 * len(ROWS)}
    daemon.post(f"/jobs/{job}/cancel")


def test_a_stop_does_not_wait_for_what_is_stuck(launch_faulty, tmp_path):
    """A pipe in a file's place blocks its reader, like a disk that hangs."""
    daemon = launch_faulty("--max-running-jobs", "1")
    blocker = daemon.block(priority=1)
    table = to_csv(ROWS[:300])
    job = daemon.submit(dataset=daemon.upload(table), target="class", params=BRIEF["ova"])
    file = daemon.data_dir / "datasets" / daemon.upload(table)
    file.unlink()
    os.mkfifo(file)
    daemon.post(f"/jobs/{blocker}/cancel")
    until(lambda: daemon.job(job)["state"] == "running")

    # In this one it is not a worker that is stuck, but the loop that would stop the workers.
    tokens = tmp_path / "tokens"
    tokens.write_text("a-token-that-is-never-sent")
    other = launch_faulty("--token-file", str(tokens))
    tokens.unlink()
    os.mkfifo(tokens)
    other.process.send_signal(signal.SIGHUP)
    with tokens.open("w"), ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: each.stop(), (daemon, other)))
    file.unlink()
    file.write_bytes(table)
    daemon.start()
    daemon.succeed(job)


def test_a_damaged_file_fails_only_what_needs_it(launch):
    daemon = launch()
    job = daemon.succeed(submit(daemon, BRIEF["ova"]))
    dataset, model = job["request"]["dataset"], job["result"]["model"]
    daemon.stop()
    (daemon.data_dir / "datasets" / dataset).write_bytes(to_csv(ROWS[:100]))
    (daemon.data_dir / "models" / model).unlink()
    orphans = [daemon.data_dir / folder / ("m_" + "0" * 24) for folder in ("models", "drafts")]
    for orphan in orphans:
        orphan.write_bytes(b"left by a crash")
    daemon.start()
    assert not any(orphan.exists() for orphan in orphans)
    daemon.post(f"/models/{model}/predict", to_csv(ROWS[:2])).error(500, "damaged_data")
    assert dataset in daemon.post("/jobs", job["request"]).error(500, "damaged_data")["message"]
    assert daemon.post("/datasets", TABLE).json(200)["id"] == dataset
    daemon.train(**job["request"])


def test_one_changed_byte_of_a_large_table_is_noticed_at_each_use(launch):
    daemon = launch()
    table = b"x,class\n" + b"1.000000001,a\n2.000000001,b\n" * 90_000
    request = {"dataset": daemon.upload(table), "target": "class", "params": BRIEF["ova"]}
    path = daemon.data_dir / "datasets" / request["dataset"]
    assert path.read_bytes() == table
    for digit in (8, table.index(b"1", 1_500_000), len(table) - 4):
        path.write_bytes(table[:digit] + b"7" + table[digit + 1 :])
        for _ in range(2):
            daemon.post("/jobs", request).error(500, "damaged_data")
    path.write_bytes(table)
    daemon.submit(**request)


def test_files_are_not_swept_for_want_of_their_database(launch, tmp_path):
    daemon = launch()
    dataset = daemon.upload(TABLE)
    daemon.stop()
    database = daemon.data_dir / "evolvd.db"
    database.rename(tmp_path / "aside")
    with pytest.raises(RuntimeError, match="no database"):
        daemon.start()
    (tmp_path / "aside").rename(database)
    daemon.start()
    daemon.train(dataset=dataset, target="class", params=BRIEF["ova"])


def test_a_full_disk_fails_one_request(launch):
    daemon = launch()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
    daemon.post("/datasets", TABLE + TABLE.partition(b"\n")[2] * 20).error(500, "storage_error")
    assert not list((daemon.data_dir / "drafts").iterdir())
    daemon.succeed(submit(daemon, BRIEF["ova"]))


def test_the_queue_outlasts_a_disk_that_takes_nothing(launch_faulty):
    daemon = launch_faulty("--max-running-jobs", "1", "--express-seconds", "0")
    running, waiting = daemon.submit_stalling(), submit(daemon, BRIEF["ova"])
    daemon.await_stall()
    _, unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    # The log is under the limit, while the database's journal is already past it.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2**14, unlimited))
    daemon.release()
    daemon.await_log(f"job {running} was not stored")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert all(daemon.succeed(job, 120) for job in (running, waiting))


@pytest.mark.parametrize("strategy", BRIEF)
def test_a_queued_request_gains_the_fields_of_a_later_release(launch_faulty, strategy):
    daemon = launch_faulty("--max-running-jobs", "1", "--express-seconds", "0")
    blocker = daemon.block()
    old, new = (submit(daemon, BRIEF[strategy]) for _ in range(2))
    daemon.stop()
    fewer = "json_remove(request, '$.seed', '$.task', '$.params.max_nodes', '$.params.functions')"
    sql(daemon, f"UPDATE jobs SET request = {fewer} WHERE id = ?", old)
    daemon.start()
    daemon.post(f"/jobs/{blocker}/cancel").json()
    assert essence(daemon, daemon.succeed(old)) == essence(daemon, daemon.succeed(new))


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_newer_schema_is_refused_untouched(launch, ending):
    daemon = launch()
    ((version,),) = sql(daemon, "PRAGMA user_version")
    sql(daemon, f"PRAGMA user_version = {version + 1}")
    getattr(daemon, ending)()
    # After a kill, the new version is only in the log.
    assert (daemon.data_dir / "evolvd.db-wal").exists() == (ending == "kill")
    (daemon.data_dir / "models" / ("m_" + "0" * 24)).write_bytes(b"named by a newer table")
    before = snapshot(daemon.data_dir)
    with pytest.raises(RuntimeError, match="newer evolvd"):
        daemon.start()
    assert snapshot(daemon.data_dir) == before
    sql(daemon, f"PRAGMA user_version = {version}")
    daemon.start()


def test_other_users_cannot_read_the_data(launch, tmp_path):
    (tmp_path / "0" / "data").mkdir(parents=True)
    daemon = launch()
    daemon.succeed(submit(daemon, BRIEF["ova"]))
    modes = {path.name: path.stat().st_mode for path in daemon.data_dir.iterdir()}
    assert "evolvd.db-wal" in modes and not [name for name in modes if modes[name] & 0o077]
