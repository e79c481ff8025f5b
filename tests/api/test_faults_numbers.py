"""Numbers that single precision cannot hold, and infinities."""

import math
import random

import pytest
from faults import changed, fit, predict, warned
from tables import QUICK, accuracy, to_csv

# What becomes of a signal that runs from 0 to 1.
SCALES = {
    "1e9 + small": lambda u: 1e9 + u / 100,
    "1 + tiny": lambda u: 1 + u * 1e-12,
    "seconds": lambda u: 1_700_000_000 + round(u * 60),
    "nanoseconds": lambda u: 1_700_000_000 * 10**9 + round(u * 1e8),
    "1e39": lambda u: u * 1e39,
    "1e-46": lambda u: u * 1e-46,
    "1e200": lambda u: (u - 0.5) * 1e200,
    "1e300": lambda u: u * 1e300,
    "1e-300": lambda u: u * 1e-300,
    "largest": lambda u: (2 * u - 1) * 1.7e308,
}


def corners(count, seed):
    """The class needs both columns, and no row is near a boundary."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        u, v = (draw.choice([0, 0.7]) + draw.uniform(0, 0.3) for _ in range(2))
        rows.append({"u": u, "v": v, "class": "left" if u < 0.5 else "up" if v > 0.5 else "down"})
    return rows


@pytest.mark.parametrize("scale", SCALES)
def test_a_signal_is_learned_at_any_scale(daemon, params, scale):
    changes = {"u": SCALES[scale], "v": SCALES["1e-300" if scale == "1e300" else scale]}
    job = fit(daemon, changed(corners(200, 1), **changes), params)
    new = changed(corners(100, 2), **changes)
    assert accuracy(predict(daemon, job, new)["predictions"], new) >= 0.98


def surface(count, seed):
    draw = random.Random(seed)
    rows = [{"u": draw.random(), "v": draw.random()} for _ in range(count)]
    return [row | {"y": (row["u"] + 2 * row["u"] * row["v"]) / 3} for row in rows]


@pytest.mark.parametrize(
    ("u", "v", "y"),
    [
        ("1e200", "1e-300", "1e9 + small"),
        ("1e9 + small", "nanoseconds", "1e200"),
        ("1e-300", "largest", "1e-300"),
        ("1e-46", "1e39", "1e300"),
    ],
)
def test_a_regression_is_learned_and_measured_at_any_scale(daemon, u, v, y):
    changes = {"u": SCALES[u], "v": SCALES[v], "y": SCALES[y]}
    job = fit(daemon, changed(surface(300, 1), **changes), QUICK["boosted"], "y", task="regression")
    new = changed(surface(100, 2), **changes)
    answer = predict(daemon, job, new)
    misses = [guess - row["y"] for guess, row in zip(answer["predictions"], new, strict=True)]
    rmse = math.hypot(*misses) / 10
    assert rmse < 0.02 * (SCALES[y](1) - SCALES[y](0))
    assert answer["metrics"]["rmse"] == pytest.approx(rmse, rel=1e-9, abs=0)
    assert 0.99 < answer["metrics"]["r2"] <= 1


def test_a_target_that_no_model_can_reach_is_refused(daemon):
    dataset = daemon.upload(b"x,y\n1,5\n2,3e305\n3,4\n")
    reply = daemon.post("/jobs", {"dataset": dataset, "target": "y", "task": "regression"})
    error = reply.error(422, "invalid_parameter")
    assert (error["column"], error["row"]) == ("y", 2) and "1e300" in error["message"]


def test_a_weight_that_no_double_can_hold_fails_the_job(daemon):
    rows = [{"x": at * 1e-19, "y": at * 1e298} for at in range(100)]
    request = {"target": "y", "task": "regression", "params": {"max_terms": 1}}
    job = daemon.wait(daemon.submit(dataset=daemon.upload(to_csv(rows)), **request))
    assert job["state"] == "failed" and "rescale" in job["error"]["message"]


def test_inputs_too_close_for_a_double_are_reported_and_work_as_categories(daemon, params):
    rows = [{"account": 2**63 + at % 4, "class": "ab"[at % 2]} for at in range(80)]
    hint = warned(fit(daemon, rows, params), "digits_lost")["account"]["message"]
    assert "types=account:category" in hint
    dataset = daemon.upload(to_csv(rows), types="account:category")
    job = daemon.train(dataset=dataset, target="class", params=params)
    assert predict(daemon, job, rows[:4])["predictions"] == ["a", "b", "a", "b"]


INFINITIES = ["inf", "-inf", "Inf", "+Infinity", "-INF", "1e999"]


def test_infinities_are_missing_cells_that_a_model_can_tell_apart(daemon, params):
    odd = [{"u": INFINITIES[at % 6], "v": at / 60, "class": "odd"} for at in range(60)]
    rows = corners(200, 1) + odd
    dataset = daemon.post("/datasets", to_csv(rows))
    column = daemon.get(dataset.headers["Location"]).json()["columns"][0]
    assert (column["type"], column["missing"]) == ("number", 60) and column["max"] < 1
    job = fit(daemon, rows, params)
    warning = warned(job, "infinite_values")["u"]
    assert (warning["count"], warning["row"]) == (60, 201)
    answer = predict(daemon, job, odd[:6] + corners(10, 2))
    assert answer["metrics"]["accuracy"] == 1
    assert warned(answer, "infinite_values")["u"]["count"] == 6
    blank = predict(daemon, job, changed(odd[:6], u=lambda _: ""))
    assert blank["probabilities"] == answer["probabilities"][:6]


def test_an_infinite_target_is_left_out_and_an_infinite_weight_refused(daemon):
    rows = [row | {"w": 1} for row in surface(100, 1)]
    request = {"target": "y", "task": "regression", "weight": "w"}
    job = fit(daemon, [rows[0] | {"y": "inf"}, *rows], QUICK["boosted"], **request)
    assert warned(job, "missing_target") and job["result"]["metrics"]["validation"]["r2"] > 0.99
    dataset = daemon.upload(to_csv([*rows, rows[0] | {"w": "inf"}]))
    error = daemon.post("/jobs", request | {"dataset": dataset}).error(422, "invalid_parameter")
    assert (error["column"], error["row"]) == ("w", 101)
