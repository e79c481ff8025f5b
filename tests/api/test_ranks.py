"""A job on several MPI ranks gives the model that the daemon alone would."""

import functools

import pytest
from events import Stream
from interrupted import ROWS
from ranks import DEALT, FAULTY_WORKER, REQUESTS, fitted, needs_mpi, outputs, request_for

pytestmark = needs_mpi


@functools.cache
def alone(daemon, name, device="cpu"):
    return daemon.train(**request_for(daemon, name, device=device))


def curve_of(daemon, job):
    return sorted(str(event.data) for event in Stream(daemon, job["id"]) if event.type == "curve")


@pytest.mark.parametrize(("ranks", "device"), [(2, "cpu"), (4, "cpu"), (2, "cuda")])
@pytest.mark.parametrize("name", REQUESTS)
def test_the_number_of_ranks_changes_at_most_the_rounding(daemon, name, ranks, device):
    if device == "cuda":
        device = (daemon.gpus() or pytest.skip("no GPU"))[0]
    expected = alone(daemon, name, device)
    job = daemon.train(**request_for(daemon, name, ranks=ranks, device=device))
    assert job["stats"]["devices"] == [device] and job["stats"]["reproducible"]
    assert job["progress"] == expected["progress"]
    if name in DEALT:
        assert fitted(daemon, job) == fitted(daemon, expected)
        assert curve_of(daemon, job) == curve_of(daemon, expected)
    else:
        assert outputs(daemon, job) == pytest.approx(outputs(daemon, expected), abs=1e-4)
        assert len(curve_of(daemon, job)) == len(curve_of(daemon, expected))


def test_megabytes_of_results_reach_the_ranks_when_another_stage_follows(daemon):
    target = next(name for name in ROWS[0] if name != "class")
    request = request_for(daemon, "forest", target=target, task="regression", params={"trees": 200})
    assert fitted(daemon, daemon.train(**request, ranks=2)) == fitted(
        daemon, daemon.train(**request)
    )


def test_a_rank_takes_a_gpu_if_there_is_one_left(daemon, launch_faulty):
    mixed = launch_faulty(*FAULTY_WORKER, pretend_gpu=True)
    job = mixed.train(**request_for(mixed, "forest", ranks=2, device="all"))
    assert job["stats"]["devices"] == ["cuda:0", "cpu"]
    assert fitted(mixed, job) == fitted(daemon, alone(daemon, "forest"))


def test_a_time_limit_is_spread_over_the_tasks(daemon):
    endless = DEALT["ecoc"]["params"] | {"generations": 100000, "target_auc": 1}
    job = daemon.train(**request_for(daemon, "ecoc", ranks=2, time_limit=0.5, params=endless))
    members = daemon.get(f"/models/{job['result']['model']}").json()["summary"]["subproblems"]
    assert job["result"]["stop_reason"] == "time_limit"
    assert len(members) > 2 and min(member["generations"] for member in members) >= 1
