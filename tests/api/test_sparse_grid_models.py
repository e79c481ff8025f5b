"""A sparse grid after its fit: scaling, probabilities, the json form and exported code."""

import base64
import datetime
import functools
import itertools
import math
import random
import struct

import awkward
import pytest
from awkward import LABELS, imported, people, strangers
from dense_grid import basis_at
from exported import check_agreement
from tables import to_csv

SMALL = {"level": 3, "refinements": 1, "lambda": 1e-4}
ROWS = people(40) + people(40, seed=2) + strangers()
UNIT = {"kind": "number", "knots": [0, 1], "places": [0, 1], "missing": 0.5}


@pytest.fixture
def agree(daemon, tmp_path):
    return functools.partial(check_agreement, daemon, tmp_path, formats=["c", "python"], error=0)


def packed(kind, values):
    return base64.b64encode(struct.pack(f"<{len(values)}{kind}", *values)).decode()


def regular(dimensions, level):
    """Points, as a (level, index) for each dimension."""
    if dimensions == 0:
        return [()]
    return [
        ((own, index), *rest)
        for own in range(1, level + 1)
        for rest in regular(dimensions - 1, level + 1 - own)
        for index in range(1, 2**own, 2)
    ]


def stored(points):
    levels, indices = zip(*itertools.chain(*points), strict=True)
    return {"levels": packed("B", levels), "indices": packed("I", indices)}


def value_at(basis, points, coefficients, place):
    values = basis_at(basis, points, place)
    return sum(u * value for u, value in zip(coefficients, values, strict=True))


def grid_model(functions, basis="modified", classes=(), columns=None, **fitted):
    """The json form of functions given as their points and coefficients."""
    dimensions = len(functions[0][0][0])
    columns = columns or [{"name": f"x{i}", "type": "number"} for i in range(dimensions)]
    document = awkward.written(columns, [], classes, learner="sparse_grid")
    document["request"]["learner"] = "sparse_grid"
    document["fitted"] = {
        "version": 1,
        "basis": basis,
        "level": 1,
        "refinement": [],
        "importances": [0] * len(columns),
        "axes": [{"column": i, **UNIT} for i in range(dimensions)],
        "grids": [stored(points) for points, _ in functions],
        "functions": [
            {"grid": i, "offset": 0, "coefficients": packed("d", coefficients)}
            for i, (_, coefficients) in enumerate(functions)
        ],
        **fitted,
    }
    return document


def two_grids():
    """A classifier of three classes with two functions on different grids."""
    members = [
        {"centre": 0.5, "scale": 2, "weights": [1, -2, 0]},
        {"centre": 0, "scale": 1, "weights": [0, 1, 3]},
    ]
    decoder = {"code": [[1, -1], [-1, -1], [-1, 1]], "members": members, "intercepts": [0, 1, 0]}
    line = [[(1, 1), (1, 1)], [(1, 1), (2, 3)]]
    functions = [(line, [0.5, 1]), (regular(2, 2), [0, 0, 0, -1, 1])]
    return grid_model(functions, classes="abc", decoder=decoder)


def fit(daemon, rows, params=SMALL, task="regression", **request):
    dataset = daemon.upload(to_csv(rows))
    job = daemon.train(
        dataset=dataset, learner="sparse_grid", task=task, target="y", params=params, **request
    )
    return f"/models/{job['result']['model']}"


def predict(daemon, model, rows):
    return daemon.post(f"{model}/predict", {"rows": rows}).json()["predictions"]


def axes_of(daemon, model):
    """Each column's name with its axes, and its levels' places along the first."""
    document = daemon.get(f"{model}/export").json()
    axes = {column["name"]: [] for column in document["columns"]}
    for axis in document["fitted"]["axes"]:
        column = document["columns"][axis["column"]]
        by_level = dict(zip(column.get("levels", []), axis["places"], strict=False))
        axes[column["name"]].append(axis | {"by_level": by_level})
    return axes


def test_the_interpolant_of_a_product_of_parabolas(daemon):
    points = regular(2, 3)
    surpluses = [4.0 ** (2 - sum(level for level, _ in point)) for point in points]
    model = imported(daemon, grid_model([(points, surpluses)], "linear"))
    rows = [{"x0": 0.3, "x1": 0.6}, {"x0": 0.5, "x1": 0.125}, {"x0": 1, "x1": 0.5}]
    assert predict(daemon, model, rows) == pytest.approx([0.77, 0.4375, 0])
    summary = daemon.get(model).json()["summary"]
    assert (summary["points"], summary["dimensions"], summary["basis"]) == (17, 2, "linear")


