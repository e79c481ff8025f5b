"""Names that move from one model to another."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from itertools import pairwise

import pytest
from tables import QUICK, bands, to_csv

TABLE = to_csv(bands(300, seed=21, noise=0.3))
NEW_ROWS = to_csv(bands(60, seed=22))
EAGER = {"name": "eager", "positive": "high", "min_tpr": 1}


def train(daemon, seed):
    request = {"target": "class", "params": QUICK["ova"], "operating_points": [EAGER], "seed": seed}
    return daemon.train(dataset=daemon.upload(TABLE), **request)["result"]["model"]


def put(daemon, name, model, **more):
    return daemon.request("PUT", f"/aliases/{name}", {"model": model, **more})


def predict(daemon, model, **options):
    return daemon.post(f"/models/{model}/predict", NEW_ROWS, **options).json()


@pytest.fixture(scope="module")
def models(daemon):
    first, second = train(daemon, 1), train(daemon, 2)
    assert predict(daemon, first) != predict(daemon, second)
    return first, second


def test_a_name_works_wherever_an_id_does(daemon, models):
    for model, status in zip(models, (201, 200), strict=True):
        assert put(daemon, "churn", model).json(status)["model"] == model
        assert predict(daemon, "churn") == predict(daemon, model)
        for route in ("", "/roc", "/pr", "/calibration", "/operating-points/eager"):
            reply = daemon.get(f"/models/churn{route}")
            assert reply.json() == daemon.get(f"/models/{model}{route}").json()
            assert reply.headers["Evolvd-Model"] == model
    reply = daemon.post("/models/churn/operating-points", EAGER | {"name": "made"})
    assert reply.headers["Location"] == f"/models/{models[1]}/operating-points/made"


def test_its_operating_point_decides_unless_the_request_names_one(daemon, models):
    model = models[0]
    strict = {"name": "strict", "positive": "high", "max_fpr": 0}
    daemon.post(f"/models/{model}/operating-points", strict).json(201)
    put(daemon, "staging", model, operating_point="eager").json(201)
    eager = predict(daemon, model, operating_point="eager")
    assert eager["predictions"] != predict(daemon, model)["predictions"]
    assert predict(daemon, "staging") == eager
    by_id = daemon.get(f"/models/{model}/export", format="text", operating_point="eager")
    assert daemon.get("/models/staging/export", format="text").body == by_id.body
    assert by_id.status == 200 and b"eager" in by_id.body
    chosen = predict(daemon, "staging", operating_point="strict")
    assert chosen == predict(daemon, model, operating_point="strict") != eager

    assert put(daemon, "live", "staging").json(201)["operating_point"] == "eager"
    put(daemon, "staging", models[1]).json()
    assert predict(daemon, "live") == eager
    assert put(daemon, "live", "live", operating_point=None).json()["operating_point"] is None


def test_a_predict_job_keeps_the_model_that_it_was_accepted_with(daemon, models):
    put(daemon, "batch", models[0], operating_point="eager").json(201)
    request = {"kind": "predict", "model": "batch", "dataset": daemon.upload(NEW_ROWS)}
    key = {"Idempotency-Key": "through an alias"}
    job = daemon.post("/jobs", request, headers=key).json(202)
    put(daemon, "batch", models[1]).json()
    assert daemon.post("/jobs", request, headers=key).json(202)["id"] == job["id"]
    assert daemon.succeed(job["id"])["result"]["model"] == job["request"]["model"] == models[0]
    rows = daemon.get(f"/jobs/{job['id']}/predictions").json()
    assert rows["predictions"] == predict(daemon, models[0], operating_point="eager")["predictions"]


def test_versions_history_and_deletion_survive_a_kill(launch):
    daemon = launch()
    old, new = train(daemon, 1), train(daemon, 2)
    put(daemon, "other", new, if_version=0).json(201)
    first = put(daemon, "churn", old).json(201)
    assert put(daemon, "churn", old).json() == first
    assert "churn" in daemon.delete(f"/models/{old}").error(409, "conflict")["message"]
    put(daemon, "churn", new, operating_point="eager", if_version=1).json()
    assert put(daemon, "churn", old, if_version=1).error(409, "conflict")["field"] == "if_version"
    daemon.kill()
    daemon.start()

    assert daemon.get("/models/churn").json()["id"] == new
    daemon.delete("/models/churn").error(409, "conflict")
    daemon.delete(f"/models/{new}/operating-points/eager").error(409, "conflict")
    assert daemon.get("/aliases", model=old).json() == {"items": [], "next": None}
    assert daemon.get("/aliases", model="churn").json() == daemon.get("/aliases").json()
    assert daemon.get("/aliases", model="nobody").json()["items"] == []
    assert daemon.delete(f"/models/{old}").status == 204
    page = daemon.get("/aliases/churn/history", limit=1).json()
    last = daemon.get("/aliases/churn/history", cursor=page["next"]).json()
    history = [
        (i["version"], i["model"], i["operating_point"]) for i in page["items"] + last["items"]
    ]
    assert history == [(2, new, "eager"), (1, old, None)] and last["next"] is None
    assert [item["name"] for item in daemon.get("/aliases").json()["items"]] == ["churn", "other"]

    assert daemon.delete("/aliases/churn").status == 204
    for path in ("/aliases/churn", "/aliases/churn/history", "/models/churn"):
        daemon.get(path).error(404, "not_found")
    daemon.delete("/aliases/churn").error(404, "not_found")
    assert put(daemon, "churn", new).json(201)["version"] == 1


def test_no_request_fails_while_the_alias_moves_and_old_models_go(launch):
    """A form waits for the one request worker, which is where a move overtakes it."""
    daemon = launch("--request-workers", "1")
    models = [train(daemon, seed) for seed in range(6)]
    answers = {model: predict(daemon, model, operating_point="eager") for model in models}
    put(daemon, "churn", models[0], operating_point="eager").json(201)

    def ask(_):
        reply = daemon.post("/models/churn/predict", form={"data": NEW_ROWS})
        assert reply.json() == answers[reply.headers["Evolvd-Model"]]

    with ThreadPoolExecutor(8) as pool:
        for old, new in pairwise(models):
            asked = pool.map(ask, range(24))
            put(daemon, "churn", new, operating_point="eager").json()
            assert daemon.delete(f"/models/{old}").status == 204
            list(asked)


def test_a_predict_job_follows_a_move_between_its_check_and_its_storing(daemon, models):
    """The database's write lock holds the job there, while the test moves the alias in SQL."""
    old = train(daemon, 3)
    put(daemon, "nightly", old).json(201)
    spooled = to_csv(bands(12000, seed=23))
    with (
        closing(sqlite3.connect(daemon.data_dir / "evolvd.db")) as db,
        ThreadPoolExecutor() as pool,
    ):
        db.execute("UPDATE aliases SET model = ? WHERE name = 'nightly'", models[:1])
        db.execute("DELETE FROM operating_points WHERE model = ?", (old,))
        db.execute("DELETE FROM models WHERE id = ?", (old,))
        reply = pool.submit(
            daemon.post, "/jobs", spooled, kind="predict", model="nightly", wait=600
        )
        wait([reply], timeout=0.5)
        db.commit()
    result = reply.result().json(202)["result"]
    assert (result["model"], result["rows"]) == (models[0], 12000)


def test_bad_requests_are_named_and_change_nothing(daemon, models):
    model = models[0]
    before = put(daemon, "steady", model).json(201)
    for name in ("a%20b", "a%2Fb", "-a", "x" * 65, "caf%C3%A9", "%FF", models[1]):
        assert put(daemon, name, model).error(422, "invalid_parameter")["field"] == "name"
    for body, status, field in (
        ({}, 422, "model"),
        ({"model": 1}, 422, "model"),
        ({"model": "nobody"}, 404, "model"),
        ({"model": "m_" + "0" * 24}, 404, "model"),
        ({"model": model, "operating_point": "none"}, 404, "operating_point"),
        ({"model": model, "if_version": -1}, 422, "if_version"),
        ({"model": model, "point": "eager"}, 422, "point"),
    ):
        reply = daemon.request("PUT", "/aliases/steady", body)
        assert reply.json(status)["error"]["field"] == field
    assert daemon.get("/aliases/steady").json() == before
