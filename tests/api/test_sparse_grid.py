"""Fitting sparse grids: known answers, every variant, limits, interruptions and devices."""

import base64
import math
import os
import random
import struct
from pathlib import Path

import dense_grid
import pytest
from events import data, history
from grid_tables import checkerboard, friedman, table_of, uniform
from interrupted import OFTEN
from tables import bands, from_csv, to_csv

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = Path(os.environ.get("EVOLVD_DATA", ROOT.parent / "shared")) / "methods" / "reference"

# Nothing but the linear system, solved to the end.
PLAIN = {"scaling": "none", "centre": False, "refinements": 0, "tolerance": 1e-10}
PLAIN |= {"precision": "double", "iterations": 2000}
PLACES = uniform(150, 2, seed=1)
HEIGHTS = [math.sin(5 * x) * y + x for x, y in PLACES]
SURFACE = table_of(PLACES, HEIGHTS)
BALANCED = {"class_weight": "balanced"}
BOARD = checkerboard(2000, 2, seed=3)
BANDS = to_csv([row | {"y": row["class"], "class": row["y"]} for row in bands(900, noise=0.2)])


def request_for(daemon, table, params=None, **request):
    dataset = daemon.upload(table)
    return {"learner": "sparse_grid", "dataset": dataset, "target": "y", "params": params} | request


def fit(daemon, *table_and_params, **request):
    return daemon.train(**request_for(daemon, *table_and_params, **request))


def regress(daemon, table, params, **request):
    return fit(daemon, table, PLAIN | params, task="regression", validation=0, **request)


def path_of(job):
    return f"/models/{job['result']['model']}"


def summary_of(daemon, job):
    return daemon.get(path_of(job)).json()["summary"]


def fitted(daemon, job):
    return daemon.get(f"{path_of(job)}/export").json()["fitted"]


def held_out(job, metric="accuracy"):
    return job["result"]["metrics"]["validation"][metric]


def values_at(daemon, job, places):
    table = table_of(places, [0] * len(places))
    return daemon.post(f"{path_of(job)}/predict", table).json()["predictions"]


def coefficients(daemon, job):
    """The first function's, by point."""
    model = fitted(daemon, job)
    levels, indices = (base64.b64decode(model["grids"][0][part]) for part in ("levels", "indices"))
    cells = list(zip(levels, struct.unpack(f"<{len(levels)}I", indices), strict=True))
    width = len(model["axes"])
    values = struct.iter_unpack("<d", base64.b64decode(model["functions"][0]["coefficients"]))
    return {tuple(cells[at * width : (at + 1) * width]): u for at, (u,) in enumerate(values)}


@pytest.mark.parametrize(
    ("dimensions", "sizes"),
    [
        (2, [1, 5, 17, 49, 129, 321]),
        (5, [1, 11, 71, 351, 1471, 5503]),
        (10, [1, 21, 241, 2001, 13441, 77505]),
    ],
)
def test_regular_grids_have_the_known_sizes(daemon, dimensions, sizes):
    table = table_of(uniform(8, dimensions, seed=1), range(8))
    for level, size in enumerate(sizes, 1):
        job = regress(daemon, table, {"level": level, "iterations": 1})
        assert summary_of(daemon, job)["points"] == size


def test_interpolating_a_parabola_gives_the_known_surpluses(daemon):
    points = dense_grid.regular_grid(2, 3)
    places = [[index / 2**level for level, index in point] for point in points]
    table = table_of(places, [math.prod(4 * x * (1 - x) for x in place) for place in places])
    job = regress(daemon, table, {"level": 3, "lambda": 0, "basis": "linear"})
    expected = {point: 4.0 ** (2 - point[0][0] - point[1][0]) for point in points}
    assert coefficients(daemon, job) == pytest.approx(expected)
    assert values_at(daemon, job, [[0.3, 0.6]]) == pytest.approx([0.77])


@pytest.fixture
def ripley():
    if not (REFERENCE / "ripley-train.csv").exists():
        pytest.skip(f"Ripley's tables are not in {REFERENCE}")
    files = (REFERENCE / f"ripley-{part}.csv" for part in ("train", "test"))
    return [file.read_bytes().replace(b"class", b"y") for file in files]


@pytest.mark.parametrize(("basis", "error"), [("linear", 0.341391), ("modified", 0.338399)])
def test_ripleys_rows_give_the_known_error(daemon, ripley, basis, error):
    job = regress(daemon, ripley[0], {"level": 3, "lambda": 1e-3, "basis": basis})
    assert held_out(job, "rmse") ** 2 == pytest.approx(error, abs=1e-6)
    rows = from_csv(ripley[1])
    values = daemon.post(f"{path_of(job)}/predict", ripley[1]).json()["predictions"]
    assert sum(u * float(row["y"]) > 0 for u, row in zip(values, rows, strict=True)) == 907


