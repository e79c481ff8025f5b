import hashlib
import http.client
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import until
from interrupted import sql
from tables import CLASSES, ENDLESS, QUICK, bands, to_csv, without


def fraction(daemon, job):
    return daemon.job(job)["progress"]["fraction"]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_shortest_command(daemon, tmp_path):
    (tmp_path / "train.csv").write_bytes(to_csv(bands(120)))
    command = ["curl", "-sS", "--noproxy", "*", "-F", "data=@train.csv", "-F", "target=class"]
    command.append(f"{daemon.address}/jobs?wait=600")
    job = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert job["state"] == "succeeded", job
    assert job["result"]["metrics"]["validation"]["accuracy"] > 0.7


def test_a_finished_job(daemon, trained):
    assert (trained["kind"], trained["done"], trained["error"]) == ("train", True, None)
    assert trained["created_at"] <= trained["started_at"] <= trained["finished_at"]
    assert trained["queue_position"] is None and isinstance(trained["warnings"], list)
    progress, stats = trained["progress"], trained["stats"]
    assert (progress["fraction"], progress["eta_seconds"]) == (1, 0)
    assert progress["tasks_done"] == progress["tasks_total"] >= 3
    assert set(stats["devices"]) <= set(daemon.gpus() or ["cpu"]) and stats["devices"]
    assert min(stats["fit_seconds"], stats["load_seconds"], stats["store_seconds"]) > 0
    assert stats["reproducible"] is True and trained["result"]["stop_reason"] != "time_limit"
    scored = trained["result"]["metrics"]["test"]
    assert sum(map(sum, scored["confusion"])) == pytest.approx(120, abs=2)
    assert scored["accuracy"] > 0.7


def test_a_model_knows_its_origin(daemon, trained, model):
    record = daemon.get(model).json()
    assert (record["learner"], record["classes"]) == ("gp", CLASSES)
    assert [column["name"] for column in record["columns"]] == ["x", "y", "z"]
    assert record["sha256"] == hashlib.sha256(to_csv(bands(600, noise=0.2))).hexdigest()
    assert (record["request"], record["job"]) == (trained["request"], trained["id"])
    assert record["metrics"] == trained["result"]["metrics"] and record["summary"]["nodes"] > 0
    del record["summary"]
    assert daemon.get("/models", job=trained["id"]).json()["items"] == [record]


def test_a_request_can_be_posted_again_as_it_is(daemon, trained, model):
    again = daemon.train(**trained["request"])
    assert again["request"] == trained["request"]
    summary = daemon.get(f"/models/{again['result']['model']}").json()["summary"]
    assert summary == daemon.get(model).json()["summary"]


def test_a_form_may_carry_every_table(daemon):
    sizes = {"data": 300, "validation": 70, "test": 50}
    form = {name: to_csv(bands(size, seed=size), ";") for name, size in sizes.items()}
    form |= {"target": "class", "ignore": "z", "seed": "5", "params": QUICK["ova"]}
    reply = daemon.post("/jobs", form=form, wait=600, delimiter=";")
    job = reply.json(202)
    assert reply.headers["Location"] == f"/jobs/{job['id']}" and job["state"] == "succeeded"
    assert (job["request"]["seed"], job["request"]["ignore"]) == (5, ["z"])
    for part in ("validation", "test"):
        assert daemon.get(f"/datasets/{job['request'][part]}").json()["rows"] == sizes[part]
        assert sum(map(sum, job["result"]["metrics"][part]["confusion"])) == sizes[part]


def test_a_job_repeats_the_warnings_about_its_table(daemon):
    rows = [{**row, "z": "12%" if index == 5 else row["z"]} for index, row in enumerate(bands(99))]
    request = {"dataset": daemon.upload(to_csv(rows)), "target": "class", "params": QUICK["ova"]}
    (warning,) = daemon.get(f"/datasets/{request['dataset']}").json()["warnings"]
    assert daemon.train(**request)["warnings"].count(warning) == 1
    assert warning not in daemon.train(**request, ignore=["z"])["warnings"]


def test_rows_may_stand_for_a_dataset(daemon):
    job = daemon.train(rows=bands(90), target="class", params=QUICK["ova"])
    assert daemon.get(f"/datasets/{job['request']['dataset']}").json()["rows"] == 90


def test_an_idempotency_key_makes_one_job(daemon, noisy):
    request = {"dataset": noisy, "target": "class", "name": "keyed", "params": QUICK["ova"]}
    key = {"Idempotency-Key": "a'b"}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: daemon.post("/jobs", request, headers=key), range(6)))
    replies.append(daemon.post("/jobs", form={**request, "seed": "1"}, headers=key, wait=600))
    (job,) = daemon.get("/jobs", name="keyed").json()["items"]
    assert {reply.json(202)["id"] for reply in replies} == {job["id"]}
    daemon.post("/jobs", {**request, "seed": 2}, headers=key).error(409, "conflict")


def test_a_key_outlasts_an_upgrade_that_adds_fields(daemon, noisy):
    """The job's row is rewritten as a version without two of the fields would have stored it."""
    request = {"dataset": noisy, "target": "class", "params": QUICK["ova"]}
    key = {"Idempotency-Key": "before the upgrade"}
    job = daemon.post("/jobs", request, headers=key, wait=600).json(202)
    (stored,) = without([job["request"]], "cross_validation", "ranks")
    parsed = json.dumps(stored | request, sort_keys=True, separators=(",", ":"))
    row = (json.dumps(stored), hashlib.sha256(parsed.encode()).hexdigest(), job["id"])
    sql(daemon, "UPDATE jobs SET request = ?, fingerprint = ? WHERE id = ?", *row)
    assert daemon.post("/jobs", request, headers=key).json(202)["id"] == job["id"]
    for other in ({"cross_validation": 2}, {"seed": 2}):
        daemon.post("/jobs", request | other, headers=key).error(409, "conflict")