@pytest.mark.parametrize(("basis", "level"), [("linear", 4), ("modified", 7)])
def test_predictions_are_the_sum_over_all_points(daemon, agree, basis, level):
    """Level 7 has enough points for the rows to be reordered."""
    draw = random.Random(level)
    spike = [((own, 2**own - 1), (1, 1), (1, 1)) for own in range(level + 1, 25)]
    points = regular(3, level) + spike
    draw.shuffle(points)
    coefficients = [draw.gauss(0, 1) for _ in points]
    model = imported(daemon, grid_model([(points, coefficients)], basis))
    places = [[draw.randrange(1025) / 1024 for _ in range(3)] for _ in range(12)]
    places += [[1, 1, 1], [0, 0, 0], [1 - 2**-23, 0.5, 0.25], [0.5, 0.5, 0.5]]
    rows = [{f"x{i}": repr(x) for i, x in enumerate(place)} for place in places]
    expected = [value_at(basis, points, coefficients, place) for place in places]
    assert agree(model, rows) == pytest.approx(expected, abs=1e-11)


def test_where_each_kind_of_cell_is_placed(daemon, agree):
    """The function is 1, 100 and 10,000 times the places along its three axes."""
    levels = {"kind": "levels", "places": [0.25, 0.75, 0.5], "missing": 1, "unseen": 0.5}
    axes = [
        {"column": 1, **UNIT, "knots": [-1e308, 0, 8], "places": [0, 0.5, 1], "missing": 0.25},
        {"column": 1, "kind": "missing", "places": [0], "missing": 1},
        {"column": 2, **levels},
    ]
    points = regular(3, 2)
    slopes = [
        sum(100**i * (index - 2) / 4 for i, (level, index) in enumerate(point) if level == 2)
        for point in points
    ]
    columns = [{"name": name, "type": "number"} for name in ("unused", "x")]
    columns.append({"name": "k", "type": "category", "levels": ["p", "q", "rare"]})
    document = grid_model([(points, slopes)], columns=columns, axes=axes)
    document["fitted"]["functions"][0]["offset"] = 10101 / 2
    cells = [(2, "p"), (8, "q"), (1e308, "rare"), (-5e307, "new"), (-1.7e308, "p"), ("", "")]
    rows = [{"unused": "1", "x": str(x), "k": k} for x, k in cells]
    answers = agree(imported(daemon, document), rows, formats=["python"])
    assert answers == [2500.625, 7501, 5001, 5000.25, 2500, 10100.25]


def test_probabilities_are_the_softmax_of_weighted_votes(daemon, agree):
    model = imported(daemon, two_grids())
    first, second = math.tanh(1 / 2), math.tanh(-0.5)
    shares = [math.exp(score) for score in (first, 1 - 2 * first + second, 3 * second)]
    rows = [{"x0": "0.375", "x1": "0.75"}, {"x0": "1", "x1": "0"}]
    answer = daemon.post(f"{model}/predict", {"rows": rows}).json()
    assert answer["probabilities"][0] == pytest.approx([share / sum(shares) for share in shares])
    assert agree(model, rows) == ["a", "c"]


def test_a_trained_classifier_as_code_and_as_json(daemon, agree):
    wary = {"name": "wary", "positive": LABELS[1], "max_fpr": 0.3}
    model = awkward.train(daemon, SMALL, learner="sparse_grid", operating_points=[wary])
    assert len(set(agree(model, ROWS, operating_point="wary"))) == 3
    curves = daemon.get(f"{model}/roc", of="subproblems").json()["curves"]
    assert sorted(curve["positive"][0] for curve in curves) == sorted(LABELS)
    assert min(curve["auc"] for curve in curves) > 0.6

    twin = imported(daemon, daemon.get(f"{model}/export").json())
    assert daemon.get(twin).json()["summary"] == daemon.get(model).json()["summary"]
    answers = [daemon.post(f"{one}/predict", to_csv(ROWS)).json() for one in (model, twin)]
    assert answers[0]["probabilities"] == answers[1]["probabilities"]

    for name in ("text", "latex", "sql", "onnx"):
        refusal = daemon.get(f"{model}/export", format=name).json(422)["error"]
        assert refusal["message"].endswith("its formats are json, c, python")


def test_a_trained_regression_as_code(daemon, agree):
    params = SMALL | {"basis": "linear", "scaling": "min_max"}
    model = awkward.train(daemon, params, "regression", learner="sparse_grid")
    assert len(set(agree(model, ROWS))) > 50


def test_probabilities_are_calibrated(daemon):
    draw = random.Random(1)
    places = [draw.uniform(-1, 1) for _ in range(8000)]
    chance = [1 / (1 + math.exp(1 - 3 * x)) for x in places]
    rows = [{"x": x, "y": int(draw.random() < p)} for x, p in zip(places, chance, strict=True)]
    model = fit(daemon, rows, task="classification")
    answer = daemon.post(f"{model}/predict", to_csv(rows[:200])).json()
    gaps = [abs(p - given) for p, (_, given) in zip(chance, answer["probabilities"], strict=False)]
    assert sum(gaps) / len(gaps) < 0.05