def test_ripleys_rows_refine_as_known_and_the_best_grid_is_kept(daemon, ripley):
    params = PLAIN | {"level": 3, "lambda": 1e-3, "loss": "squared", "patience": 9}
    params |= {"refinements": 3, "refine_points": 3}
    job = fit(daemon, ripley[0], params, validation=daemon.upload(ripley[1]))
    summary = summary_of(daemon, job)
    curve = [(step["points"], round(1000 * step["validation"])) for step in summary["refinement"]]
    assert curve == [(17, 907), (28, 898), (41, 899), (52, 886)]
    assert summary["points"] < 52 and job["result"]["stop_reason"] == "refinements"


def test_a_regular_grid_learns_the_flat_checkerboard(daemon):
    params = {"level": 7, "lambda": 1e-6, "refinements": 0, "scaling": "none", "loss": "squared"}
    test = daemon.upload(checkerboard(2**14, 2, seed=2))
    job = fit(daemon, checkerboard(2**15, 2, seed=1), params, validation=0, test=test)
    assert summary_of(daemon, job)["points"] == 769
    assert job["result"]["metrics"]["test"]["accuracy"] == pytest.approx(0.994, abs=0.003)


def test_refinement_beats_a_regular_grid_of_as_many_points(daemon):
    table = checkerboard(4000, 3, seed=1)
    params = {"lambda": 1e-5, "max_points": 1023, "loss": "squared", "iterations": 60}
    regular = fit(daemon, table, params | {"level": 6, "refinements": 0})
    refined = fit(daemon, table, params | {"level": 5})
    assert held_out(refined) > held_out(regular)
    assert refined["result"]["stop_reason"] == "max_points"


@pytest.mark.parametrize("basis", ["linear", "modified"])
@pytest.mark.parametrize("penalty", ["identity", "gradient"])
def test_a_weighted_fit_is_that_of_a_direct_solve(daemon, basis, penalty):
    weights = [1 + at % 5 for at in range(len(PLACES))]
    rows = [row | {"w": w} for row, w in zip(from_csv(SURFACE), weights, strict=True)]
    points = dense_grid.regular_grid(2, 3)
    _, expected = dense_grid.fit(basis, points, PLACES, HEIGHTS, 0.01, penalty, weights)
    for kernel, precision in [("streaming", "single"), ("subspace", "double")]:
        params = {"level": 3, "lambda": 0.01, "basis": basis, "penalty": penalty}
        params |= {"kernel": kernel, "precision": precision}
        job = regress(daemon, to_csv(rows), params, weight="w")
        assert coefficients(daemon, job) == pytest.approx(expected, abs=2e-5)


def test_the_squared_hinge_reaches_its_optimum(daemon):
    sides = [1 if height > 0.6 else -1 for height in HEIGHTS]
    points = dense_grid.regular_grid(2, 3)
    _, expected = dense_grid.fit("modified", points, PLACES, sides, 1e-3, hinge=True)
    job = fit(daemon, table_of(PLACES, sides), PLAIN | {"level": 3, "lambda": 1e-3}, validation=0)
    found = coefficients(daemon, job)
    sign = math.copysign(1, found[points[0]] * expected[points[0]])
    assert {point: sign * u for point, u in found.items()} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("dimensions", "level"), [(2, 4), (3, 3)])
def test_the_combination_technique_sums_full_grids(daemon, dimensions, level):
    places = uniform(150, dimensions, seed=1)
    probes = uniform(10, dimensions, seed=2)
    expected = [0] * len(probes)
    for levels in {tuple(own for own, _ in p) for p in dense_grid.regular_grid(dimensions, level)}:
        below = level + dimensions - 1 - sum(levels)
        function, _ = dense_grid.fit(
            "modified", dense_grid.full_grid(levels), places, HEIGHTS, 1e-3
        )
        for at, probe in enumerate(probes):
            expected[at] += (-1) ** below * math.comb(dimensions - 1, below) * function(probe)
    params = {"level": level, "lambda": 1e-3, "combination": True}
    job = regress(daemon, table_of(places, HEIGHTS), params)
    assert values_at(daemon, job, probes) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("refinement", ["surplus", "volume"])
def test_the_point_of_most_merit_gets_its_children(daemon, refinement):
    places = uniform(300, 1, seed=1)
    table = table_of(places, [(x < 0.07) + 0.8 * abs(x - 0.7) for (x,) in places])
    params = {"level": 2, "lambda": 1e-5, "refinement": refinement, "refine_points": 1}
    grids = [
        coefficients(daemon, regress(daemon, table, params | {"refinements": n})) for n in (3, 4)
    ]
    merits = {
        (level, index): abs(u) * (2**-level if refinement == "volume" else 1)
        for ((level, index),), u in grids[0].items()
        if ((level + 1, 2 * index - 1),) not in grids[0]
    }
    level, index = max(merits, key=merits.get)
    assert set(grids[1]) - set(grids[0]) == {((level + 1, 2 * index + side),) for side in (-1, 1)}


