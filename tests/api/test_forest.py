"""Random forests in use: held-out rows, weights, interruptions, limits and odd tables."""

import math
import os
import random

import pytest
from faults import changed, predict
from forests import MIXED, ROWS, grow, path_of, request_for, stored
from harness import until
from interrupted import OFTEN, TABLE
from tables import accuracy, bands, to_csv


def summary_of(daemon, job):
    return daemon.get(path_of(job)).json()["summary"]


def held_out(job):
    return job["result"]["metrics"]["validation"]


def answers(daemon, job, rows, **options):
    return daemon.post(f"{path_of(job)}/predict", to_csv(rows), **options).json()


def shuffled_classes(rows):
    draw = random.Random(5)
    return [row | {"class": draw.choice(["a", "b"])} for row in rows]


@pytest.fixture(scope="module")
def forest(daemon):
    return grow(daemon)


def test_every_row_fits_and_is_scored_out_of_bag(daemon, forest):
    scores, summary = held_out(forest), summary_of(daemon, forest)
    assert (scores["source"], scores["rows"], scores["optimistic"]) == ("out_of_bag", 400, False)
    assert (forest["result"]["stop_reason"], summary["trees"]) == ("trees", 30)
    assert summary["oob_score"] == scores["accuracy"]
    new = bands(1000, seed=2, noise=0.2)
    assert predict(daemon, forest, new)["metrics"]["accuracy"] == pytest.approx(
        scores["accuracy"], abs=0.06
    )
    assert answers(daemon, forest, ROWS)["metrics"]["accuracy"] > 0.99
    shares = summary["importances"]
    assert sum(shares.values()) == pytest.approx(1) and shares["z"] < shares["x"] / 2


def test_digits_score_out_of_bag_as_they_are_known_to(daemon):
    """scikit-learn's forests get 0.970 to 0.976."""
    digits = pytest.importorskip("sklearn.datasets").load_digits()
    rows = [
        {f"pixel{place}": shade for place, shade in enumerate(image)} | {"class": f"d{digit}"}
        for image, digit in zip(digits.data.tolist(), digits.target, strict=True)
    ]
    job = grow(daemon, rows, {"trees": 100})
    score = daemon.get(path_of(job)).json()["summary"]["oob_score"]
    assert score == pytest.approx(0.973, abs=0.005)


def test_curves_and_operating_points_are_not_flattered_by_memorised_noise(daemon):
    point = {"name": "sure", "positive": "a", "min_tpr": 0.9}
    job = grow(daemon, shuffled_classes(ROWS), operating_points=[point])
    roc = daemon.get(f"{path_of(job)}/roc").json()
    assert roc["rows_used"] == {"source": "out_of_bag", "rows": 400, "optimistic": False}
    assert roc["curves"][0]["auc"] == pytest.approx(0.5, abs=0.1)
    chosen = daemon.get(f"{path_of(job)}/operating-points/sure").json()
    assert chosen["rows_used"] == roc["rows_used"] and chosen["tpr"] >= 0.9 and chosen["fpr"] > 0.8
    answer = answers(daemon, job, ROWS, operating_point="sure")
    assert answer["predictions"] == [
        "a" if chances[0] >= chosen["threshold"] else "b" for chances in answer["probabilities"]
    ]
    own = daemon.get(f"{path_of(job)}/roc", dataset=job["request"]["dataset"]).json()
    assert own["rows_used"]["optimistic"] and own["curves"][0]["auc"] > 0.99


def test_one_tree_is_scored_only_on_the_rows_that_it_left_out(daemon):
    assert held_out(grow(daemon, ROWS, {"trees": 1}))["rows"] == pytest.approx(400 / math.e, abs=25)


