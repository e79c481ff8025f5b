"""A seed gives the same classifier on the CPU, on a GPU, and on both at once.

The pretend GPU takes its trees in batches as a real one does, but grows them with the CPU's code.
"""

import pytest
from forests import MIXED, grow, path_of, request_for, stored
from harness import until
from interrupted import OFTEN, TABLE


@pytest.fixture(params=["pretend", "real"])
def launch_with_gpu(request, daemon, launch_faulty):
    if request.param == "real" and not daemon.gpus():
        pytest.skip("no GPU")

    def start(*flags, devices="cuda:0,cpu"):
        return launch_faulty("--devices", devices, *flags, pretend_gpu=request.param == "pretend")

    return start


@pytest.fixture(scope="module")
def expected(daemon):
    return stored(daemon, grow(daemon, MIXED, device="cpu"))


def test_every_device_and_schedule_gives_the_same_classifier(launch_with_gpu, expected):
    both = launch_with_gpu()
    for schedule in ("batched", "depth_first", "breadth_first", "hybrid"):
        job = grow(both, MIXED, {"schedule": schedule}, device="cuda")
        assert job["stats"]["devices"] == ["cuda:0"] and stored(both, job) == expected
    assert grow(both, MIXED)["stats"]["devices"] == ["cuda:0"]
    together = grow(both, MIXED, device="all")
    assert together["stats"]["reproducible"] and stored(both, together) == expected


def test_the_cpu_and_a_gpu_take_trees_from_one_queue(daemon, launch_with_gpu):
    both = launch_with_gpu("--workers", "2")
    both.order("1.stall", "8")
    job = both.submit(**request_for(both, MIXED, {"trees": 600}, device="all"))
    both.await_stall()
    both.release()
    together = both.succeed(job)
    assert sorted(together["stats"]["devices"]) == ["cpu", "cuda:0"]
    alone = grow(daemon, MIXED, {"trees": 600}, device="cpu")
    assert stored(both, together) == stored(daemon, alone)


def test_a_regression_fits_as_well_on_a_gpu(daemon, launch_with_gpu):
    request = {"task": "regression", "target": "x"}
    ours = grow(launch_with_gpu(devices="cuda:0"), MIXED, **request)
    theirs = grow(daemon, MIXED, device="cpu", **request)
    scores = [job["result"]["metrics"]["validation"]["r2"] for job in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.03)


@pytest.mark.parametrize("folds", [None, 2])
def test_a_job_killed_within_a_batch_resumes_to_the_same_forest(daemon, launch_with_gpu, folds):
    victim = launch_with_gpu(*OFTEN)
    victim.order("1.stall", "25")
    job = victim.submit(**request_for(victim, MIXED, device="cuda", cross_validation=folds))
    resumed = victim.kill_and_resume(job)
    undisturbed = grow(daemon, MIXED, device="cpu", cross_validation=folds)
    assert resumed["stats"]["resumed"] and stored(victim, resumed) == stored(daemon, undisturbed)


def test_a_batch_can_be_cancelled_or_cut_short(launch_with_gpu, expected):
    both = launch_with_gpu()
    both.order("2.stall", "3")
    job = both.submit(**request_for(both, TABLE, {"trees": 1000}, device="cuda", seed=2))
    both.await_stall(2)
    assert both.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    cut = grow(both, TABLE, {"trees": 10000}, device="cuda", time_limit=0.001)
    assert cut["result"]["stop_reason"] == "time_limit"
    assert 1 <= both.get(path_of(cut)).json()["summary"]["trees"] < 10000
    assert stored(both, grow(both, MIXED, device="cuda")) == expected


def with_small_gpus(launch_faulty, count):
    """A GPU that is named several times is as many, which share its 8 GiB."""
    devices = ",".join(["cuda:0"] * count + ["cpu"])
    return launch_faulty("--devices", devices, "--workers", "1", pretend_gpu=True)


def test_jobs_share_gpus_that_have_room_for_only_a_few_trees(daemon, launch_faulty):
    small = with_small_gpus(launch_faulty, 14)
    request = request_for(small, MIXED, {"trees": 200})
    jobs = [
        small.submit(**request, device=device, priority=priority)
        for priority, device in enumerate(["cuda", "all", "auto"])
    ]
    alone = stored(daemon, grow(daemon, MIXED, {"trees": 200}, device="cpu"))
    assert all(stored(small, small.succeed(job)) == alone for job in jobs)
    until(lambda: not any(item["reserved_bytes"] for item in small.get("/devices").json()["items"]))


def test_a_forest_that_fits_no_gpu_takes_the_cpu_unless_it_asked_for_one(launch_faulty, expected):
    small = with_small_gpus(launch_faulty, 16)
    for device in ("auto", "all"):
        job = grow(small, MIXED, device=device)
        assert job["stats"]["devices"] == ["cpu"] and stored(small, job) == expected
    error = small.wait(small.submit(**request_for(small, MIXED, device="cuda")))["error"]
    assert error["code"] == "out_of_memory" and "needs 512 MiB" in error["message"]


@pytest.mark.parametrize("fault", ["memory", "address"])
def test_a_fault_within_a_batch_spoils_no_later_forest(launch_faulty, expected, fault):
    both = launch_faulty("--devices", "cuda:0,cpu", pretend_gpu=True)
    both.order("1.once", f"{fault} 10")
    job = both.submit(**request_for(both, MIXED, device="cuda"))
    if fault == "memory":
        assert both.wait(job)["error"]["code"] == "out_of_memory"
        job = both.submit(**request_for(both, MIXED, device="cuda"))
    else:
        both.await_log("keeps its data in", 2)
    assert stored(both, both.succeed(job)) == expected
