"""Work that does not fit in memory is refused, and the daemon goes on."""

import os
import random

import pytest
from harness import Daemon
from tables import QUICK, bands, to_csv


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    # The sanitizer would otherwise keep freed memory.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    flags = ("--max-memory", "256M", "--devices", "cpu")
    with Daemon(
        tmp_path_factory.mktemp("cramped"), *flags, env={"ASAN_OPTIONS": options}
    ) as daemon:
        yield daemon


def assert_still_trains(daemon):
    job = daemon.train(
        dataset=daemon.upload(to_csv(bands(200))), target="class", params=QUICK["ova"]
    )
    assert job["result"]["metrics"]["validation"]["accuracy"] > 0.7


def test_a_table_that_cannot_fit_is_refused_with_its_size(cramped):
    names = ",".join(f"c{at}" for at in range(1000))
    table = f"{names}\n".encode() + (b"a," * 100 + b"1," * 899 + b"1\n") * 500
    table += (b"," * 999 + b"1\n") * 39500
    error = cramped.post("/datasets", table).error(413, "too_large")
    assert "40000 rows and 1000 columns needs 0.30 GB" in error["message"]
    assert_still_trains(cramped)


def test_a_fit_that_cannot_fit_fails_alone(cramped):
    """The table takes 5 MB, and the 64 indicators of each column take 290 together."""
    draw = random.Random(1)
    header = ",".join(f"c{at}" for at in range(4)) + ",class\n"
    lines = [
        ",".join(f"k{(at + draw.randrange(3)) % 64}" for _ in range(4)) + f",{draw.randrange(3)}\n"
        for at in range(640)
    ]
    dataset = cramped.upload((header + "".join(lines) * 500).encode())
    job = cramped.wait(cramped.submit(dataset=dataset, target="class"))
    assert (job["state"], job["error"]["code"]) == ("failed", "out_of_memory")
    assert "ignore" in job["error"]["hint"]
    assert_still_trains(cramped)


def test_large_models_make_room_for_each_other(cramped):
    """Each forest takes about 30 MB once it is loaded."""
    line = cramped.upload(to_csv([{"x": at / 11000, "y": at} for at in range(11000)]))
    request = {"learner": "forest", "task": "regression", "params": {"splits": "exact"}}
    for seed in range(9):
        job = cramped.train(**request, dataset=line, target="y", seed=seed)
        reply = cramped.post(f"/models/{job['result']['model']}/predict", {"rows": [{"x": 0.5}]})
        assert reply.json()["predictions"] == [pytest.approx(5500, abs=2)]
