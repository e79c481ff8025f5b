"""What the boosted strategy learns from tables with known laws, and from awkward ones."""

import math
import random
from statistics import mean, median

import pytest
from boosted import Model, draw
from tables import to_csv

FEW = {"max_terms": 8}


def product(x, _):
    return x[0] * x[1] > x[2]


def leaning(x, source):
    return source.random() < 1 / (1 + math.exp(-2 * x[0]))


def test_a_product_is_found_among_twenty_columns(daemon):
    model = Model(daemon, draw(1500, product, 20), FEW, validation=0.2)
    assert model.accuracy(draw(1000, product, 20, seed=2)) > 0.94
    assert sum(model.summary["importances"][f"x{index}"] for index in range(3)) > 0.85


def test_shuffled_labels_give_chance_and_a_small_model(daemon):
    def coin(_, source):
        return source.random() < 0.5

    model = Model(daemon, draw(800, coin, 20))
    new = draw(1000, coin, 20, seed=2)
    assert model.accuracy(new) == pytest.approx(0.5, abs=0.06) and len(model.summary["terms"]) < 40
    assert model.record["metrics"]["validation"]["accuracy"] == pytest.approx(0.5, abs=0.07)
    assert mean(abs(chance - 0.5) for chance in model.chances(new)) < 0.15


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1), (0, 1e-9), (0, 1e30)])
def test_a_regression_is_as_good_in_any_unit(daemon, origin, unit):
    def law(x, _):
        cells = {f"x{index}": origin + unit * value for index, value in enumerate(x)}
        return cells | {"y": origin + unit * (x[0] * x[1] + abs(x[2]))}

    model = Model(daemon, draw(600, law), FEW, task="regression", validation=0.2)
    new = draw(300, law, seed=2)
    pairs = zip(model.predict(new)["predictions"], new, strict=True)
    assert median(abs(guess - row["y"]) for guess, row in pairs) < 0.15 * unit


@pytest.mark.parametrize("units", [(1e200, 1e-200), (1e-200, 1e200)])
def test_columns_of_opposite_extreme_scales_are_joined(daemon, units):
    def law(x, _):
        return {"x0": x[0] * units[0], "x1": x[1] * units[1], "y": abs(x[0] + x[1]) > 1}

    dataset = daemon.upload(to_csv(draw(400, law, 2)))
    job = daemon.train(dataset=dataset, target="y", test=0.25, params={"max_terms": 2})
    assert job["result"]["metrics"]["test"]["accuracy"] > 0.95


def test_a_power_law_is_written_with_logarithms(daemon):
    def law(_, source):
        a, b, c = (round(source.uniform(1, 20), 3) for _ in range(3))
        return {"x0": a, "x1": b, "x2": c, "y": math.log(a * b / c)}

    model = Model(daemon, draw(600, law), {"max_terms": 3}, task="regression", validation=0.2)
    assert all(f"log(x{index})" in model.text for index in range(3))
    assert model.rmse(draw(300, law, seed=2)) < 0.05


def test_a_weight_of_two_acts_like_a_repeated_row(daemon):
    rows = draw(1500, leaning, 1)
    grid = [{"x0": step / 10} for step in range(-8, 9)]
    weighted = [row | {"w": 1 + row["y"]} for row in rows]
    repeated = rows + [row for row in rows if row["y"]]
    plain, by_weight, by_class, by_copies = (
        mean(Model(daemon, table, {"max_terms": 2}, **request).chances(grid))
        for table, request in [
            (rows, {}),
            (weighted, {"weight": "w"}),
            (rows, {"class_weight": {"True": 2}}),
            (repeated, {}),
        ]
    )
    assert by_weight > plain + 0.08 and by_class == pytest.approx(by_weight, abs=1e-6)
    assert by_copies == pytest.approx(by_weight, abs=0.03)


def test_balance_raises_the_rare_class_s_recall(daemon):
    def law(x, source):
        return x[0] + source.gauss(0, 1) > 2.6

    rare = [row for row in draw(5000, law, seed=2) if row["y"]]
    plain = Model(daemon, draw(2000, law), {"max_terms": 2})
    balanced = Model(daemon, draw(2000, law), {"max_terms": 2}, class_weight="balanced")
    assert plain.accuracy(rare) < 0.45 and balanced.accuracy(rare) > 0.65