def test_a_grid_that_learned_noise_is_not_sure_of_itself(daemon):
    draw = random.Random(1)
    rows = [{"a": draw.random(), "b": draw.random(), "y": draw.choice("pqr")} for _ in range(700)]
    params = {"level": 6, "refinements": 0, "lambda": 1e-5, "refit": False}
    model = fit(daemon, rows, params, task="classification", test=0.4)
    assert daemon.get(model).json()["metrics"]["test"]["log_loss"] < math.log(3) + 0.05


def test_quantiles_spread_a_skewed_column_and_a_date(daemon):
    draw = random.Random(1)
    rows = []
    for _ in range(1500):
        size, days = draw.gauss(0, 1), draw.randrange(1000)
        day = datetime.date(2020, 1, 1) + datetime.timedelta(days)
        rows.append({"x": math.exp(6 * size), "day": str(day), "same": 7, "y": size + days / 500})
    spread, squeezed = (fit(daemon, rows, SMALL | {"scaling": s}) for s in ("quantile", "min_max"))
    described = [daemon.get(model).json() for model in (spread, squeezed)]
    errors = [one["metrics"]["validation"]["rmse"] for one in described]
    assert errors[0] < 0.2 and errors[1] > 0.7
    shares = described[0]["summary"]["importances"]
    assert shares["x"] > shares["day"] > 0.2 and shares.get("same", 0) == 0
    assert described[0]["summary"]["dimensions"] == 2
    beyond = [{"x": x, "day": day} for x, day in [(1e30, "2030-01-01"), (1e300, "2999-01-01")]]
    assert len(set(predict(daemon, spread, beyond))) == 1


def test_missing_cells_that_matter_get_one_axis(daemon):
    draw = random.Random(1)
    rows = [{"a": draw.random(), "b": draw.random()} for _ in range(600)]
    rows = [row | {"y": row["a"]} for row in rows] + [{"a": "", "b": "", "y": 5}] * 60
    model = fit(daemon, rows)
    kinds = [axis["kind"] for axes in axes_of(daemon, model).values() for axis in axes]
    assert kinds == ["number", "missing", "number"]
    asked = [{"a": None, "b": None}, {"a": 0.5, "b": 0.5}]
    assert predict(daemon, model, asked) == pytest.approx([5, 0.5], abs=0.1)


def test_many_levels_take_one_axis_and_noise_takes_none(daemon):
    draw = random.Random(1)
    effects = {f"town {i}": draw.gauss(0, 1) for i in range(100)}
    rows = [{"town": town, "tag": f"t{draw.randrange(400)}"} for town in list(effects) * 20]
    rows += [{"town": f"hamlet {i}", "tag": "t0"} for i in range(50)]
    rows = [row | {"y": effects.get(row["town"], 0) + draw.gauss(0, 0.2)} for row in rows]
    model = fit(daemon, rows, SMALL | {"level": 5})
    axes = axes_of(daemon, model)
    assert axes["tag"] == [] and len(axes["town"]) == 1
    assert axes["town"][0]["by_level"]["hamlet 1"] == axes["town"][0]["unseen"]
    asked = [{"town": town, "tag": "t1"} for town in [*effects, "nowhere"]]
    assert predict(daemon, model, asked) == pytest.approx([*effects.values(), 0], abs=0.35)


def test_held_out_targets_do_not_place_the_levels(daemon):
    draw = random.Random(1)
    rows = [{"k": f"k{i % 8}", "t": i, "y": i % 8 + draw.random()} for i in range(400)]
    late = [row | {"y": -100 * row["y"]} if row["t"] >= 380 else row for row in rows]
    models = [fit(daemon, table, order_by="t", validation=0.2) for table in (rows, late)]
    assert axes_of(daemon, models[0])["k"] == axes_of(daemon, models[1])["k"]


def test_levels_of_several_classes_are_told_apart(daemon):
    rows = [{"k": f"k{i % 24}", "y": f"c{i % 4}"} for i in range(960)]
    model = fit(daemon, rows, SMALL | {"level": 4}, task="classification")
    assert len(axes_of(daemon, model)["k"]) == 3
    assert predict(daemon, model, rows[:24]) == [row["y"] for row in rows[:24]]


