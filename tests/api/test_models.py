"""Predictions, curves and operating points, for each strategy."""

import random
import urllib.parse

import pytest
from harness import until
from tables import CLASSES, QUICK, accuracy, bands, from_csv, to_csv, without

NEW = bands(300, seed=301, noise=0.2)
CSV = {"Accept": "text/csv"}


def fit(daemon, rows, params, target="class", **request):
    job = daemon.train(dataset=daemon.upload(to_csv(rows)), target=target, params=params, **request)
    return f"/models/{job['result']['model']}"


def predict(daemon, model, rows, **options):
    return daemon.post(f"{model}/predict", to_csv(rows), **options).json()


def test_predictions_are_the_likeliest_class(daemon, model):
    answer = predict(daemon, model, NEW)
    assert answer["classes"] == CLASSES and accuracy(answer["predictions"], NEW) > 0.7
    for label, chances in zip(answer["predictions"], answer["probabilities"], strict=True):
        assert sum(chances) == pytest.approx(1) and chances[CLASSES.index(label)] == max(chances)


def test_every_way_of_sending_rows_gives_the_same_answer(daemon, model):
    expected = predict(daemon, model, NEW)["probabilities"]
    shuffled = [{"extra": "text", "z": row["z"], "y": row["y"], "x": row["x"]} for row in NEW]
    for reply in (
        daemon.post(f"{model}/predict", to_csv(shuffled)),
        daemon.post(f"{model}/predict", {"rows": shuffled}),
        daemon.post(f"{model}/predict", form={"data": to_csv(NEW, "|"), "delimiter": "|"}),
    ):
        assert reply.json()["probabilities"] == expected
    table = from_csv(daemon.post(f"{model}/predict", to_csv(NEW), headers=CSV, keep="class").body)
    assert [[float(row[f"p_{name}"]) for name in CLASSES] for row in table] == expected
    assert [row["class"] for row in table] == [row["class"] for row in NEW]


def test_bad_requests_to_predict(daemon, model):
    path = f"{model}/predict"
    assert (
        daemon.post(path, to_csv(without(NEW, "y"))).error(422, "missing_column")["column"] == "y"
    )
    assert (
        "keep"
        in daemon.post(path, {"rows": NEW, "kep": []}).error(422, "unknown_parameter")["hint"]
    )
    assert daemon.post(path, {"x": 1}).error(422, "invalid_parameter")["field"] == "rows"
    daemon.post(path, to_csv(NEW), operating_point="absent").error(404, "not_found")
    request = {"kind": "predict", "model": model.split("/")[2]}
    reply = daemon.post("/jobs", form={**request, "data": to_csv(without(NEW, "x"))})
    assert reply.error(422, "missing_column")["column"] == "x"


def test_a_predict_job_streams_what_the_route_gives(daemon, trained, model):
    rows = bands(20000, seed=302)
    table = to_csv(rows)
    request = {"kind": "predict", "model": trained["result"]["model"], "keep": ["x"]}
    job = daemon.succeed(daemon.submit(**request, dataset=daemon.upload(table)))
    path = f"/jobs/{job['id']}/predictions"
    answer = daemon.get(path).json()
    assert answer == daemon.post(f"{model}/predict", table, keep="x").json()
    streamed = daemon.get(path, headers=CSV)
    assert streamed.headers["Content-Type"].startswith("text/csv")
    assert streamed.body == daemon.post(f"{model}/predict", table, keep="x", format="csv").body
    assert job["result"]["rows"] == len(rows)
    assert job["result"]["metrics"]["accuracy"] == pytest.approx(
        accuracy(answer["predictions"], rows)
    )
    daemon.get(f"/jobs/{trained['id']}/predictions").error(409, "conflict")
    assert daemon.delete(f"/jobs/{job['id']}").status == 204
    assert not (daemon.data_dir / "jobs" / job["id"]).exists()


