"""What an AutoClass model says, how it is stored, and what any learner without a target does."""

import functools
import math
import operator
import random
from statistics import fmean

import class_models as given
import pytest
from class_models import CLASSES, ROWS, document, draw_class
from pytest import approx
from tables import from_csv, to_csv, without

QUICK = {"learner": "autoclass", "params": {"tries": 6}, "ignore": ["serial"], "seed": 1}
BETWEEN = {
    "size": 65,
    "pay": 800,
    "colour": "red",
    "doors": 2,
    "a": 0.1,
    "b": 0,
    "c": 1,
    "serial": 1,
}


def imported(daemon, saved):
    return f"/models/{daemon.post('/models', saved).json(201)['id']}"


def predict(daemon, model, rows):
    return daemon.post(f"{model}/predict", {"rows": rows}).json()


def with_gaps(rows, chance, seed=1):
    draw = random.Random(seed)
    return [{k: None if draw.random() < chance else v for k, v in row.items()} for row in rows]


@pytest.fixture(scope="module")
def known(daemon):
    return imported(daemon, document())


@pytest.fixture(scope="module")
def table(daemon):
    return daemon.upload(to_csv(ROWS))


@pytest.fixture(scope="module")
def job(daemon, table):
    return daemon.train(dataset=table, **QUICK)


@pytest.fixture(scope="module")
def found(job):
    return f"/models/{job['result']['model']}"


def test_predictions_match_the_formulas_whichever_cells_are_missing(daemon, known):
    rows = with_gaps([BETWEEN] * 30 + ROWS[::10], 0.4)
    rows += [BETWEEN, dict.fromkeys(BETWEEN), BETWEEN | {"colour": "pink", "doors": 3}]
    reply = predict(daemon, known, rows)
    for index, row in enumerate(rows):
        memberships, log_likelihood, filled = given.expected(row)
        assert reply["probabilities"][index] == approx(memberships, rel=1e-8)
        assert reply["predictions"][index] == "12"[memberships[1] > memberships[0]]
        assert reply["log_likelihoods"][index] == approx(log_likelihood, rel=1e-9)
        assert reply["filled"][index] == approx(filled)
    assert sum(0.1 < first < 0.9 for first, _ in reply["probabilities"]) > 5
    assert "unseen_categories" in [warning["code"] for warning in reply["warnings"]]


def test_impossible_values_are_outliers_with_finite_answers(daemon, known):
    changes = [{"pay": 100}, {"pay": -5}, {"size": 1e308}, {"a": -1e308, "b": 1e308, "c": None}]
    reply = predict(daemon, known, [BETWEEN | change for change in changes])
    assert all(0.99 < score <= 1 for score in reply["outlier_scores"])
    assert all(-math.inf < value < -60 for value in reply["log_likelihoods"])
    assert [sum(row) for row in reply["probabilities"]] == approx([1] * 4)
    assert reply["predictions"][:2] == ["1", "1"], "the class with the lower pay"
    assert math.isfinite(reply["filled"][3]["c"])


def test_the_summary_has_each_class_in_the_users_units(daemon, known):
    summary = daemon.get(known).json()["summary"]
    influence = 0
    for described, rows in zip(summary["classes"], CLASSES, strict=True):
        assert (described["weight"], described["share"]) == approx((len(rows), given.share(rows)))
        traits = {trait["column"]: trait for trait in described["columns"]}
        size, overall = (given.normal(part, "size")[0] for part in (rows, ROWS))
        assert (traits["size"]["mean"], traits["size"]["sd"]) == approx((size.mean, size.stdev))
        assert traits["size"]["shift"] == approx(overall.zscore(size.mean))
        steps = [size.mean + size.stdev * step / 10 for step in range(-80, 81)]
        integral = sum(size.pdf(x) * math.log(size.pdf(x) / overall.pdf(x)) for x in steps)
        assert traits["size"]["influence"] == approx(integral * size.stdev / 10)
        influence += given.share(rows) * traits["size"]["influence"]
        pay, chance = given.normal(rows, "pay")
        assert traits["pay"]["median"] == approx(100 + math.exp(pay.mean))
        assert traits["pay"]["high"] == approx(100 + math.exp(pay.mean + pay.stdev))
        assert traits["pay"]["missing"] == approx(1 - chance)
        assert {one["level"]: one["probability"] for one in traits["colour"]["levels"]} == approx(
            {level: given.level_share(rows, "colour", level) for level in given.COLOURS}
        )
        _, covariance = given.block_moments(rows)
        assert traits["c"]["sd"] == approx(math.sqrt(covariance["c", "c"]))
        assert described["correlations"][0][0][1] == approx(
            covariance["a", "b"] / math.sqrt(covariance["a", "a"] * covariance["b", "b"])
        )
    assert summary["influences"]["size"] == approx(influence)
    assert summary["influences"]["serial"] == 0
    assert summary["column_terms"]["pay"] == approx(
        {"model": "single_normal_cm", "zero_point": 100, "rel_error": math.expm1(0.001)}
    )
    assert summary["column_terms"]["b"] == approx(
        {"model": "multi_normal_cn", "error": 0.01, "block": 1}
    )
    assert [one["log_score"] for one in summary["classifications"]] == [-6000, -6400]


