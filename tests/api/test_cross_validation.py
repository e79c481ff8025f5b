"""Cross-validation, held to plain jobs that are given each fold as their test rows."""

import random
import statistics
from collections import Counter

import pytest
from events import data, history
from harness import until
from interrupted import BRIEF, OFTEN, essence, sql
from tables import CLASSES, ENDLESS, bands, to_csv

ROWS = bands(200, seed=51, noise=0.3)


def train(daemon, rows, **request):
    request = {"target": "class", "params": BRIEF["ova"], **request}
    return daemon.train(dataset=daemon.upload(to_csv(rows)), **request)


def report(job):
    return job["result"]["metrics"]["cross_validation"]


def assert_is_a_plain_job(daemon, fold, fitted, scored, **request):
    job = train(daemon, fitted, test=daemon.upload(to_csv(scored)), **request)
    expected = job["result"]["metrics"]["test"]
    shared = fold.keys() - {"training_rows", "nodes", "stop_reason"}
    assert len(shared) >= 3
    assert {name: fold[name] for name in shared} == {name: expected[name] for name in shared}


@pytest.mark.parametrize(
    "more",
    [
        {"params": BRIEF["boosted"]},
        {"params": BRIEF["ova"], "validation": 0.25, "class_weight": "balanced"},
        {"params": BRIEF["ecoc"], "weight": "w"},
        {"params": BRIEF["boosted"], "task": "regression", "target": "z", "validation": 0.2},
    ],
    ids=["boosted", "ova", "ecoc", "regression"],
)
def test_each_fold_is_a_plain_job_that_never_saw_its_rows(daemon, more):
    """Three groups of different sizes make three folds that can be told apart."""
    sites = [0] * 50 + [1] * 70 + [2] * 80
    random.Random(1).shuffle(sites)
    rows = [row | {"site": f"s{sites[i]}", "w": 1 + i % 3} for i, row in enumerate(ROWS)]
    result = report(train(daemon, rows, group="site", cross_validation=3, **more))
    assert (result["split"], result["rows"]) == ("grouped", 200)
    for fold in result["folds"]:
        site = {50: "s0", 70: "s1", 80: "s2"}[fold["rows"]]
        others = [row for row in rows if row["site"] != site]
        own = [row for row in rows if row["site"] == site]
        assert_is_a_plain_job(daemon, fold, others, own, group="site", **more)


def test_ordered_folds_are_fitted_on_the_past_alone(daemon):
    days = random.Random(2).sample(range(200), 200)
    rows = [row | {"day": day} for row, day in zip(ROWS, days, strict=True)]
    request = {"order_by": "day", "validation": 0.2}
    result = report(train(daemon, rows, cross_validation=3, **request))
    assert (result["split"], result["rows"]) == ("ordered", 150)
    for fold, start in zip(result["folds"], (50, 100, 150), strict=True):
        past = [row for row in rows if row["day"] < start]
        block = [row for row in rows if start <= row["day"] < start + 50]
        assert_is_a_plain_job(daemon, fold, past, block, **request)


def test_folds_are_stratified_and_summed_up_and_leave_the_model_alone(daemon):
    job = train(daemon, ROWS, cross_validation=5)
    result = report(job)
    assert (result["split"], result["rows"], len(result["folds"])) == ("stratified", 200, 5)
    for index, label in enumerate(CLASSES):
        counts = [sum(fold["confusion"][index]) for fold in result["folds"]]
        assert sum(counts) == Counter(row["class"] for row in ROWS)[label]
        assert max(counts) - min(counts) <= 1
    assert len(result["mean"]) == 5
    for name, mean in result["mean"].items():
        values = [fold[name] for fold in result["folds"]]
        assert mean == pytest.approx(statistics.mean(values))
        assert result["std"][name] == pytest.approx(statistics.stdev(values))
    points = data(history(daemon, job["id"]), "curve", axis="fold")
    assert [point["validation"] for point in points] == [f["accuracy"] for f in result["folds"]]

    summary, metrics, answers = essence(daemon, job)
    assert metrics.pop("cross_validation") == result
    assert (summary, metrics, answers) == essence(daemon, train(daemon, ROWS))
    assert report(train(daemon, ROWS, cross_validation=5, seed=2)) != result
    exported = daemon.get(f"/models/{job['result']['model']}/export", format="json").body
    assert daemon.post("/models", exported).json(201)["metrics"]["cross_validation"] == result