def test_a_waiting_predict_job_holds_its_model(launch, endless):
    daemon = launch("--max-running-jobs", "1", "--devices", "cpu", "--cached-models", "1")
    models = [fit(daemon, NEW, QUICK["ova"], seed=seed) for seed in (1, 2)]
    model = models[0]
    point = {"name": "strict", "positive": "high", "max_fpr": 0.1}
    daemon.post(f"{model}/operating-points", point).json(201)
    blocker = endless(daemon)
    until(lambda: daemon.job(blocker)["state"] == "running")
    job = daemon.submit(
        kind="predict", model=model.split("/")[2], rows=NEW, operating_point="strict"
    )
    daemon.delete(model).error(409, "conflict")
    daemon.delete(f"{model}/operating-points/strict").error(409, "conflict")
    daemon.get(f"/jobs/{job}/predictions").error(409, "conflict")
    expected = predict(daemon, model, NEW, operating_point="strict")["predictions"]
    predict(daemon, models[1], NEW)
    daemon.post(f"/jobs/{blocker}/cancel")
    daemon.succeed(job)
    assert daemon.get(f"/jobs/{job}/predictions").json()["predictions"] == expected


def test_roc_areas_are_the_share_of_pairs_in_order(daemon, model):
    chances = predict(daemon, model, NEW)["probabilities"]
    answer = daemon.get(f"{model}/roc", dataset=daemon.upload(to_csv(NEW))).json()
    assert answer["rows_used"]["rows"] == len(NEW) and len(answer["curves"]) == len(CLASSES)
    for index, curve in enumerate(answer["curves"]):
        sides = {True: [], False: []}
        for row, chance in zip(NEW, chances, strict=True):
            sides[row["class"] == CLASSES[index]].append(chance[index])
        pairs = [(p > n) + (p == n) / 2 for p in sides[True] for n in sides[False]]
        assert curve["positive"] == [CLASSES[index]]
        assert curve["auc"] == pytest.approx(sum(pairs) / len(pairs))
        assert curve["points"][0] == {"threshold": None, "fpr": 0, "tpr": 0}


def test_curves_use_the_held_out_rows(daemon, trained, model):
    metrics = trained["result"]["metrics"]["validation"]
    for route, figure in (("roc", "auc"), ("pr", "average_precision")):
        answer = daemon.get(f"{model}/{route}", max_points=5).json()
        assert all(len(curve["points"]) <= 5 for curve in answer["curves"])
        figures = [curve[figure] for curve in answer["curves"]]
        assert sum(figures) / len(CLASSES) == pytest.approx(metrics[figure])
    answer = daemon.get(f"{model}/calibration").json()
    assert answer["rows_used"]["rows"] == sum(map(sum, metrics["confusion"]))
    assert all(0 <= curve["ece"] < 0.3 for curve in answer["curves"])
    daemon.get(f"{model}/roc", dataset="absent").error(404, "not_found")


def test_subproblems_have_curves(daemon, model, noisy):
    members = daemon.get(model).json()["summary"].get("subproblems", [])
    for query in ({}, {"dataset": noisy}):
        curves = daemon.get(f"{model}/roc", of="subproblems", **query).json()["curves"]
        assert [each["positive"] for each in curves] == [each["positive"] for each in members]


@pytest.mark.parametrize("search", ["shared", "separate"])
def test_subproblems_count_the_programs_scored_in_them(daemon, noisy, search):
    job = daemon.train(dataset=noisy, target="class", params=QUICK["ecoc"] | {"search": search})
    members = daemon.get(f"/models/{job['result']['model']}").json()["summary"]["subproblems"]
    counts = [member["evaluations"] for member in members]
    total = job["stats"]["evaluations"]
    assert counts == [total] * 3 if search == "shared" else sum(counts) == total
    assert 100 <= total <= 3 * 100 * 11


