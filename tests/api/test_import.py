"""The json form of a model: what comes back whole, and what is refused."""

import base64
import copy
import json
import struct

import awkward
import pytest
from awkward import LABELS, LONG_CODE, imported, people, strangers, written
from tables import QUICK, to_csv

ROWS = to_csv(people(40, seed=2) + strangers())
POINT = {"name": "wary", "positive": LABELS[1], "cost_fp": 5, "cost_fn": 1}
ORIGIN = ("id", "created_at", "job", "parent", "imported_from")


def without_origin(model):
    return {key: value for key, value in model.items() if key not in ORIGIN}


@pytest.fixture(scope="module")
def source(daemon):
    params = {**QUICK["ecoc"], "code": LONG_CODE}
    return awkward.train(daemon, params, test=0.2, weight="w", operating_points=[POINT])


@pytest.fixture(scope="module")
def document(daemon, source):
    return daemon.get(f"{source}/export").json()


def test_another_daemon_gives_the_same_answers(daemon, launch, source):
    other = launch()
    boosted = awkward.train(daemon, QUICK["boosted"], operating_points=[POINT])
    costs = {"name": "costly", "costs": [[0, 1, 4], [2, 0, 1], [9, 1, 0]]}
    daemon.post(f"{boosted}/operating-points", costs).json(201)
    for model in (source, boosted):
        twin = imported(other, awkward.exported(daemon, model, "json"))
        before, after = daemon.get(model).json(), other.get(twin).json()
        assert without_origin(after) == without_origin(before)
        assert after["imported_from"] == before["id"] != after["id"] and "job" not in after
        for path in ("roc", "roc?of=subproblems", "pr", "calibration", "operating-points"):
            assert other.get(f"{twin}/{path}").json() == daemon.get(f"{model}/{path}").json()
        sizes = before["summary"]["size_curve"]
        assert len(sizes) > 1
        for path, body in (
            ("predict?operating_point=wary&explain=true", ROWS),
            ("operating-points", {"name": "new", "positive": LABELS[0], "max_fpr": 0.1}),
            ("smaller", {"max_terms": sizes[-2]["terms"]}),
        ):
            theirs, ours = other.post(f"{twin}/{path}", body), daemon.post(f"{model}/{path}", body)
            assert without_origin(theirs.json(ours.status)) == without_origin(json.loads(ours.body))
            assert ours.status < 300


def test_a_regression_comes_back(daemon):
    model = awkward.train(daemon, {"max_terms": 4}, task="regression")
    first = daemon.get(f"{model}/export").json()
    twin = imported(daemon, first)
    assert without_origin(daemon.get(f"{twin}/export").json()) == without_origin(first)
    assert (
        daemon.post(f"{twin}/predict", ROWS).json() == daemon.post(f"{model}/predict", ROWS).json()
    )


def test_figures_on_a_class_that_training_lacked_come_back(daemon):
    test = daemon.upload(to_csv([*people(9), people(1)[0] | {awkward.TARGET: "new"}]))
    model = awkward.train(daemon, QUICK["ova"], test=test, cross_validation=2)
    twin = imported(daemon, awkward.exported(daemon, model, "json"))
    assert daemon.get(twin).json()["metrics"] == daemon.get(model).json()["metrics"]


def test_without_held_out_rows_it_still_predicts_and_says_what_it_lacks(daemon, source):
    light = daemon.get(f"{source}/export", held_out="false").json()
    assert "held_out" not in light and "smaller" not in light
    twin = imported(daemon, light)
    answers = [daemon.post(f"{m}/predict", ROWS, operating_point="wary") for m in (twin, source)]
    assert answers[0].json() == answers[1].json()
    for reply in (
        daemon.get(f"{twin}/roc"),
        daemon.get(f"{twin}/roc", of="subproblems"),
        daemon.post(f"{twin}/operating-points", {**POINT, "name": "new"}),
        daemon.post(f"{twin}/smaller", {"max_terms": light["size_curve"][0]["terms"]}),
    ):
        assert "imported without" in reply.error(422, "invalid_parameter")["message"]
    assert daemon.get(f"{twin}/roc", dataset=daemon.upload(ROWS)).json()["curves"]