@pytest.mark.parametrize(
    "cells", [["a"], [7], [7, ""], [-1.7e308, 1.7e308, 0], [0, 1e-300, 2e-300], ["a", ""]]
)
@pytest.mark.parametrize("scaling", ["quantile", "min_max"])
def test_columns_of_few_or_extreme_cells(daemon, cells, scaling):
    """The second column varies in one row alone, which the validation rows take."""
    rows = [{"x": x, "z": 0, "t": 0, "y": y} for y, x in enumerate(cells)] * 20
    rows += [{"x": cells[0], "z": 1, "t": 1, "y": 0}, {"x": cells[0], "z": 0, "t": 1, "y": 1}]
    model = fit(daemon, rows, SMALL | {"scaling": scaling, "refit": False}, order_by="t")
    assert predict(daemon, model, rows[: len(cells)]) == pytest.approx(range(len(cells)), abs=0.1)


def test_unscaled_numbers_must_lie_in_the_unit_interval(daemon):
    dataset = daemon.upload(to_csv([{"x": i / 20, "y": i} for i in range(60)]))
    request = {"learner": "sparse_grid", "task": "regression", "params": {"scaling": "none"}}
    error = daemon.wait(daemon.submit(dataset=dataset, target="y", **request))["error"]
    assert error["field"] == "params.scaling" and '"x" runs from' in error["message"]


ROOT = [(1, 1), (1, 1)]


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (["version"], 2, "version 1"),
        (["basis"], "cubic", "basis"),
        (["level"], -1, "level"),
        (["lambda"], "small", "lambda"),
        (["refinement"], [{"points": 1, "train": "good"}], "refinement"),
        (["importances"], [2, 0], "importances"),
        (["axes"], [], "axes"),
        (["axes", 1, "column"], 2, "axes[1] needs a column"),
        (["axes", 0, "kind"], "levels", "the kind"),
        (["axes", 0, "knots"], [1, 1], "rising"),
        (["axes", 0, "knots"], [], "one place for each"),
        (["axes", 0, "places"], [0, 1.5], "between 0 and 1"),
        (["axes", 0, "missing"], None, "missing cells"),
        (["decoder"], None, "decoder"),
        (["decoder", "code"], [[1, 1], [1, -1], [1, 1]], "each side"),
        (["decoder", "members", 0, "scale"], 0, "positive scale"),
        (["decoder", "members", 1, "weights"], [1], "weight for each class"),
        (["decoder", "intercepts"], [], "3 numbers"),
        (["grids"], [], "grids"),
        (["grids", 0, "levels"], packed("B", [1, 1, 1]), "each point and axis"),
        (["grids", 0], {"levels": "", "indices": ""}, "0 points"),
        (["grids", 0], stored([ROOT, ROOT]), "repeated"),
        (["grids", 0], stored([ROOT, [(3, 1), (1, 1)]]), "lacks a parent"),
        (["grids", 0], stored([ROOT, [(2, 2), (1, 1)]]), "index 2"),
        (["grids", 0], stored([ROOT, [(0, 1), (1, 1)]]), "level 0"),
        (["grids", 0], stored([ROOT, [(200, 1), (1, 1)]]), "level 200"),
        (["functions"], [], "list of 2"),
        (["functions", 0, "grid"], 2, "functions[0]"),
        (["functions", 1, "grid"], 0, "functions[1]"),
        (["functions", 0, "coefficients"], packed("d", [1, math.nan]), "finite"),
    ],
)
def test_a_damaged_model_is_refused(daemon, path, value, complaint):
    document = two_grids()
    functools.reduce(lambda part, key: part[key], path[:-1], document["fitted"])[path[-1]] = value
    error = daemon.post("/models", document).json(422)["error"]
    assert error["field"] == "fitted" and complaint in error["message"]


def test_huge_coefficients_give_finite_predictions(daemon, agree):
    model = imported(daemon, grid_model([(regular(1, 2), [1e308, -1e308, 1e308])]))
    assert agree(model, [{"x0": "0"}, {"x0": "1"}], formats=["python"]) == [-1e300, 1e300]


def test_the_gpu_gives_what_the_cpu_does(daemon):
    if not daemon.gpus():
        pytest.skip("no GPU")
    draw = random.Random(1)
    points = regular(2, 9)
    large = grid_model([(points, [draw.gauss(0, 1) for _ in points])])
    dataset = daemon.upload(to_csv([{"x0": draw.random(), "x1": i / 599} for i in range(600)]))
    for document, member in ((large, "predictions"), (two_grids(), "probabilities")):
        model = imported(daemon, document).removeprefix("/models/")
        answers = []
        for device in ("cpu", "cuda"):
            job = daemon.train(kind="predict", model=model, dataset=dataset, device=device)
            assert job["stats"]["devices"][0].startswith(device)
            answers.append(daemon.get(f"/jobs/{job['id']}/predictions").json()[member])
        for cpu, gpu in zip(*answers, strict=True):
            assert gpu == pytest.approx(cpu, rel=0, abs=1e-9)