def test_classes_are_described_in_words(daemon, known):
    summary = daemon.get(known).json()["summary"]
    size, overall = (given.normal(rows, "size")[0].mean for rows in (CLASSES[1], ROWS))
    first, second = (one["description"] for one in summary["classes"])
    assert second.startswith(f"size is high (about {size:.1f}, against {overall:.1f} overall); ")
    assert "colour is mostly =blue (" in second and "size is low" in first
    assert "like the table" in summary["classifications"][1]["classes"][0]["description"]


def test_an_import_may_name_its_classes(daemon):
    model = imported(daemon, document() | {"classes": ["small", "large"]})
    assert daemon.get(model).json()["summary"]["classes"][1]["name"] == "large"
    assert predict(daemon, model, CLASSES[1][:1])["predictions"] == ["large"]


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (["version"], 2, "version 1"),
        (["reals", 0, "column"], "colour", "column of numbers"),
        (["reals", 0, "column"], "pay", "column of its own"),
        (["reals", 0, "scale"], 0, "scale above 0"),
        (["reals", 0, "error"], 0.1, "under 0.1"),
        (["reals", 1, "known_share"], 0, "known_share"),
        (["discretes", 0, "values"], [0, 1, 3], "column's levels"),
        (["discretes", 1, "values"], [4, 2], "rising"),
        (["blocks"], [3, 3], "no more reals"),
        (["blocks"], [2], "sums for each"),
        (["ignored"], {"size": "no"}, "column of its own"),
        (["classifications"], [], "1 to 100"),
        (["classifications", 0], document()["fitted"]["classifications"][1], "are listed"),
        (["classifications", 1, "sums", 0, 0], 2, "weigh from"),
        (["classifications", 0, "sums", 1, 3], 1e300, "sums of class 2"),
        (["score_curve", 1, "classes"], 1, "rising numbers"),
        (["ranks"], [], "ranks"),
        (["ranks", 1], [-1, 0.5], "both rising"),
    ],
)
def test_a_damaged_import_is_refused(daemon, path, value, complaint):
    saved = document()
    functools.reduce(operator.getitem, path[:-1], saved["fitted"])[path[-1]] = value
    error = daemon.post("/models", saved).error(422, "invalid_parameter")
    assert complaint in error["message"] and error["field"] == "fitted"


def test_the_defaults_find_two_classes_whose_slopes_are_opposite(daemon, found):
    assert predict(daemon, found, ROWS)["predictions"] == ["1"] * 120 + ["2"] * 80


def test_a_trained_model_survives_export_and_import(daemon, found):
    copy = imported(daemon, daemon.get(f"{found}/export").body)
    rows = with_gaps(ROWS[::7], 0.3)
    assert predict(daemon, copy, rows) == predict(daemon, found, rows)
    assert daemon.get(copy).json()["summary"] == daemon.get(found).json()["summary"]
    for name in ("text", "latex", "c", "python", "sql", "onnx"):
        error = daemon.get(f"{found}/export", format=name).error(422, "invalid_parameter")
        assert error["message"].endswith("its formats are json")


def test_outlier_scores_are_ranks_among_the_training_rows(daemon, found):
    scores = sorted(predict(daemon, found, ROWS)["outlier_scores"])
    assert scores == approx([(rank + 0.5) / len(ROWS) for rank in range(len(ROWS))], abs=0.016)
    fresh = draw_class(0, 180, 3) + draw_class(1, 120, 4)
    gappy = [row | dict.fromkeys(["size", "a", "doors"]) for row in fresh]
    for rows in (fresh, gappy):
        assert fmean(predict(daemon, found, rows)["outlier_scores"]) == approx(0.5, abs=0.12)
    strays = predict(daemon, found, [ROWS[0] | {"size": size} for size in (140, 200, 300)])
    assert scores[-1] < strays["outlier_scores"][0]
    assert strays["outlier_scores"] == sorted(set(strays["outlier_scores"]))