def test_accept_chooses_the_format(daemon, noisy):
    job = daemon.train(dataset=noisy, target="class", params=QUICK["ova"])
    path = f"/models/{job['result']['model']}/predict"
    for_csv = ["text/csv", "TEXT/CSV; charset=utf-8", "text/*", "*/*, text/csv"]
    for_csv += ["text/csv, application/json", "application/json; Q=0.5, text/csv;q=0.6"]
    for_json = ["", "*/*", "text/csv;q=0", "text/csv;q=0.5, */*", "application/json, text/csv"]
    for_json += ["text/*, text/csv;q=0", "text/csvx", "image/png", ";,;q=,", "text/csv;q=nan"]
    for_json += ["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"]
    for accept in for_csv + for_json:
        reply = daemon.post(path, {"rows": NEW[:1]}, headers={"Accept": accept})
        expected = "text/csv" if accept in for_csv else "application/json"
        assert (reply.status, reply.headers.get_content_type()) == (200, expected), accept


@pytest.mark.parametrize("name", [".", ".."])
def test_a_point_cannot_have_a_name_that_urls_fold_away(daemon, noisy, model, name):
    point = {"name": name, "positive": "low", "max_fpr": 0.1}
    reply = daemon.post(f"{model}/operating-points", point)
    assert reply.error(422, "invalid_parameter")["field"] == "name"
    reply = daemon.post("/jobs", {"dataset": noisy, "target": "class", "operating_points": [point]})
    assert reply.error(422, "invalid_parameter")["field"] == "operating_points[0].name"


def test_an_operating_point_decides(daemon, model):
    name = 'rare/"alarms" 100% é'
    body = {"name": name, "positive": "middle", "max_fpr": 0.05}
    body["dataset"] = daemon.upload(to_csv(NEW))
    reply = daemon.post(f"{model}/operating-points", body)
    point = reply.json(201)
    path = f"{model}/operating-points/{urllib.parse.quote(name, safe='')}"
    assert reply.headers["Location"] == path and daemon.get(path).json() == point
    assert daemon.get(f"{model}/operating-points").json()["items"] == [point]
    daemon.post(f"{model}/operating-points", body).error(409, "conflict")

    answer = daemon.post(f"{model}/predict", {"rows": NEW, "operating_point": name}).json()
    alarms = [label == "middle" for label in answer["predictions"]]
    assert alarms == [chances[2] >= point["threshold"] for chances in answer["probabilities"]]
    truths = [row["class"] == "middle" for row, alarm in zip(NEW, alarms, strict=True) if alarm]
    assert (truths.count(True), truths.count(False)) == (point["tp"], point["fp"])
    assert point["fpr"] <= 0.05 and point["tp"] > 0

    assert daemon.delete(path).status == 204
    daemon.delete(path).error(404, "not_found")


def test_a_request_may_list_operating_points(daemon, params):
    costs = [[0, 1, 1], [20, 0, 20], [1, 1, 0]]
    points = [
        {"name": "sure", "positive": "low", "min_tpr": 0.95},
        {"name": "dear", "costs": costs},
    ]
    model = fit(daemon, NEW, params, operating_points=points)
    assert daemon.get(f"{model}/operating-points/sure").json()["tpr"] >= 0.95
    answer = predict(daemon, model, NEW, operating_point="dear")
    for label, chances in zip(answer["predictions"], answer["probabilities"], strict=True):
        risks = [sum(p * row[j] for p, row in zip(chances, costs, strict=True)) for j in range(3)]
        assert risks[CLASSES.index(label)] == pytest.approx(min(risks))


@pytest.mark.parametrize("params", ["ecoc", "boosted"], indirect=True)
def test_a_smaller_model_is_a_new_model(daemon, params):
    def size(record):
        return len(record["summary"].get("terms") or record["summary"]["subproblems"])

    rows = [{**row, "class": f"{row['class']} {row['z'] > 0}"} for row in NEW]
    model = fit(daemon, rows, params)
    first = daemon.get(model).json()
    assert daemon.post(f"{model}/smaller", {"max_terms": size(first)}).json(200) == first
    daemon.post(f"{model}/smaller", {"max_terms": -1}).error(422, "invalid_parameter")
    reply = daemon.post(f"{model}/smaller", {"max_terms": size(first) - 1})
    smaller = reply.json(201)
    assert smaller["parent"] == first["id"] != smaller["id"] and size(smaller) < size(first)
    assert len(predict(daemon, reply.headers["Location"], NEW)["predictions"]) == len(NEW)
    assert daemon.get(model).json() == first


