"""A data directory that any release wrote opens, and answers as it did then."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import Daemon
from interrupted import sql
from record_release import ECOC, POINTS

RELEASES = sorted((Path(__file__).parent / "releases").glob("*.tgz"))


def assert_kept(now, then, place):
    """Objects may have gained members, and the last digits may follow the C library."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place} has lost {key}"
            if key not in ("message", "note"):
                assert_kept(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, value in enumerate(then):
            assert_kept(now[index], value, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), place


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.stem)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xzf", request.param, "--no-same-owner", "-C", folder], check=True)
    with Daemon(folder, "--devices", "cpu") as daemon:
        yield daemon, json.loads((folder / "expected.json").read_text())


def test_this_version_is_recorded(daemon):
    assert daemon.get("/healthz").json()["version"] in [path.stem for path in RELEASES]


def test_the_answers_are_the_same(release):
    daemon, expected = release
    for call in expected["calls"]:
        answer = daemon.request(call["method"], call["path"], call["body"]).json()
        assert_kept(answer, call["answer"], call["path"])


def test_its_models_can_move_to_another_daemon(release, daemon):
    old, _ = release
    models = old.get("/models").json()["items"]
    assert models
    for model in models:
        twin = daemon.post("/models", old.get(f"/models/{model['id']}/export").body).json(201)
        assert_kept(twin["summary"], old.get(f"/models/{model['id']}").json()["summary"], "summary")


def test_an_interrupted_job_finishes(release):
    daemon, expected = release
    assert daemon.succeed(expected["unfinished"])["result"]["model"]


def test_a_request_repeated_with_its_key_gets_its_job(release):
    daemon, _ = release
    ((job, dataset),) = sql(
        daemon,
        "UPDATE jobs SET idempotency_key = 'old' WHERE request ->> '$.params.strategy' = 'ecoc' "
        "RETURNING id, request ->> 'dataset'",
    )
    request = {"dataset": dataset, "target": "class", "ignore": ["amount"], "test": 0.2}
    request |= {"params": ECOC, "operating_points": POINTS}
    key = {"Idempotency-Key": "old"}
    assert daemon.post("/jobs", request, headers=key).json(202)["id"] == job
    for other in ({"cross_validation": 2}, {"params": ECOC | {"search": "separate"}}):
        daemon.post("/jobs", request | other, headers=key).error(409, "conflict")


def test_smaller_models_can_still_be_taken(release):
    daemon, expected = release
    curves = {
        call["path"]: call["answer"]["summary"]["size_curve"]
        for call in expected["calls"]
        if len(call["answer"].get("summary", {}).get("size_curve", [])) > 1
    }
    assert curves
    for path, curve in curves.items():
        smaller = daemon.post(f"{path}/smaller", {"max_terms": curve[0]["terms"]}).json(201)
        assert smaller["summary"]["nodes"] == curve[0]["nodes"]
        for name in {"log_loss", "rmse"} & set(curve[0]):
            assert smaller["metrics"]["validation"][name] == pytest.approx(curve[0][name])
