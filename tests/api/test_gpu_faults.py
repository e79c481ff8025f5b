"""Fatal GPU errors, a full GPU and several GPUs, on a real GPU and on one that the CPU plays.

faulty/faulty.h describes the test daemon and its orders. A failure prints its whole log.
"""

import contextlib
import os
import re
import uuid
from pathlib import Path

import pytest
from harness import BINARY, until
from interrupted import BRIEF, OFTEN, TABLE, FaultyDaemon, essence, has_checkpoint, sql, submit

PATIENCE = 120


class RestartingDaemon(FaultyDaemon):
    def await_restarts(self, count):
        self.await_log("keeps its data in", count + 1)

    def restarts(self):
        return self.log().count('"restarting"')

    def opened_since_restart(self):
        """(seed, how many other fits were open) for each fit opened since the first restart."""
        later = self.log().partition('"restarting"')[2]
        return [tuple(map(int, pair)) for pair in re.findall(r"(\d+) opens beside (\d+)", later)]

    def submit_and_restart(self, restarts, params=BRIEF["ova"], **request):
        """A restart that is under way may refuse a request or cut off its reply, so the key makes
        it safe to send again."""
        request |= {"dataset": self.upload(TABLE), "target": "class", "params": params}
        key = {"Idempotency-Key": uuid.uuid4().hex}
        with contextlib.suppress(ConnectionError):
            self.post("/jobs", request, headers=key)
        self.await_restarts(restarts)
        return self.post("/jobs", request, headers=key).json(202)["id"]


@pytest.fixture(params=["pretend", "real"])
def gpu(request, daemon):
    if request.param == "real" and not daemon.gpus():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def faulty(tmp_path):
    started = []

    def start(gpu, *flags, devices="cuda:0,cpu", workers=3):
        flags += ("--devices", devices, "--workers", str(workers))
        folder = tmp_path / str(len(started))
        started.append(RestartingDaemon(folder, *flags, pretend_gpu=gpu == "pretend"))
        return started[-1]

    yield start
    try:
        for running in started:
            print(running.log(), *sql(running, "SELECT id, state, isolated, faults FROM jobs"))
            running.stop()
    finally:
        for running in started:
            running.kill()


def model_of(daemon, job):
    return essence(daemon, daemon.succeed(job, PATIENCE))


def test_the_culprit_fails_and_the_rest_go_on(faulty, gpu):
    daemon = faulty(gpu)
    bystanders = {1: BRIEF["boosted"], 2: BRIEF["ecoc"]}
    expected = [model_of(daemon, submit(daemon, p, seed=seed)) for seed, p in bystanders.items()]
    jobs = []
    for seed, params in bystanders.items():
        daemon.order(f"{seed}.once", "hold 1")
        jobs.append(submit(daemon, params, seed=seed))
        daemon.await_log(f"seed {seed} meets hold")
    daemon.order(3, "stray")
    culprit = daemon.submit_and_restart(3, seed=3)

    error = daemon.wait(culprit, PATIENCE)["error"]
    assert error["code"] == "device_error" and "twice" in error["message"], error
    assert "illegal" in error["message"], error
    assert [model_of(daemon, job) for job in jobs] == expected
    assert re.findall(r"with (\d) jobs? using", daemon.log()) == ["3", "1", "1"]
    assert daemon.opened_since_restart() == [(1, 0), (2, 0), (3, 0), (3, 0)]
    assert sql(daemon, "SELECT faults FROM jobs WHERE faults > 0") == [(2,)]
    later = daemon.succeed(submit(daemon, bystanders[2], seed=2), PATIENCE)
    assert later["stats"]["devices"] == ["cuda:0"] and essence(daemon, later) == expected[1]
    assert daemon.restarts() == 3


def test_one_fault_costs_a_job_nothing(faulty, gpu):
    daemon = faulty(gpu, workers=1)
    expected = model_of(daemon, submit(daemon, BRIEF["ova"]))
    process = Path(f"/proc/{daemon.process.pid}")
    name = (process / "comm").read_text()
    daemon.order("1.once", "trap 1")
    job = daemon.succeed(daemon.submit_and_restart(1), PATIENCE)
    assert job["stats"]["resumed"] and job["stats"]["reproducible"], job["stats"]
    assert essence(daemon, job) == expected and daemon.restarts() == 1
    assert daemon.process.poll() is None and (process / "comm").read_text() == name


def test_a_full_gpu_fails_one_job(faulty, gpu):
    daemon = faulty(gpu, workers=1)
    expected = model_of(daemon, submit(daemon, BRIEF["ova"]))
    daemon.order("1.once", "memory 1")
    error = daemon.wait(submit(daemon, BRIEF["ova"]), PATIENCE)["error"]
    assert error and error["code"] == "out_of_memory" and "GPU" in error["message"], error
    assert model_of(daemon, submit(daemon, BRIEF["ova"])) == expected
    assert daemon.restarts() == 0


def test_tasks_spread_over_several_gpus_and_the_cpu(faulty, gpu):
    daemon = faulty(gpu, devices="cuda:0,cuda:0,cpu", workers=1)
    single = faulty(gpu, devices="cuda:0", workers=1)

    def steps():
        return [device["steps"] for device in daemon.get("/devices").json()["items"]]

    def spread(params, device, wanted):
        """A job that ran on just these devices. A short one may be over before a worker wakes."""
        for _ in range(50):
            before = steps()
            job = daemon.succeed(submit(daemon, params, device=device), PATIENCE)
            used = [now > then for now, then in zip(steps(), before, strict=True)]
            if used == wanted:
                return job
        pytest.fail(f"{params} on {device} used {used}, not {wanted}; steps: {steps()}")

    assert daemon.gpus() == ["cuda:0", "cuda:0"]
    for params in BRIEF.values():
        if params is not BRIEF["boosted"]:
            # Its few steps are slowed down, which leaves time for every worker to wake.
            daemon.order("1.stall", "1000000")
        expected = model_of(single, submit(single, params))
        job = spread(params, "cuda", [True, True, False])
        assert job["stats"]["reproducible"] and essence(daemon, job) == expected, params
        job = spread(params, "all", [True, True, True])
        assert job["stats"]["devices"] == ["cuda:0", "cpu"] and not job["stats"]["reproducible"]
        accuracy = job["result"]["metrics"]["validation"]["accuracy"]
        assert accuracy == pytest.approx(expected[1]["validation"]["accuracy"], abs=0.1), params
        daemon.release()