def test_a_model_written_by_hand_predicts_what_it_says(daemon):
    columns = [{"name": "x", "type": "number"}, {"name": "k", "type": "category", "levels": ["a"]}]
    model = imported(daemon, written(columns, [("x^2", [2]), ('is(k, "a")', [10])]))
    answer = daemon.post(f"{model}/predict", {"rows": [{"x": 3, "k": "a"}, {"k": "b"}]}).json()
    assert answer["predictions"] == [28, 4.5]


def first_item(layout, value):
    """Replaces the start of an array in Base64."""
    item = struct.pack(layout, value)
    return lambda text: base64.b64encode(item + base64.b64decode(text)[len(item) :]).decode()


FAULTS = [
    ("format", "onnx", "format"),
    ("format_version", 2, "format_version"),
    ("created_at", "now", "created_at"),
    ("target", "other", "target"),
    ("task", "regression", "classes"),
    ("classes/1", LABELS[0], "classes"),
    ("classes/1", 3, "classes[1]"),
    ("columns", [], "columns"),
    ("columns/0/name", "shift", "columns"),
    ("columns/0/type", "complex", "columns[0]"),
    ("columns/0/notation", {"unit": "far too long"}, "columns[0]"),
    ("columns/1/levels", None, "columns[1]"),
    ("columns/1/levels", lambda levels: levels + levels[:1], "columns[1]"),
    ("missing", [1], "missing[0]"),
    ("metrics/test/accuracy", "<b>", "metrics.test.accuracy"),
    ("metrics/test/confusion", [[1]], "metrics.test.confusion"),
    ("request/params/strategy", "forest", "request.params.strategy"),
    ("request/params", {}, "fitted"),
    ("request/operating_points", [{}], "request.operating_points[0].name"),
    ("fitted/subproblems/0/formula", "absent + 1", "fitted"),
    ("fitted/subproblems/0/formula", "(" * 5000, "fitted"),
    ("fitted/subproblems/0/weights", [1], "fitted"),
    ("fitted/subproblems/0/scale", 0, "fitted"),
    ("fitted/importances", {"x": "much"}, "fitted.importances.x"),
    ("operating_points/0/positive", "absent", "operating_points[0].positive"),
    ("operating_points/0/threshold", 2, "operating_points[0].threshold"),
    ("operating_points", lambda points: points + points[:1], "operating_points"),
    ("held_out/rows_used/rows", 2**62, "held_out.answers"),
    ("held_out/answers", first_item("<i", 3), "held_out.answers"),
    ("held_out/answers", first_item("<i", -2), "held_out.answers"),
    ("held_out/outputs", first_item("<d", float("nan")), "held_out.outputs"),
    ("held_out/outputs", "not Base64!", "held_out.outputs"),
    ("held_out/weights", first_item("<d", 0), "held_out.weights"),
    ("held_out/subproblems/curves/0/points", [{}], "held_out.subproblems.curves[0].points[0].fpr"),
    ("size_curve", [], "smaller"),
    ("smaller/0/fitted", {}, "smaller[0].fitted"),
    ("smaller/0/held_out/outputs", "", "smaller[0].held_out.outputs"),
]


def test_each_fault_is_named_and_nothing_is_stored(daemon, document):
    newest = daemon.get("/models", limit=1).json()["items"]
    for path, change, field in FAULTS:
        faulty = holder = copy.deepcopy(document)
        *outer, last = [int(key) if key.isdigit() else key for key in path.split("/")]
        for key in outer:
            holder = holder[key]
        holder[last] = change(holder[last]) if callable(change) else change
        assert daemon.post("/models", faulty).json(422)["error"]["field"] == field, path
    assert "POST /jobs" in daemon.post("/models", {"target": "y"}).json(422)["error"]["hint"]
    daemon.post("/models", ROWS).error(400, "malformed_request")
    assert daemon.get("/models", limit=1).json()["items"] == newest


def test_a_model_may_be_larger_than_other_json(launch):
    small = launch("--max-json-bytes", "4096")
    columns = [{"name": "x", "type": "number"}]
    imported(small, written(columns, [], name="n" * 60000))
    refusal = small.post("/models", written(columns, [], name="n" * 70000))
    assert "held_out=false" in refusal.error(413, "too_large")["hint"]