def test_defaults_come_near_the_noise_and_report_their_curve(daemon):
    job = fit(daemon, friedman(1500, 1), task="regression", test=daemon.upload(friedman(1000, 2)))
    assert job["result"]["stop_reason"] == "converged"
    assert job["result"]["metrics"]["test"]["rmse"] < 1.2
    curve = summary_of(daemon, job)["refinement"]
    assert held_out(job, "rmse") == pytest.approx(min(s["validation"] for s in curve), rel=1e-4)
    events = data(history(daemon, job["id"]), "curve")
    assert [(e["step"], e["validation"]) for e in events] == [
        (step["points"], step["validation"]) for step in curve
    ]


def test_lambda_follows_the_noise(daemon):
    draw = random.Random(1)
    places = uniform(800, 2, seed=1)
    chosen = []
    for noise in (0.001, 3):
        table = table_of(places, [x * y + draw.gauss(0, noise) for x, y in places])
        job = fit(daemon, table, {"level": 5, "refinements": 0}, task="regression")
        chosen.append(summary_of(daemon, job)["lambda"])
    assert chosen[1] > 100 * chosen[0]


def test_a_target_ends_the_refinement(daemon):
    job = fit(daemon, BOARD, {"level": 2, "target_score": 0.9})
    *earlier, last = (step["validation"] for step in summary_of(daemon, job)["refinement"])
    assert job["result"]["stop_reason"] == "target_score" and max(earlier) < 0.9 <= last


def test_held_out_rows_join_only_the_last_fit(daemon):
    apart, joined = (
        fit(daemon, BANDS, {"refit": refit, "refinements": 1}) for refit in (False, True)
    )
    assert held_out(apart, "confusion") == held_out(joined, "confusion") and held_out(apart) > 0.75
    assert coefficients(daemon, apart) != coefficients(daemon, joined)


def test_named_validation_and_test_rows_fit_nothing(daemon):
    params = {"level": 3, "lambda": 1e-3, "refinements": 0}
    other = daemon.upload(table_of([[9 * x, y] for x, y in PLACES], range(len(PLACES))))
    alone, beside = (
        fit(daemon, SURFACE, params, task="regression", **rows)
        for rows in ({"validation": 0}, {"validation": other, "test": other})
    )
    for part in ("axes", "functions"):
        assert fitted(daemon, alone)[part] == fitted(daemon, beside)[part]


@pytest.mark.parametrize("scale", [0, 1e-300, 1e300])
def test_targets_of_any_size_are_fitted(daemon, scale):
    job = fit(daemon, table_of(PLACES, [scale * x for x, _ in PLACES]), task="regression")
    assert values_at(daemon, job, [[0.5, 0.5]]) == pytest.approx([scale / 2], rel=0.1, abs=0)


def test_class_weights_move_the_boundary(daemon):
    places = uniform(600, 1, seed=1)
    draw = random.Random(1).random
    table = table_of(places, [int(draw() < x**4) for (x,) in places])
    jobs = [fit(daemon, table, {"refinements": 0, "level": 2}, **asked) for asked in ({}, BALANCED)]
    assert [values_at(daemon, job, [[0.75]]) for job in jobs] == [["0"], ["1"]]


def test_a_tiny_table_is_fitted(daemon):
    job = fit(daemon, b"x0,y\n0.1,a\n0.2,a\n0.8,b\n0.9,b\n")
    assert values_at(daemon, job, [[0], [1]]) == ["a", "b"]


def test_a_grid_that_would_explode_is_refused_with_its_size(daemon):
    table = table_of(uniform(30, 10, seed=1), range(30))
    request = request_for(daemon, table, {"level": 8}, task="regression")
    error = daemon.wait(daemon.submit(**request))["error"]
    assert error["field"] == "params.level" and "1862145 points" in error["message"]
    assert "level 6 (77505 points)" in error["hint"]


def test_a_grid_beyond_any_budget_is_not_offered_a_larger_one(daemon):
    hints = [
        daemon.wait(daemon.submit(**request_for(daemon, BOARD, {"level": level})))["error"]["hint"]
        for level in (17, 24)
    ]
    assert ["max_points" in hint for hint in hints] == [True, False]


def test_the_usual_budget_reaches_every_column_of_a_very_wide_table(daemon):
    table = table_of(uniform(3, 2500, seed=1), range(3))
    request = request_for(daemon, table, {"level": 3}, task="regression")
    assert "level 2 (5001 points)" in daemon.wait(daemon.submit(**request))["error"]["hint"]