def test_a_job_needs_no_target_and_can_be_posted_again(daemon, job, found):
    model = daemon.get(found).json()
    assert model["task"] == "clustering" and "target" not in model
    assert model["classes"] == [one["name"] for one in model["summary"]["classes"]]
    assert model["metrics"]["validation"] == approx(
        {
            "source": "training",
            "rows": len(ROWS),
            "optimistic": True,
            "log_likelihood": fmean(predict(daemon, found, ROWS)["log_likelihoods"]),
        }
    )
    again = daemon.train(**job["request"])["result"]["model"]
    assert daemon.get(f"/models/{again}").json()["summary"] == model["summary"]


@pytest.mark.parametrize(
    "field",
    [
        {"target": "colour"},
        {"task": "regression"},
        {"cross_validation": 3},
        {"class_weight": "balanced"},
        {"operating_points": [{"name": "p", "positive": "1", "max_fpr": 0.1}]},
    ],
)
def test_what_needs_a_target_is_refused_at_submission(daemon, table, field):
    error = daemon.post("/jobs", QUICK | field | {"dataset": table}).error(422, "invalid_parameter")
    assert error["field"].startswith(*field)


def test_curves_and_decisions_are_refused(daemon, found, table):
    point = {"name": "p", "positive": "1", "max_fpr": 0.1}
    replies = [
        daemon.get(f"{found}/{part}", **query)
        for part in ("roc", "pr", "calibration")
        for query in ({}, {"dataset": table}, {"of": "subproblems"})
        if part == "roc" or "of" not in query
    ]
    for body in (point, point | {"dataset": table}):
        replies.append(daemon.post(f"{found}/operating-points", body))
    for reply in replies:
        assert "target" in reply.error(422, "invalid_parameter")["message"]
    assert daemon.get(f"{found}/operating-points").json()["items"] == []
    daemon.post(f"{found}/smaller", {"max_terms": 1}).json(422)
    daemon.post(f"{found}/predict", {"rows": ROWS[:1], "explain": True}).json(422)


def test_held_out_rows_are_only_scored_and_weights_count_as_rows(daemon):
    rows = [row | {"w": 1 + index % 3} for index, row in enumerate(ROWS)]
    test = [row | {"w": 1 + index} for index, row in enumerate(draw_class(1, 20, 5))]
    request = QUICK | {"rows": rows, "weight": "w", "test": daemon.upload(to_csv(test))}
    model = f"/models/{daemon.train(**request)['result']['model']}"
    described = daemon.get(model).json()
    weights = [one["weight"] for one in described["summary"]["classes"]]
    assert sum(weights) == approx(sum(row["w"] for row in rows), rel=1e-4)
    reply = predict(daemon, model, without(test, "w"))
    mean = fmean(reply["log_likelihoods"], [row["w"] for row in test])
    assert described["metrics"]["test"]["log_likelihood"] == approx(mean)

    result = daemon.train(**QUICK, rows=ROWS, validation=0.25, test=0.2)["result"]
    assert [result["metrics"][part]["rows"] for part in ("validation", "test")] == [40, 40]
    assert not result["metrics"]["validation"]["optimistic"]
    classes = daemon.get(f"/models/{result['model']}").json()["summary"]["classes"]
    assert sum(one["weight"] for one in classes) == approx(120, rel=1e-4)


def test_csv_jobs_and_aliases_give_the_same_answers(daemon, known):
    rows = [row | {"tag": f"r{index}"} for index, row in enumerate(with_gaps(ROWS[::9], 0.3))]
    reply = predict(daemon, known, rows)
    daemon.request("PUT", "/aliases/segments", {"model": known.split("/")[2]}).json(201)
    text = daemon.post("/models/segments/predict", to_csv(rows), format="csv", keep="tag").body
    lines = from_csv(text)
    heads = ["tag", "prediction", "p_1", "p_2", "log_likelihood", "outlier_score"]
    assert list(lines[0]) == heads + [f"filled_{name}" for name in ROWS[0]]
    for index, (line, row) in enumerate(zip(lines, rows, strict=True)):
        whole = row | reply["filled"][index]
        assert (line["tag"], line["prediction"]) == (row["tag"], reply["predictions"][index])
        assert float(line["outlier_score"]) == reply["outlier_scores"][index]
        assert float(line["filled_pay"]) == whole["pay"]
        assert line["filled_colour"] == whole["colour"]
        assert line["filled_serial"] == ("7" if row["serial"] else "")

    job = daemon.train(kind="predict", model="segments", rows=rows, keep=["tag"])
    assert daemon.get(f"/jobs/{job['id']}/predictions", format="csv").body == text
    assert daemon.get(f"/jobs/{job['id']}/predictions").json()["filled"] == reply["filled"]
    assert job["result"]["metrics"]["log_likelihood"] == approx(fmean(reply["log_likelihoods"]))
    assert daemon.delete("/aliases/segments").status == 204
