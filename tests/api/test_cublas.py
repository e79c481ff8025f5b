"""Linear sparse coding needs cuBLAS on a GPU, and a host may lack it."""

from pathlib import Path

import pytest
from tables import to_csv


@pytest.fixture(params=["pretend", "real"])
def launch_without_cublas(request, daemon, launch_faulty, tmp_path, monkeypatch):
    if request.param == "real" and not daemon.gpus():
        pytest.skip("no GPU")
    # The loader finds these first, and they have none of its functions.
    for version in range(12, 16):
        (tmp_path / f"libcublas.so.{version}").symlink_to(some_library())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")

    def start(devices):
        started = launch_faulty("--devices", devices, pretend_gpu=request.param == "pretend")
        started.order("no_cublas")
        return started

    return start


def some_library():
    maps = Path("/proc/self/maps").read_text().split()
    return next(word for word in maps if "/libm.so" in word)


def fit(client, **request):
    coding = {"learner": "sparse_coding", "params": {"iterations": 2, "tries": 1}}
    table = client.upload(to_csv([{"x": row % 3, "y": row % 7} for row in range(50)]))
    return client.wait(client.submit(dataset=table, **coding | request))


def test_only_a_job_that_needs_it_moves_to_the_cpu(launch_without_cublas):
    both = launch_without_cublas("cuda:0,cpu")
    for request in ({}, {"device": "all"}):
        job = fit(both, **request)
        assert job["state"] == "succeeded" and job["stats"]["devices"] == ["cpu"]
        [message] = [w["message"] for w in job["warnings"] if w["code"] == "trained_on_cpu"]
        assert "cuBLAS could not be loaded" in message
    assert "trained_on_cpu" not in str(fit(both, device="cpu")["warnings"])
    layered = fit(both, params={"superposition": "maximum", "iterations": 2, "tries": 1})
    assert layered["stats"]["devices"] == ["cuda:0"]


@pytest.mark.parametrize(("devices", "device"), [("cuda:0,cpu", "cuda"), ("cuda:0", "auto")])
def test_a_job_that_cannot_move_fails(launch_without_cublas, devices, device):
    error = fit(launch_without_cublas(devices), device=device)["error"]
    assert error["code"] == "device_unavailable" and error["field"] == "device"
    assert "cuBLAS could not be loaded" in error["message"]