def test_groups_take_away_what_only_copies_of_a_row_could_teach(daemon):
    """A badge gives away whose row it is, and says nothing of a stranger's class."""
    people = [{"who": f"p{i}", "badge": f"b{i}", "class": "ab"[i % 2]} for i in range(12)]
    request = {"ignore": ["who"], "params": BRIEF["boosted"], "cross_validation": 3}
    assert report(train(daemon, people * 15, **request))["mean"]["accuracy"] > 0.9
    assert report(train(daemon, people * 15, group="who", **request))["mean"]["accuracy"] == 0.5


def test_test_rows_and_a_lone_row_of_a_class_are_in_no_fold(daemon):
    job = train(daemon, [*ROWS, ROWS[0] | {"class": "rare"}], cross_validation=2, test=0.25)
    assert "rows_in_no_fold" in [warning["code"] for warning in job["warnings"]]
    left = 201 - job["result"]["metrics"]["test"]["rows"]
    assert report(job)["rows"] == left - 1
    assert all(fold["rows"] + fold["training_rows"] == left for fold in report(job)["folds"])


def test_a_fold_of_one_class_does_not_raise_the_mean_precision(daemon):
    rows = [row | {"class": "ab"[index < 2]} for index, row in enumerate(ROWS[:40])]
    result = report(train(daemon, rows, cross_validation=4))
    mixed = [fold["average_precision"] for fold in result["folds"] if sum(fold["confusion"][1])]
    assert len(mixed) == 2 and max(mixed) < 1
    assert result["mean"]["average_precision"] == pytest.approx(statistics.mean(mixed))


def test_impossible_folds_are_refused(daemon):
    rows = [row | {"site": "ab"[index % 2]} for index, row in enumerate(ROWS[:40])]
    dataset = daemon.upload(to_csv(rows))
    request = {"dataset": dataset, "target": "class", "params": BRIEF["ova"]}
    for more, mentions in (
        ({"cross_validation": 1}, "2"),
        ({"cross_validation": 41}, "41 rows"),
        ({"cross_validation": 3, "group": "site"}, "3 groups, and the table has 2"),
        ({"cross_validation": 2, "validation": dataset}, "training table"),
    ):
        error = daemon.post("/jobs", request | more).error(422, "invalid_parameter")
        assert error["field"] == "cross_validation" and mentions in error["message"]
    job = daemon.wait(daemon.submit(**request, cross_validation=35, test=0.5))
    assert job["error"]["field"] == "cross_validation"


def test_a_time_limit_is_shared_and_a_fold_can_be_cancelled(daemon):
    request = {"params": ENDLESS, "cross_validation": 2}
    job = train(daemon, ROWS, time_limit=0.3, **request)
    assert [fold["stop_reason"] for fold in report(job)["folds"]] == ["time_limit"] * 2
    assert not job["stats"]["reproducible"]
    job = daemon.submit(dataset=daemon.upload(to_csv(ROWS)), target="class", **request)
    until(lambda: daemon.job(job)["progress"]["fraction"] > 0)
    cancelled = daemon.post(f"/jobs/{job}/cancel").json()
    assert cancelled["state"] == "cancelled" and cancelled["progress"]["fraction"] < 1 / 3


@pytest.mark.parametrize("strategy", ["ova", "boosted"])
def test_kills_change_no_figure_and_repeat_no_fold(daemon, launch_faulty, strategy):
    request = {"target": "class", "params": BRIEF[strategy], "cross_validation": 3}
    expected = essence(daemon, train(daemon, ROWS, **request))
    killed = launch_faulty(*OFTEN)
    killed.order("1.stall", "4 0 1")
    job = killed.submit(dataset=killed.upload(to_csv(ROWS)), **request)

    def await_checkpoint_after(fits):
        saved = "SELECT 1 FROM jobs WHERE progress ->> 'fraction' > ?"
        until(lambda: sql(killed, saved, fits / 4 + 1e-9))

    await_checkpoint_after(1)
    killed.kill()
    killed.order("1.stall", "4 0 2")
    killed.start()
    await_checkpoint_after(3)
    killed.kill()
    killed.release()
    killed.start()
    done = killed.succeed(job)
    assert done["stats"]["resumed"] and essence(killed, done) == expected
    # Folds 1 and 2; then 2, 3 and the model; then the model.
    assert killed.log().count("opens beside 0") == 6
    assert [p["step"] for p in data(history(killed, job), "curve", axis="fold")] == [1, 2, 3]