def test_weights_settle_a_contradiction(daemon, params):
    rows = [
        {"x": x / 100, "w": 9 if (label == "yes") == (x > 0) else 1, "class": label}
        for x in range(-100, 101)
        for label in ("yes", "no")
    ]
    model = fit(daemon, rows, params, weight="w")
    assert predict(daemon, model, [{"x": 0.6}, {"x": -0.6}])["predictions"] == ["yes", "no"]


def test_groups_are_held_out_whole(daemon, params):
    rows = [{**row, "who": f"g{index % 10}"} for index, row in enumerate(bands(370))]
    record = daemon.get(fit(daemon, rows, params, group="who", test=0.25)).json()
    assert sum(map(sum, record["metrics"]["test"]["confusion"])) in (2 * 37, 3 * 37)
    assert "who" not in [column["name"] for column in record["columns"]]


def test_categories_and_missing_cells_are_learned_from(daemon, params):
    draw = random.Random(3)
    rows = []
    for _ in range(400):
        colour, size = draw.choice(["red", "green", "blue"]), draw.choice(["", draw.random()])
        label = "unsized" if size == "" else "red" if colour == "red" else "other"
        rows.append({"colour": colour, "size": size, "class": label})
    model = fit(daemon, rows, params)
    new = [{"colour": "red", "size": 0.5}, {"colour": "blue", "size": 0.5}, {"colour": "red"}]
    new.append({"colour": "mauve", "size": None})
    answer = daemon.post(f"{model}/predict", {"rows": new}).json()
    assert answer["predictions"][:3] == ["red", "other", "unsized"]
    assert [warning["column"] for warning in answer["warnings"]] == ["colour"]


def test_awkward_names_and_labels_stay_as_written(daemon, params):
    labels = {"high": '007,"é"', "low": "1.0", "middle": "'); DROP TABLE\njobs"}
    rows = [
        {
            "a, b": row["x"],
            '"%s" 中': row["y"],
            "rows": row["z"],
            "the 'class'": labels[row["class"]],
        }
        for row in bands(300)
    ]
    model = fit(daemon, rows, params, target="the 'class'", name="it's\r\n")
    answer = predict(daemon, model, rows)
    assert set(answer["classes"]) == set(labels.values())
    assert accuracy(answer["predictions"], rows, "the 'class'") > 0.8
    table = from_csv(daemon.post(f"{model}/predict", {"rows": rows}, headers=CSV).body)
    assert [row["prediction"] for row in table] == answer["predictions"]
    assert list(table[0]) == ["prediction", *(f"p_{label}" for label in answer["classes"])]
    assert daemon.get("/models", name="it's\r\n", limit=1).json()["items"][0]["id"] in model


@pytest.mark.parametrize("params", ["boosted"], indirect=True)
def test_regression(daemon, params):
    rows = [{"x": row["x"], "y": row["y"], "sum": 3 * row["x"] + row["y"]} for row in NEW]
    model = fit(daemon, rows, params, target="sum", task="regression")
    answer = predict(daemon, model, [{"x": 0.5, "y": -0.25}], explain="true")
    assert (
        answer["predictions"] == [pytest.approx(1.25, abs=0.3)] and len(answer["explanations"]) == 1
    )
    daemon.get(f"{model}/roc").error(422, "invalid_parameter")


def test_many_small_classes_still_give_their_share(daemon):
    rows = [{"x": i % 20 + i / 200, "class": f"c{i % 20}"} for i in range(60)]
    job = daemon.train(rows=rows, target="class", test=0.15, params=QUICK["ova"])
    test = job["result"]["metrics"]["test"]
    assert test["rows"] == 9 and max(sum(line) for line in test["confusion"]) == 1