def test_hundreds_of_levels_are_learned_by_name(daemon):
    def law(x, source):
        shop = source.randrange(250)
        return {"shop": f"shop {shop}", "y": random.Random(shop).gauss(0, 2) + x[0]}

    model = Model(daemon, draw(4000, law, 1), {"max_terms": 24}, task="regression", validation=0.1)
    assert model.rmse(draw(1000, law, 1, seed=2)) < 0.9 and 'lookup(shop, "shop ' in model.text
    answer = model.predict([{"x0": 0, "shop": "just opened"}])
    assert abs(answer["predictions"][0]) < 1 and answer["warnings"]


@pytest.mark.parametrize(("far", "every"), [(1e12, 499), (-1e12, 499), (-9999, 12), (1e12, 12)])
def test_far_values_do_no_harm(daemon, far, every):
    def law(x, _):
        return x[0] + abs(x[1]) > 0.8

    rows = draw(1000, law)
    for row in rows[::every]:
        row["x0"] = far
    model = Model(daemon, rows, FEW, validation=0.2)
    new = draw(500, law, seed=2)
    assert model.accuracy(new) > 0.92
    wild = [new[0] | {name: value} for name in ("x0", "x1", "x2") for value in (1e12, -1e300)]
    chances = model.chances(wild + new)
    assert all(0 <= chance <= 1 for chance in chances)
    assert chances[len(wild) :] == model.chances(new)


@pytest.mark.parametrize("count", range(2, 11))
def test_a_handful_of_rows_gives_a_model(daemon, count):
    rows = [
        {"x": index, "kind": f"k{index % 3}", "y": 2 * index >= count} for index in range(count)
    ]
    first, *_, last = Model(daemon, rows).chances(rows)
    assert last >= first and (count < 6 or last > 0.5 > first)
    rows = [row | {"y": 3 * row["x"]} for row in rows]
    assert Model(daemon, rows, task="regression").rmse(rows) <= count


def test_a_class_of_one_row_is_kept(daemon):
    rows = draw(200, lambda x, _: x[0] > 0)
    rows[7]["y"] = "alone"
    model = Model(daemon, rows, FEW)
    assert "alone" in model.record["classes"] and model.accuracy(rows) > 0.95


def test_one_group_is_fitted_and_its_figures_are_called_optimistic(daemon):
    rows = draw(300, lambda x, _: {"who": "me", "y": x[0] > 0})
    model = Model(daemon, rows, group="who")
    assert model.accuracy(rows) > 0.95
    assert model.record["metrics"]["validation"]["optimistic"]


def test_with_no_useful_column_the_answer_is_the_prior(daemon):
    rows = [{"same": 1, "id": f"r{index}", "y": index % 4 == 0} for index in range(200)]
    model = Model(daemon, rows)
    assert not model.summary["terms"] and model.chances(rows[:1]) == pytest.approx([0.25], abs=0.02)


@pytest.mark.parametrize("value", [0, 0.1, -7e20])
def test_a_constant_target_is_predicted(daemon, value):
    rows = draw(100, lambda *_: value)
    model = Model(daemon, rows, task="regression")
    assert not model.summary["terms"] and model.rmse(rows) <= 1e-9 * max(1, abs(value))


def test_two_hundred_classes(daemon):
    def law(x, source):
        label = source.randrange(200)
        return {"x0": label % 20 + x[0] / 9, "x1": label // 20 + x[1] / 9, "y": f"c{label}"}

    params = {"max_terms": 40, "population": 16, "generations": 3}
    model = Model(daemon, draw(2000, law, 2), params, validation=0.2)
    assert len(model.record["classes"]) == 200 and model.accuracy(draw(500, law, 2, seed=2)) > 0.2


def test_one_telling_column_is_found_among_three_thousand(daemon):
    def law(x, _):
        return x[1234] > 0

    model = Model(daemon, draw(200, law, 3000), validation=0.25)
    assert model.accuracy(draw(100, law, 3000, seed=2)) > 0.9