def test_plain_hats_are_refused_where_they_would_vanish(daemon):
    table = table_of(uniform(30, 33, seed=1), range(30))
    request = request_for(daemon, table, {"basis": "linear"}, task="regression")
    error = daemon.wait(daemon.submit(**request))["error"]
    assert error["field"] == "params.basis" and "33 dimensions" in error["message"]


@pytest.mark.parametrize("penalty", ["identity", "gradient"])
def test_a_wide_table_has_its_columns_weighed(daemon, penalty):
    places = [
        [*place[:2], *(round(0.5 + x / 1e4, 6) for x in place[2:])]
        for place in uniform(100, 300, seed=1)
    ]
    table = table_of(places, [a + 3 * b for a, b, *_ in places])
    params = {"level": 2, "lambda": 1e-4, "penalty": penalty, "iterations": 30}
    shares = summary_of(daemon, regress(daemon, table, params))["importances"]
    assert [shares["x0"], shares["x1"]] == pytest.approx([0.25, 0.75], abs=0.04)


def test_a_budget_beyond_the_memory_is_refused(launch):
    cramped = launch("--max-memory", "512M", "--devices", "cpu")
    job = cramped.submit(**request_for(cramped, BOARD, {"max_points": 4_000_000}))
    error = cramped.wait(job)["error"]
    assert error["code"] == "too_large" and "params.max_points" in error["hint"]


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"combination": True, "refinements": 1}, "refinements"),
        ({"combination": True, "loss": "squared_hinge"}, "loss"),
        ({"target_score": 90}, "target_score"),
        ({"penalty": "gradient", "max_points": 10**5}, "max_points"),
    ],
)
def test_parameters_that_clash_are_refused(daemon, params, field):
    reply = daemon.post("/jobs", request_for(daemon, BOARD, params))
    assert reply.error(422, "invalid_parameter")["field"] == f"params.{field}"


def test_the_manual_lists_every_parameter(daemon):
    page = (ROOT / "docs" / "sparse-grid.md").read_text()
    (learner,) = (i for i in daemon.get("/learners").json()["items"] if i["name"] == "sparse_grid")
    for param in learner["params"]:
        assert f"| `{param['name']}` |" in page and param["description"] in page


def test_a_time_limit_keeps_a_usable_model(launch_faulty):
    daemon = launch_faulty()
    daemon.order("1.stall", "1000")
    job = fit(daemon, BANDS, time_limit=0.001)
    assert job["result"]["stop_reason"] == "time_limit" and not job["stats"]["reproducible"]
    assert held_out(job) > 0.6


def test_a_cancelled_fit_leaves_no_model(launch_faulty):
    daemon = launch_faulty()
    daemon.order("1.stall", "4")
    job = daemon.submit(**request_for(daemon, BOARD))
    daemon.await_stall()
    assert daemon.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert daemon.get("/models").json()["items"] == []


@pytest.mark.parametrize(
    ("params", "stall"),
    [
        ({"level": 2, "iterations": 3}, "14"),
        ({"level": 3, "iterations": 3, "combination": True}, "14"),
        pytest.param({"level": 2, "iterations": 3}, "5 0.97", id="calibrating"),
    ],
)
def test_a_killed_job_resumes_to_the_same_model(daemon, launch_faulty, params, stall):
    victim = launch_faulty(*OFTEN)
    victim.order("1.stall", stall)
    job = victim.submit(**request_for(victim, BANDS, params))
    resumed = victim.kill_and_resume(job)
    assert resumed["stats"]["resumed"] and not resumed["warnings"]
    assert fitted(victim, resumed) == fitted(daemon, fit(daemon, BANDS, params))


def test_sharing_rows_among_devices_changes_nothing(daemon, launch_faulty):
    both = launch_faulty("--devices", "cuda:0,cpu", pretend_gpu=True)
    job = fit(both, BOARD, {"max_points": 80}, device="all")
    assert sorted(job["stats"]["devices"]) == ["cpu", "cuda:0"]
    alone = fit(daemon, BOARD, {"max_points": 80}, device="cpu")
    assert fitted(both, job) == fitted(daemon, alone)


@pytest.mark.parametrize("kernel", ["streaming", "subspace"])
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(daemon, launch, kernel):
    if not daemon.gpus():
        pytest.skip("there is no GPU")
    both = launch("--devices", f"{daemon.gpus()[0]},cpu")
    first, second = (fit(both, BOARD, {"kernel": kernel}, device="cuda") for _ in range(2))
    assert fitted(both, first) == fitted(both, second) and held_out(first) > 0.95
    params = PLAIN | {"level": 4, "lambda": 1e-3, "kernel": kernel}
    cpu, *others = (
        coefficients(both, fit(both, BOARD, params, device=device))
        for device in ("cpu", "cuda", "all")
    )
    for other in others:
        assert other == pytest.approx(cpu, abs=1e-5)