def test_a_killed_gpu_job_resumes_to_the_same_model(faulty, gpu):
    daemon = faulty(gpu, *OFTEN)
    seeds = dict(enumerate(BRIEF, 1))
    expected = [model_of(daemon, submit(daemon, BRIEF[name], seed=s)) for s, name in seeds.items()]
    jobs = [daemon.submit_stalling(strategy, seed) for seed, strategy in seeds.items()]
    for seed in seeds:
        daemon.await_stall(seed)
    until(lambda: all(has_checkpoint(daemon, job) for job in jobs), PATIENCE)
    daemon.kill()
    for seed in seeds:
        daemon.release(seed)
    daemon.start()
    for job, model in zip(jobs, expected, strict=True):
        done = daemon.succeed(job, PATIENCE)
        assert done["stats"]["resumed"] and done["stats"]["devices"] == ["cuda:0"], done
        assert essence(daemon, done) == model, done["request"]["params"]["strategy"]


def test_a_long_suspect_is_cleared_and_cpu_jobs_never_wait_for_it(faulty):
    daemon = faulty("pretend", "--checkpoint-seconds", "0.02", workers=2)
    daemon.order("1.once", "hold")
    first = daemon.submit_stalling()
    daemon.await_log("meets hold")
    daemon.order("2.once", "trap")
    daemon.order("2.stall", "4")
    second = daemon.submit_and_restart(1, seed=2)
    until(lambda: len(daemon.opened_since_restart()) == 4, PATIENCE)
    assert daemon.opened_since_restart()[:2] == [(1, 0), (2, 0)]
    assert [daemon.job(job)["state"] for job in (first, second)] == ["running"] * 2
    assert sql(daemon, "SELECT isolated, faults FROM jobs") == [(0, 0)] * 2

    daemon.stop()
    sql(daemon, "UPDATE jobs SET isolated = 1")
    daemon.start("--checkpoint-seconds", "86400")
    waiting = submit(daemon, BRIEF["ova"], priority=9)
    daemon.succeed(submit(daemon, BRIEF["ova"], device="cpu", seed=3), PATIENCE)
    assert [daemon.job(job)["state"] for job in (second, waiting)] == ["queued"] * 2


@pytest.mark.parametrize(("order", "reason"), [("no_gpu", "gone"), ("no_streams", "not answer")])
def test_the_daemon_goes_on_without_a_gpu_that_does_not_come_back(faulty, order, reason):
    daemon = faulty("pretend", devices="cuda:0")
    daemon.order("1.once", "hold")
    insistent = submit(daemon, BRIEF["ova"], device="cuda")
    daemon.await_log("meets hold")
    daemon.order(order)
    daemon.order(2, "trap")
    easy = daemon.submit_and_restart(1, seed=2)
    assert "cpu" in daemon.succeed(easy, PATIENCE)["stats"]["devices"]
    error = daemon.job(insistent)["error"]
    assert error["code"] == "device_unavailable" and reason in error["message"]
    assert reason in daemon.get("/devices").json()["cuda"]["reason"]


def test_a_gpu_on_which_everything_fails_is_given_up(faulty):
    daemon = faulty("pretend")
    daemon.order(1, "trap")
    jobs = [daemon.submit_and_restart(2 * count, name=str(count)) for count in range(1, 5)]
    assert {daemon.job(job)["error"]["code"] for job in jobs} == {"device_error"}
    assert "8 fatal errors in a row" in daemon.get("/devices").json()["cuda"]["reason"]
    assert daemon.succeed(submit(daemon, BRIEF["ova"]))["stats"]["devices"] == ["cpu"]
    assert daemon.restarts() == 8


def test_a_good_job_between_faults_keeps_the_gpu_in_use(faulty):
    daemon = faulty("pretend")
    for count in range(1, 10):
        daemon.order("1.once", "trap")
        job = daemon.succeed(daemon.submit_and_restart(count, name=str(count)), PATIENCE)
        assert job["stats"]["devices"] == ["cuda:0"]
        until(lambda: not daemon.get("/devices").json()["items"][0]["reserved_bytes"])
    descriptors = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
    databases = [path for path in descriptors if os.path.realpath(path).endswith("evolvd.db")]
    assert len(databases) == 2, "a restart leaks descriptors"


def test_the_port_stays_open_during_a_restart(faulty):
    daemon = faulty("pretend")
    daemon.order(1, "trap")
    request = {"dataset": daemon.upload(TABLE), "target": "class"}
    with contextlib.suppress(ConnectionResetError):
        daemon.post("/jobs", request)
    while daemon.log().count("keeps its data in") < 3:
        # Being refused would raise another error.
        with contextlib.suppress(ConnectionResetError, BrokenPipeError):
            assert daemon.get("/healthz").status in (200, 503)


def test_the_real_daemon_takes_no_orders():
    assert b"EVOLVD_FAULTS" in FaultyDaemon.binary.read_bytes()
    assert b"EVOLVD_FAULTS" not in BINARY.read_bytes()