@pytest.mark.parametrize(
    ("fields", "params", "source", "rows"),
    [
        ({"validation": 0.25}, {}, "validation", 100),
        ({"validation": 0}, {}, "out_of_bag", 400),
        ({"test": 0.25}, {}, "out_of_bag", 300),
        ({}, {"bootstrap": False}, "validation", 50),
        ({"validation": 0}, {"bootstrap": False}, "training", 400),
        ({"group": "pair"}, {}, "validation", 50),
        ({"group": "pair", "validation": 0}, {}, "training", 400),
        ({"order_by": "pair"}, {}, "validation", 50),
        ({"order_by": "pair", "validation": 0}, {}, "training", 400),
    ],
)
def test_the_held_out_rows_are_named_for_what_they_are(daemon, fields, params, source, rows):
    table = [row | {"pair": index // 2} for index, row in enumerate(ROWS)]
    job = grow(daemon, table, params, **fields)
    scores = held_out(job)
    assert (scores["source"], scores["optimistic"]) == (source, source == "training")
    assert scores["rows"] == pytest.approx(rows, abs=3)
    assert (scores["accuracy"] > 0.97) == (source == "training")
    has_bag = "bootstrap" not in params and "pair" not in fields.values()
    assert (summary_of(daemon, job)["oob_score"] is not None) == has_bag


@pytest.mark.parametrize("field", ["group", "order_by"])
def test_a_row_is_not_scored_by_trees_that_saw_its_twins(daemon, field):
    rows = [row | {"twins": index} for index, row in enumerate(shuffled_classes(ROWS))] * 3
    job = grow(daemon, rows, {"trees": 10}, **{field: "twins"})
    assert held_out(job)["accuracy"] < 0.7
    assert summary_of(daemon, job)["oob_score"] is None


def test_a_validation_table_is_scored_as_a_prediction_would_be(daemon):
    new = bands(100, seed=3, noise=0.2)
    job = grow(daemon, validation=daemon.upload(to_csv(new)))
    assert held_out(job)["log_loss"] == answers(daemon, job, new)["metrics"]["log_loss"]


@pytest.mark.parametrize(
    ("fields", "share"),
    [
        ({}, 3 / 4),
        ({"weight": "w"}, 3 / 12),
        ({"class_weight": "balanced"}, 1 / 2),
        ({"weight": "w", "class_weight": {"a": 2}}, 6 / 15),
    ],
)
def test_a_leaf_holds_the_weighted_shares_of_its_classes(daemon, fields, share):
    rows = [{"x": 1, "w": 1, "class": "a"}] * 3 + [{"x": 1, "w": 9, "class": "b"}]
    ignore = [] if "weight" in fields else ["w"]
    job = grow(daemon, rows * 5, {"bootstrap": False}, validation=0, ignore=ignore, **fields)
    assert answers(daemon, job, rows)["probabilities"][0] == pytest.approx([share, 1 - share])


def test_a_leaf_holds_the_weighted_mean(daemon):
    rows = [{"x": 1, "w": 1e-20, "class": 10}, {"x": 1, "w": 3e-20, "class": 2}] * 5
    job = grow(daemon, rows, {"bootstrap": False}, validation=0, weight="w", task="regression")
    assert answers(daemon, job, rows)["predictions"][0] == pytest.approx(4)


def test_cross_validation_agrees_with_the_bag_and_leaves_the_model_alone(daemon, forest):
    job = grow(daemon, cross_validation=4)
    crossed = job["result"]["metrics"]["cross_validation"]
    assert [(fold["training_rows"], fold["stop_reason"]) for fold in crossed["folds"]] == [
        (300, "trees")
    ] * 4
    assert crossed["mean"]["accuracy"] == pytest.approx(held_out(forest)["accuracy"], abs=0.05)
    assert summary_of(daemon, job) == summary_of(daemon, forest)


def test_a_time_limit_keeps_the_trees_that_are_done(daemon):
    job = grow(daemon, TABLE, {"trees": 10000}, time_limit=0.05)
    assert job["result"]["stop_reason"] == "time_limit" and not job["stats"]["reproducible"]
    summary = summary_of(daemon, job)
    assert 1 <= summary["trees"] < 10000
    assert summary["oob_score"] == held_out(job)["accuracy"] < 0.9
    assert sum(answers(daemon, job, ROWS[:1])["probabilities"][0]) == pytest.approx(1)


def test_a_lone_tree_that_time_cut_short_says_so(launch_faulty):
    daemon = launch_faulty()
    daemon.order("1.stall", "1000")
    job = grow(daemon, TABLE, {"trees": 1}, time_limit=0.001)
    assert job["result"]["stop_reason"] == "time_limit"


def test_a_cancelled_forest_leaves_no_model(daemon):
    job = daemon.submit(**request_for(daemon, TABLE, {"trees": 10000}))
    until(lambda: daemon.job(job)["progress"]["tasks_done"])
    assert daemon.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert daemon.get("/models", job=job).json()["items"] == []


@pytest.mark.parametrize("folds", [None, 2])
def test_a_killed_job_resumes_to_the_same_forest(daemon, launch_faulty, folds):
    victim = launch_faulty(*OFTEN, "--workers", "2")
    victim.order("1.stall", "12")
    job = victim.submit(**request_for(victim, MIXED, cross_validation=folds))
    resumed = victim.kill_and_resume(job)
    assert resumed["stats"]["resumed"]
    assert stored(victim, resumed) == stored(daemon, grow(daemon, MIXED, cross_validation=folds))


def test_only_the_seed_decides_the_forest(launch):
    one, many = (launch("--workers", count) for count in ("1", "5"))
    for request in ({}, {"task": "regression", "target": "x"}):
        for splits in ("binned", "exact", "random"):
            params = {"trees": 8, "splits": splits}
            first, second = (
                stored(each, grow(each, MIXED, params, **request)) for each in (one, many)
            )
            assert first == second
    assert stored(one, grow(one, MIXED, params, seed=2, **request)) != first


def test_a_forest_too_large_for_memory_is_refused_with_its_estimate(launch):
    # The sanitizer would otherwise keep freed memory.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    cramped = launch("--max-memory", "256M", "--devices", "cpu", env={"ASAN_OPTIONS": options})
    request = request_for(cramped, TABLE, {"trees": 10000}, task="regression", target="z")
    error = cramped.wait(cramped.submit(**request))["error"]
    assert error["code"] == "too_large" and "params.trees" in error["hint"]
    assert "10000 such trees needs 1." in error["message"]
    wide = [{f"c{at}": row * at % 5 for at in range(3000)} | {"class": row % 2} for row in range(4)]
    error = cramped.wait(cramped.submit(**request_for(cramped, wide, {"trees": 10000})))["error"]
    assert error["code"] == "too_large" and "10000 such trees" in error["message"]
    assert held_out(grow(cramped))["accuracy"] > 0.7


def test_what_needs_formulas_is_refused(daemon, forest):
    model = path_of(forest)
    job = {"kind": "predict", "model": forest["result"]["model"], "rows": ROWS[:2], "explain": True}
    for reply, field, words in [
        (daemon.post(f"{model}/predict", to_csv(ROWS), explain="true"), "explain", "explain"),
        (daemon.post("/jobs", job), "explain", "explain"),
        (daemon.post(f"{model}/smaller", {"max_terms": 3}), "max_terms", "no smaller"),
        (daemon.get(f"{model}/export", format="text"), "format", "formats are json"),
    ]:
        error = reply.error(422, "invalid_parameter")
        assert error["field"] == field and words in error["message"]


@pytest.mark.parametrize(
    ("task", "criterion"), [("classification", "squared_error"), ("regression", "gini")]
)
def test_the_criterion_must_suit_the_task(daemon, task, criterion):
    target = "x" if task == "regression" else "class"
    request = request_for(daemon, ROWS, {"criterion": criterion}, task=task, target=target)
    error = daemon.post("/jobs", request).error(422, "invalid_parameter")
    assert error["field"] == "params.criterion"


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("splits", ["binned", "exact", "random"])
def test_two_rows_are_enough(daemon, task, splits):
    rows = [{"x": 1, "class": 0}, {"x": 2, "class": 1}]
    job = grow(daemon, rows, {"splits": splits, "bootstrap": False}, task=task, validation=0)
    assert list(map(float, answers(daemon, job, rows)["predictions"])) == [0, 1]
    for params in ({"bootstrap": False}, {"trees": 1}, {}):
        job = grow(daemon, rows, params | {"splits": splits}, task=task)
        assert held_out(job)["rows"] in (1, 2)


@pytest.mark.parametrize("splits", ["binned", "exact", "random"])
def test_columns_that_say_nothing_are_not_split_on(daemon, splits):
    rows = [row | {"same": 7, "word": "so", "gaps": ""} for row in ROWS]
    job = grow(daemon, rows, {"trees": 10, "splits": splits, "max_features": 1})
    shares = summary_of(daemon, job)["importances"]
    assert [shares.get(name, 0) for name in ("same", "word", "gaps")] == [0, 0, 0]
    assert held_out(job)["accuracy"] > 0.65
    job = grow(daemon, rows, {"splits": splits}, ignore=["x", "y", "z"])
    assert summary_of(daemon, job)["nodes"] == 30


def test_gaps_and_categories_are_learned_as_they_are(daemon):
    rows = [
        {"x": "" if at % 3 == 0 else at, "kind": f"k{at % 20}", "class": f"{at % 3 == 0}{at % 2}"}
        for at in range(300)
    ]
    job = grow(daemon, rows, {"max_features": 2})
    assert held_out(job)["accuracy"] > 0.98
    (chances,) = answers(daemon, job, [{"x": "", "kind": "unheard of"}])["probabilities"]
    assert sum(chances[2:]) == pytest.approx(1)


def test_many_levels_of_a_few_rows_each_are_still_learned(daemon):
    rows = [{"kind": f"k{at % 40}", "class": f"c{at % 40}"} for at in range(200)]
    assert held_out(grow(daemon, rows))["accuracy"] > 0.9


def test_a_column_of_names_does_not_crowd_out_the_others(daemon, forest):
    job = grow(daemon, [row | {"who": f"person {at}"} for at, row in enumerate(ROWS)])
    assert summary_of(daemon, job)["importances"]["who"] < 0.05
    assert held_out(job)["accuracy"] > held_out(forest)["accuracy"] - 0.05


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_most_classes(daemon, criterion):
    rows = [{"x": at % 256, "class": f"c{at % 256}"} for at in range(1024)]
    params = {"trees": 3, "splits": "exact", "criterion": criterion, "bootstrap": False}
    job = grow(daemon, rows, params, validation=0)
    assert accuracy(answers(daemon, job, rows[:256])["predictions"], rows[:256]) == 1
    stump = grow(daemon, rows, {"trees": 3, "max_depth": 1, "criterion": criterion})
    assert sum(answers(daemon, stump, rows[:1])["probabilities"][0]) == pytest.approx(1)


@pytest.mark.parametrize("scale", [2.0**995, 2.0**-1000])
def test_the_scale_of_the_numbers_changes_nothing(daemon, scale):
    plain = [row | {"class": row["x"] + row["y"]} for row in ROWS]
    scaled = changed(plain, **dict.fromkeys(["x", "class"], lambda cell: cell * scale))
    usual, extreme = (
        grow(daemon, rows, {"trees": 10}, task="regression") for rows in (plain, scaled)
    )
    assert held_out(extreme)["r2"] == pytest.approx(held_out(usual)["r2"], abs=0.005)
    assert held_out(usual)["r2"] > 0.95
    said = [cell / scale for cell in answers(daemon, extreme, scaled)["predictions"]]
    assert said == pytest.approx(answers(daemon, usual, plain)["predictions"], abs=0.1)