def test_cancelling_answers_those_who_wait(daemon, endless):
    job = endless(daemon)
    until(lambda: fraction(daemon, job) > 0)
    assert daemon.get(f"/jobs/{job}", wait=0.05).json()["state"] == "running"
    assert [item["id"] for item in daemon.get("/jobs", state="running").json()["items"]] == [job]
    with ThreadPoolExecutor(12) as pool:
        waiting = [pool.submit(daemon.get, f"/jobs/{job}", wait=500) for _ in range(12)]
        before = fraction(daemon, job)
        cancelled = daemon.post(f"/jobs/{job}/cancel").json()
        assert all(each.result(60).json() == cancelled for each in waiting)
    assert (cancelled["state"], cancelled["done"], cancelled["result"]) == ("cancelled", True, None)
    assert before <= cancelled["progress"]["fraction"] < 1
    assert daemon.post(f"/jobs/{job}/cancel").json() == cancelled

    def devices():
        return daemon.get("/devices").json()["items"]

    until(lambda: all(device["idle_workers"] == device["workers"] for device in devices()))
    until(lambda: not any(device["reserved_bytes"] for device in devices()))
    assert daemon.get("/models", job=job).json()["items"] == []


def test_clients_that_gave_up_waiting_free_their_places(launch, endless):
    daemon = launch("--max-connections", "8")
    job = endless(daemon)
    for _ in range(8):
        connection = http.client.HTTPConnection(daemon.address)
        connection.request("GET", f"/jobs/{job}?wait=86400")
        connection.close()
    assert daemon.job(job)["done"] is False


def test_cancelling_leaves_a_finished_job_alone(daemon, trained):
    assert daemon.post(f"/jobs/{trained['id']}/cancel").json() == trained


def test_a_time_limit_ends_with_a_model(daemon, noisy, params):
    slow = ENDLESS | params | {"generations": 100000} if "population" in params else params
    limit = 0.3 if "population" in params else 0.001
    job = daemon.train(dataset=noisy, target="class", time_limit=limit, params=slow)
    assert job["result"]["stop_reason"] == "time_limit" and job["stats"]["reproducible"] is False
    answer = daemon.post(f"/models/{job['result']['model']}/predict", {"rows": bands(5)}).json()
    assert set(answer["predictions"]) <= set(CLASSES)


def test_jobs_share_one_worker(launch, endless):
    daemon = launch("--workers", "1")
    device = (daemon.gpus() or ["cpu"])[0]
    large = [endless(daemon, device=device) for _ in range(2)]
    small = daemon.train(rows=bands(200), target="class", device=device, params=QUICK["ova"])
    daemon.post(f"/models/{small['result']['model']}/predict", {"rows": bands(1)}).json()
    for job in large:
        before = fraction(daemon, job)
        until(lambda job=job, before=before: fraction(daemon, job) > before)


def test_the_queue_goes_by_priority_then_age(launch, endless):
    daemon = launch("--max-running-jobs", "1", "--workers", "1")
    device = (daemon.gpus() or ["cpu"])[0]
    first = endless(daemon, priority=5, device=device)
    until(lambda: daemon.job(first)["state"] == "running")
    waiting = [endless(daemon, priority=priority, device=device) for priority in (0, 0, 3)]
    assert [daemon.job(job)["queue_position"] for job in waiting] == [2, 3, 1]
    assert daemon.post(f"/jobs/{waiting[0]}/cancel").json()["started_at"] is None
    daemon.train(rows=bands(99), target="class", priority=9, device=device, params=QUICK["ova"])
    daemon.post(f"/jobs/{first}/cancel")
    until(lambda: daemon.job(waiting[2])["state"] == "running")
    assert daemon.job(waiting[1])["queue_position"] == 1


def test_deleting_never_cascades_and_spares_what_is_in_use(daemon, endless):
    running = endless(daemon)
    dataset = daemon.job(running)["request"]["dataset"]
    assert running in daemon.delete(f"/datasets/{dataset}").error(409, "conflict")["message"]
    daemon.delete(f"/jobs/{running}").error(409, "conflict")
    daemon.post(f"/jobs/{running}/cancel")

    job = daemon.train(dataset=dataset, target="class", params=QUICK["ova"])
    model = f"/models/{job['result']['model']}"
    for path in (f"/jobs/{running}", f"/datasets/{dataset}", f"/jobs/{job['id']}"):
        assert daemon.delete(path).status == 204
    assert daemon.post(f"{model}/predict", {"rows": bands(1)}).status == 200
    assert daemon.delete(model).status == 204
    daemon.post(f"{model}/predict", {"rows": bands(1)}).error(404, "not_found")
    assert not (daemon.data_dir / model[1:]).exists()


@pytest.mark.parametrize("device", ["cpu", "cuda", "cuda:0", "all"])
def test_a_job_runs_where_it_asks_to(daemon, noisy, device):
    gpus = daemon.gpus()
    if device.startswith("cuda") and not gpus:
        pytest.skip("no GPU")
    allowed = {"cuda": gpus, "all": [*gpus, "cpu"]}.get(device, [device])
    job = daemon.train(dataset=noisy, target="class", device=device, params=QUICK["ova"])
    used = job["stats"]["devices"]
    assert used and set(used) <= set(allowed)
    assert job["stats"]["reproducible"] == ("cpu" not in used or used == ["cpu"])
