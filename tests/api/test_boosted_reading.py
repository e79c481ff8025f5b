"""A boosted model is what its summary says, and keeps to what the request asked."""

import math
import re

import pytest
from boosted import Model, draw
from tables import to_csv

JOBS = ["cook", 'the "pilot"', "vet, senior", "clerk", "judge"]


def people(x, source):
    job = source.choice(JOBS)
    pay = None if source.random() < 0.15 else round(30000 * math.exp(x[1]))
    amount = 2 * (job in JOBS[:2]) + 3 * (pay is None) + abs(x[0]) + (0 if pay is None else x[1])
    cells = {"stamp": 1700000000 + round(1000 * x[0]), "net pay": pay, "job": job}
    noise = {"x0": source.random(), "x1": source.random()}
    return cells | noise | {"y": round(amount + source.gauss(0, 0.2), 3)}


def labelled(rows, *edges):
    return [row | {"y": f"c{sum(row['y'] > edge for edge in edges)}"} for row in rows]


NEW = draw(300, people, seed=2) + [
    {"x0": None, "x1": 0, "x2": 0, "stamp": None, "net pay": 0, "job": job, "y": 1}
    for job in (None, "never seen")
]


@pytest.fixture(scope="module", params=[(), (2,), (1, 3)], ids=["regression", "two", "three"])
def fitted(request, daemon):
    rows = draw(1200, people)
    if request.param:
        return Model(daemon, labelled(rows, *request.param), {"max_terms": 16}, test=0.4)
    return Model(daemon, rows, {"max_terms": 16}, task="regression", test=0.4)


def test_the_summary_alone_gives_the_served_answers(fitted):
    answer = fitted.predict(NEW)
    for index, scores in enumerate(fitted.scores_by_hand(NEW)):
        if len(scores) == 1:
            assert answer["predictions"][index] == pytest.approx(scores[0], abs=1e-7)
        else:
            powers = [math.exp(score - max(scores)) for score in scores]
            expected = [power / sum(powers) for power in powers]
            assert answer["probabilities"][index] == pytest.approx(expected, abs=1e-7)


def test_explanations_add_up(fitted):
    rows = NEW[-30:]
    answer = fitted.predict(rows, explain="true")
    for why, scores in zip(answer["explanations"], fitted.scores_by_hand(rows), strict=True):
        total = why["intercept"] + sum(term["contribution"] for term in why["terms"])
        if len(scores) > 1:
            by_class = dict(zip(answer["classes"], scores, strict=True))
            scores = [by_class[why["class"]] - by_class[why["against"]]]
            assert scores[0] >= 0
        assert total == pytest.approx(scores[0], abs=1e-6)


def test_the_true_columns_are_named_and_matter_most(fitted):
    shares = fitted.summary["importances"]
    assert sum(shares.values()) == pytest.approx(1, abs=0.01)
    assert min(shares[name] for name in ("stamp", "net pay", "job")) > max(
        shares[name] for name in ("x0", "x1", "x2")
    )
    assert "missing(`net pay`)" in fitted.text and re.search(r'(is|lookup)\(job, "', fitted.text)


def test_held_out_figures_are_near_the_test_figures(fitted):
    held_out, test = (fitted.record["metrics"][name] for name in ("validation", "test"))
    figure = "accuracy" if "accuracy" in test else "r2"
    assert test[figure] > 0.85 and held_out[figure] == pytest.approx(test[figure], abs=0.06)


def test_each_size_on_the_curve_is_a_model_with_those_figures(daemon, fitted):
    *smaller, whole = fitted.summary["size_curve"]
    assert smaller and whole["terms"] == len(fitted.summary["terms"])
    for point in smaller:
        record = daemon.post(f"{fitted.path}/smaller", {"max_terms": point["terms"]}).json(201)
        summary = record["summary"]
        own = record["metrics"]["validation"] | summary | {"terms": len(summary["terms"])}
        assert {name: own[name] for name in point} == pytest.approx(point)
        figure = "accuracy" if "accuracy" in own else "r2"
        assert record["metrics"]["test"][figure] == pytest.approx(own[figure], abs=0.2)


def bowl(x, source):
    return x[0] ** 2 + abs(x[1]) + 0.2 * source.gauss(0, 1) > 1.5


@pytest.mark.parametrize("functions", [["add"], ["add", "min"], ["max"], ["abs"], ["mul", "sin"]])
def test_only_the_listed_functions_are_used(daemon, functions):
    params = {"functions": functions, "max_terms": 6}
    model = Model(daemon, draw(400, bowl), params, validation=0.2)
    assert set(re.findall(r"(\w+)\(", model.text)) <= set(functions) and "/" not in model.text
    assert "mul" in functions or "^" not in model.text
    assert functions == ["add"] or model.accuracy(draw(400, bowl, seed=2)) > 0.8


SEED = "sin(9 * x0 * x1 + 7 * x2)"


def test_a_seed_formula_is_used(daemon):
    rows = draw(500, lambda x, _: math.sin(9 * x[0] * x[1] + 7 * x[2]) > 0)
    model = Model(daemon, rows, {"seed_formulas": [SEED], "max_terms": 3}, test=0.3)
    assert "sin(" in model.text and model.record["metrics"]["test"]["accuracy"] > 0.93


def test_a_seed_that_cannot_fit_in_a_term_is_refused(daemon):
    params = {"seed_formulas": ["x0", SEED], "max_nodes": 9}
    request = {"dataset": daemon.upload(to_csv(draw(50, bowl))), "target": "y", "params": params}
    error = daemon.post("/jobs", request).error(422, "invalid_parameter")
    assert error["field"] == "params.seed_formulas[1]" and "max_nodes" in error["message"]
