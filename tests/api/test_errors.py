import random
import re

import pytest
from harness import ROOT
from tables import QUICK, bands, to_csv

TABLE = to_csv(bands(60, seed=201))


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[1]", b"null", b'{"seed": 1, "seed": 2}', b'{"name": "\xff"}', TABLE]
)
def test_malformed_json(daemon, body):
    daemon.post("/jobs", body).error(400, "malformed_request")


@pytest.mark.parametrize(
    ("change", "status", "code", "field", "mentions"),
    [
        ({"tagret": "class"}, 422, "unknown_parameter", "tagret", "target"),
        ({"params": {"populaton": 9}}, 422, "unknown_parameter", "params.populaton", "population"),
        ({"params": {"population": -1}}, 422, "invalid_parameter", "params.population", "-1"),
        ({"learner": "gpp"}, 422, "invalid_parameter", "learner", '"gp"'),
        ({"seed": "one"}, 422, "invalid_parameter", "seed", "seed"),
        ({"target": None}, 422, "invalid_parameter", "target", "target"),
        ({"target": "clas"}, 422, "missing_column", "target", '"class"'),
        ({"device": "cuda:31"}, 422, "device_unavailable", "device", "cuda:31"),
        ({"test": "nothing"}, 404, "not_found", "test", "nothing"),
        ({"dataset": "both"}, 422, "invalid_parameter", "dataset", "table"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(
    daemon, change, status, code, field, mentions
):
    def stored():
        return [set((daemon.data_dir / folder).iterdir()) for folder in ("datasets", "drafts")] + [
            daemon.get(path, limit=1).json()["items"] for path in ("/datasets", "/jobs")
        ]

    before = stored()
    request = {name: value for name, value in {"target": "class", **change}.items() if value}
    for reply in (
        daemon.post("/jobs", form={"data": TABLE, **request}),
        daemon.post("/jobs", {"rows": bands(60, seed=201), **request}),
    ):
        error = reply.error(status, code)
        assert error["field"] == field and mentions in error["message"] + error.get("hint", "")
    assert stored() == before


def test_a_single_class(daemon):
    table = to_csv([{**row, "class": "only"} for row in bands(30)])
    error = daemon.post("/jobs", form={"data": table, "target": "class"}).error(422, "bad_target")
    assert "only" in error["message"] and error["column"] == "class"


def test_a_job_needs_a_table(daemon):
    error = daemon.post("/jobs", {"target": "class"}).error(422, "invalid_parameter")
    assert error["field"] == "dataset"


@pytest.mark.parametrize(
    ("method", "path", "code", "hint"),
    [
        ("POST", "/jobs?wiat=1", "unknown_parameter", "wait"),
        ("POST", "/datasets?delimeter=;", "unknown_parameter", "delimiter"),
        ("GET", "/jobs?limt=1", "unknown_parameter", "limit"),
        ("GET", "/healthz?x=1", "unknown_parameter", ""),
        ("GET", "/jobs?state=runing", "invalid_parameter", "running"),
        ("GET", "/jobs?limit=0", "invalid_parameter", ""),
        ("GET", "/jobs?cursor=99999999999999999999", "invalid_parameter", ""),
        ("GET", "/jobs/any?wait=nan", "invalid_parameter", ""),
        ("GET", "/jobs/any?wait=-1", "invalid_parameter", ""),
    ],
)
def test_bad_queries(daemon, method, path, code, hint):
    assert hint in daemon.request(method, path).error(422, code).get("hint", "")


@pytest.mark.parametrize("path", ["/jobs?limit=1&limit=2", "/jobs?name=%ff", "/jobs/a%00b"])
def test_malformed_urls(daemon, path):
    daemon.get(path).error(400, "malformed_request")


@pytest.mark.parametrize("name", ["absent", "..%2Fevolvd.db", "'%20OR%201=1--", "%ff", "x" * 5000])
def test_unknown_ids(daemon, name):
    for path in (f"/datasets/{name}", f"/jobs/{name}", f"/models/{name}"):
        daemon.get(path).error(404, "not_found")
        daemon.delete(path).error(404, "not_found")
    for path in ("jobs/*/predictions", "models/*/roc", "models/*/operating-points"):
        daemon.get("/" + path.replace("*", name)).error(404, "not_found")
    for path in ("jobs/*/cancel", "models/*/predict", "models/*/smaller"):
        daemon.post("/" + path.replace("*", name), {}).error(404, "not_found")


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("/dataset", 'did you mean "datasets"?'),
        ("/model/m_9695866bfe5a1f59bfaa4859", 'did you mean "models"?'),
        ("/models/m_9695866bfe5a1f59bfaa4859/rocs", 'did you mean "roc"?'),
        ("/models/churn/predictions/", 'did you mean "predict"?'),
        ("/jobs/any/log", "choose from: events, cancel, predictions"),
        ("/jobs/any/cancel/now", "/openapi.json lists the routes"),
        ("/jobs//cancel", "/openapi.json lists the routes"),
        ("/" + "x" * 5000, "choose from: datasets, jobs, models, "),
    ],
    ids=lambda text: text[:40],
)
def test_an_unknown_route_gets_a_hint_for_the_segment_that_is_wrong(daemon, path, hint):
    assert daemon.get(path).error(404, "not_found")["hint"].startswith(hint)


def test_a_table_without_a_target_is_told_to_name_one(daemon):
    assert "?target=" in daemon.post("/jobs", TABLE).error(400, "malformed_request")["hint"]


def test_json_in_a_fence_or_with_a_comment_is_not_taken_for_a_table(daemon):
    request = b'{"target": "class",\n"dataset": "d_1"}'
    for body, words in ((b"```json\n%s\n```" % request, "fence"), (b"// a\n" + request, "comment")):
        error = daemon.post("/jobs", body).error(400, "malformed_request")
        assert words in error["message"] and words in error["hint"]
        assert words in daemon.post("/datasets", body).error(422, "bad_table")["message"]
    error = daemon.post("/jobs", request.replace(b"\n", b"// a\n")).error(400, "malformed_request")
    assert "near '/'" in error["message"] and "hint" not in error
    assert "?target=" in daemon.post("/jobs", b"# a\n" + TABLE).json(400)["error"]["hint"]


def test_a_job_taken_for_its_model_is_told_where_that_is(daemon, trained):
    assert "result.model" in daemon.get(f"/models/{trained['id']}").error(404, "not_found")["hint"]
    assert "hint" not in daemon.get("/models/m_" + "0" * 24).error(404, "not_found")


def test_unknown_methods(daemon):
    reply = daemon.request("PUT", "/jobs", b"{}")
    reply.error(405, "method_not_allowed")
    assert reply.headers["Allow"] == "POST, GET"


def test_no_value_of_any_field_is_a_server_error(daemon, noisy):
    fields = [row["name"] for row in daemon.get("/learners").json()["request"]["train"]]
    values = [None, True, -1, 0, 0.5, 2**63 - 1, 1e308, "", "x", "class", [], ["x"], [{}], {"a": 1}]
    draw = random.Random(1)
    for field in fields:
        for value in draw.sample(values, 6):
            request = {"dataset": noisy, "target": "class", "params": QUICK["ova"], field: value}
            reply = daemon.post("/jobs", request)
            assert reply.status in (202, 404, 422), (field, value, reply.body)
            if reply.status == 202:
                daemon.post(f"/jobs/{reply.json(202)['id']}/cancel").json()


@pytest.mark.skipif(not (ROOT / "include").exists(), reason="the sources are not here")
def test_the_docs_list_every_error():
    header = (ROOT / "include/evolvd/error.h").read_text()
    defined = re.findall(r'X\(\w+, "(\w+)", (\d+),[\s\\]*"(.+?)"\)', header)
    page = (ROOT / "docs/api.md").read_text()
    assert len(defined) == len(re.findall(r"^ +X\(", header, re.MULTILINE)) > 0
    assert re.findall(r"^\| `(\w+)` \| (\d+) \| (.+) \|$", page, re.MULTILINE) == defined
