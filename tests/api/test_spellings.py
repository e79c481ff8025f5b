"""The ways in which clients write one and the same request."""

import gzip
import json

import pytest
from tables import QUICK, bands, to_csv, without

ROWS = bands(90, seed=501)
POINT = {"name": "none", "positive": "high", "cost_fp": 1, "cost_fn": 0}


@pytest.fixture(scope="module")
def job(daemon):
    return daemon.train(rows=ROWS, target="class", params=QUICK["ova"], operating_points=[POINT])


@pytest.fixture(scope="module")
def predict(job):
    return f"/models/{job['result']['model']}/predict"


def test_a_request_may_be_in_the_query(daemon):
    fields = {"target": "class", "ignore": "z", "test": 0.2, "params": json.dumps(QUICK["ova"])}
    expected = daemon.post("/jobs", form={"data": to_csv(ROWS), **fields}).json(202)["request"]
    for reply in (
        daemon.post("/jobs", to_csv(ROWS), **fields),
        daemon.post("/jobs", form={"data": to_csv(ROWS)}, **fields),
        daemon.post("/jobs", dataset=expected["dataset"], **fields),
        daemon.post("/jobs", {**expected, "test": None}, test=0.2, target="class"),
        daemon.post("/jobs", {**expected, "ignore": "z", "test": "0.2"}),
    ):
        assert daemon.succeed(reply.json(202)["id"])["request"] == expected
    assert daemon.post("/jobs", expected, seed=2).error(400, "malformed_request")["field"] == "seed"


def test_numbers_come_back_as_they_were_written(daemon, job):
    reply = daemon.post("/jobs", {**job["request"], "test": 0.2}, wait=60)
    assert b'"test":0.2,' in reply.body


def test_options_of_a_prediction(daemon, predict):
    options = {"operating_point": "none", "keep": ["x", "y"], "explain": True}
    expected = daemon.post(predict, {"rows": ROWS, **options}).json()
    assert "high" not in expected["predictions"] and list(expected["kept"]) == ["x", "y"]
    marked = json.dumps({"rows": ROWS, **options}).encode("utf-8-sig")
    assert daemon.post(predict, marked).json() == expected
    query = "operating_point=none&keep=x&keep=y&explain=True"
    assert daemon.post(f"{predict}?{query}", ROWS).json() == expected
    request = {"kind": "predict", "model": predict.split("/")[2], "rows": ROWS}
    done = daemon.succeed(daemon.post(f"/jobs?{query}", request).json(202)["id"])
    assert daemon.get(f"/jobs/{done['id']}/predictions").json() == expected


def test_an_option_that_cannot_be_taken_is_reported(daemon, predict):
    body = gzip.compress(json.dumps({"rows": ROWS, "operating_point": "none"}).encode())
    (warning,) = daemon.post(predict, body).json()["warnings"]
    assert warning["code"] == "ignored_members" and "operating_point" in warning["message"]


def test_a_key_absent_from_all_rows_is_missing_in_a_job_too(daemon, predict):
    rows = without(ROWS, "z")
    done = daemon.succeed(daemon.submit(kind="predict", model=predict.split("/")[2], rows=rows))
    assert [warning["code"] for warning in done["warnings"]] == ["absent_column"]
    assert daemon.get(f"/jobs/{done['id']}/predictions").json() == daemon.post(predict, rows).json()


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_label_needs_no_quotes(daemon, kind):
    rows = [{"x": row["x"], "class": kind(row["x"] > 0)} for row in ROWS]
    point = {"name": "p", "positive": kind(True), "min_tpr": 1}
    done = daemon.train(rows=rows, target="class", params=QUICK["ova"], operating_points=[point])
    assert daemon.get(f"/models/{done['result']['model']}/operating-points/p").json()["tpr"] == 1


def test_cancelling_takes_wait(daemon, job):
    assert daemon.post(f"/jobs/{job['id']}/cancel", wait=5).json() == job


def test_wait_may_be_in_the_form(daemon):
    form = {"data": to_csv(ROWS), "target": "class", "params": QUICK["ova"], "wait": 60}
    assert daemon.post("/jobs", form=form).json(202)["state"] == "succeeded"


def test_a_field_among_the_parameters_is_sent_to_its_place(daemon):
    reply = daemon.post("/jobs", {"rows": ROWS, "target": "class", "params": {"seed": 2}})
    assert "beside" in reply.error(422, "unknown_parameter")["hint"]


def test_a_model_of_unnamed_columns_takes_a_row_that_looks_like_names(daemon):
    dataset = daemon.upload(to_csv(ROWS).split(b"\n", 1)[1])
    done = daemon.train(dataset=dataset, target="column_4", params=QUICK["ova"])
    reply = daemon.post(f"/models/{done['result']['model']}/predict", b"1,2,3\n-1,-1,0\n")
    assert reply.json()["rows"] == 2
