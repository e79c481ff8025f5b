"""The express lane, and submissions and deletions that race."""

import random
from concurrent.futures import ThreadPoolExecutor

from harness import until
from interrupted import BRIEF, ROWS, essence, submit, undisturbed
from tables import to_csv

TINY = {"strategy": "ova", "population": 20, "generations": 2}


def test_the_express_lane_lets_a_small_job_past_huge_ones(launch_faulty):
    daemon = launch_faulty(
        "--max-running-jobs", "2", "--express-seconds", "0.25", "--devices", "cpu"
    )
    running = [daemon.block() for _ in range(2)]
    waiting = [daemon.submit_stalling(seed=2) for _ in range(2)]
    humble = daemon.submit(rows=ROWS[:99], target="class", params=TINY, priority=-1)
    # On a busy machine, a trial may be over before even a tiny job is.
    until(lambda: try_tiny_job(daemon))
    until(lambda: all(daemon.job(job)["state"] == "queued" for job in waiting))
    assert [daemon.job(job)["state"] for job in running] == ["running"] * 2
    assert all(daemon.job(job)["started_at"] for job in waiting)
    assert [daemon.job(job)["queue_position"] for job in waiting] == [1, 2]
    assert daemon.job(humble)["started_at"] is None


def try_tiny_job(daemon):
    job = daemon.submit(rows=ROWS[:99], target="class", params=TINY)
    until(lambda: (now := daemon.job(job))["started_at"] and now["state"] != "running")
    return daemon.post(f"/jobs/{job}/cancel").json()["state"] == "succeeded"


def test_a_job_sent_back_from_the_express_lane_gives_the_same_model(launch_faulty, daemon):
    expected = undisturbed(daemon, "ova")
    daemon = launch_faulty("--max-running-jobs", "1", "--express-seconds", "0.2", "--workers", "1")
    blocker = daemon.block()
    job = daemon.submit_stalling()
    until(lambda: (now := daemon.job(job))["started_at"] and now["state"] == "queued")
    daemon.release()
    daemon.post(f"/jobs/{blocker}/cancel")
    done = daemon.succeed(job)
    assert done["stats"]["reproducible"] and essence(daemon, done) == expected


def test_order_and_keys_outlast_a_kill(launch_faulty):
    daemon = launch_faulty("--max-running-jobs", "1", "--workers", "1")
    daemon.block(priority=9)
    draw = random.Random(5)
    request = {"rows": ROWS[:30], "target": "class", "params": TINY}
    requests = [request | {"priority": draw.randrange(4)} for _ in range(50)]

    def post(index, **changes):
        return daemon.post("/jobs", requests[index] | changes, headers={"Idempotency-Key": index})

    jobs = [post(index).json(202)["id"] for index in range(50)]
    queued = sorted(range(50), key=lambda index: -requests[index]["priority"])
    for index in draw.sample(range(50), 10):
        daemon.post(f"/jobs/{jobs[index]}/cancel")
        queued.remove(index)
    for _ in range(2):
        until(lambda: daemon.get("/jobs", state="running").json()["items"])
        assert [daemon.job(jobs[index])["queue_position"] for index in queued] == [*range(1, 41)]
        daemon.kill()
        daemon.start()
    assert [post(index).json(202)["id"] for index in range(50)] == jobs
    post(0, seed=2).error(409, "conflict")


def test_a_key_still_gives_its_job_when_the_table_and_the_model_are_gone(launch):
    daemon = launch()
    dataset = daemon.upload(to_csv(ROWS[:50]))
    requests = {"train": {"dataset": dataset, "target": "class", "params": TINY}}

    def post(key):
        return daemon.post("/jobs", requests[key], headers={"Idempotency-Key": key}, wait=600)

    model = post("train").json(202)["result"]["model"]
    requests["predict"] = {"kind": "predict", "model": model, "dataset": dataset}
    jobs = [post(key).json(202) for key in requests]
    assert {
        daemon.delete(path).status for path in (f"/datasets/{dataset}", f"/models/{model}")
    } == {204}
    assert [post(key).json(202) for key in requests] == jobs


def test_what_a_cancelled_job_is_still_using_can_be_deleted(launch_faulty):
    daemon = launch_faulty("--devices", "cuda:0", "--log-format", "text", pretend_gpu=True)
    daemon.order("1.once", "hold")
    job = submit(daemon, BRIEF["ova"])
    daemon.await_log("meets hold")
    paths = (f"/datasets/{daemon.job(job)['request']['dataset']}", f"/jobs/{job}")
    for path in paths:
        daemon.delete(path).error(409, "conflict")
    daemon.post(f"/jobs/{job}/cancel").json()
    assert [daemon.delete(path).status for path in paths] == [204, 204]
    assert daemon.get("/devices").json()["items"][0]["reserved_bytes"]
    daemon.order("go_on")
    until(lambda: not daemon.get("/devices").json()["items"][0]["reserved_bytes"])
    assert not daemon.get("/models").json()["items"] and " error: " not in daemon.log()


def test_one_of_two_requests_racing_for_a_key_wins(daemon):
    def post(seed):
        form = {"data": to_csv(ROWS[seed : seed + 50]), "target": "class", "params": TINY}
        return daemon.post("/jobs", form=form, headers={"Idempotency-Key": "contested"}, wait=600)

    before = len(daemon.get("/datasets", limit=1000).json()["items"])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, [1, 2] * 4))
    assert [reply.status for reply in replies] in ([202, 409] * 4, [409, 202] * 4)
    assert len({reply.json(202)["id"] for reply in replies if reply.status == 202}) == 1
    assert len(daemon.get("/datasets", limit=1000).json()["items"]) == before + 1


def test_a_deletion_racing_a_submission_refuses_one_of_them(launch):
    daemon = launch()
    with ThreadPoolExecutor(2) as pool:
        for attempt in range(20):
            dataset = daemon.upload(to_csv(ROWS[attempt : attempt + 50]))
            request = {"dataset": dataset, "target": "class", "params": TINY}
            model = daemon.train(**request)["result"]["model"]
            if attempt % 2:
                request = {"kind": "predict", "model": model, "dataset": dataset}
            victim = f"/models/{model}" if attempt % 4 == 1 else f"/datasets/{dataset}"
            posted = pool.submit(daemon.post, "/jobs", request, wait=600)
            for _ in range(attempt // 4):
                daemon.get("/healthz")
            deleted = daemon.delete(victim).status
            if posted.result().status == 202:
                assert posted.result().json(202)["state"] == "succeeded" and deleted in (204, 409)
            else:
                assert posted.result().error(404, "not_found") and deleted == 204


def test_what_a_queued_job_needs_stays_across_a_restart(launch_faulty):
    daemon = launch_faulty("--max-running-jobs", "1")
    model = daemon.succeed(submit(daemon, BRIEF["ova"]))["result"]["model"]
    blocker = daemon.block(priority=1, device="cpu")
    held_out, rows = (daemon.upload(to_csv(ROWS[:count])) for count in (200, 300))
    jobs = [
        submit(daemon, TINY, test=held_out, device="cpu"),
        daemon.submit(kind="predict", model=model, dataset=rows, device="cpu"),
    ]
    daemon.kill()
    daemon.start()
    paths = (f"/datasets/{held_out}", f"/datasets/{rows}", f"/models/{model}")
    for path in paths:
        daemon.delete(path).error(409, "conflict")
    daemon.post(f"/jobs/{blocker}/cancel")
    assert all(daemon.succeed(job) for job in jobs)
    assert {daemon.delete(path).status for path in paths} == {204}
