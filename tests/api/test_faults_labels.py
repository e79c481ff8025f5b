"""Targets as people write them."""

import random

import pytest
from faults import changed, fit, predict, warned
from tables import QUICK, to_csv


def clusters(labels, count=120, seed=1):
    """Each label has a range of x to itself, with wide gaps between."""
    draw = random.Random(seed)
    places = [at % len(labels) for at in range(count)]
    return [{"x": round(3 * at + draw.random(), 3), "class": labels[at]} for at in places]


def centres(labels):
    return [{"x": 3 * at + 0.5, "class": label} for at, label in enumerate(labels)]


LABELS = {  # in the order of `classes`
    "signs": ["-1", "+1"],
    "gaps": ["-5", "2", "10"],
    "decimals": ["0.5", "1.0", "2.50"],
    "zeros": ["001", "01", "1"],
    "booleans": ["False", "True"],
    "text": ["None", 'a "b", c', "né"],
    "64 bits": ["9007199254740992", "9007199254740993", "18446744073709551615"],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_as_written(daemon, params, kind):
    labels = LABELS[kind][::-1]
    job = fit(daemon, clusters(labels), params)
    answer = predict(daemon, job, centres(labels))
    assert answer["classes"] == LABELS[kind] and answer["predictions"] == labels
    assert answer["metrics"]["accuracy"] == 1 and answer["warnings"] == []
    assert not warned(job, "classes_merged") and not warned(job, "digits_lost")


@pytest.mark.parametrize(
    ("usual", "other"), [(["0", "1"], ["0.0", "1.00"]), (["false", "true"], ["FALSE", "True"])]
)
def test_two_spellings_of_a_label_are_one_class(daemon, params, usual, other):
    job = fit(daemon, clusters(other, 30, seed=2) + clusters(usual), params)
    assert list(warned(job, "classes_merged")) == ["class"]
    answer = predict(daemon, job, centres(other))
    assert answer["classes"] == answer["predictions"] == usual
    assert answer["metrics"]["confusion"] == [[1, 0], [0, 1]] and answer["warnings"] == []


def test_spellings_stay_apart_on_request(daemon, params):
    labels = ["1.1", "1.10"]
    dataset = daemon.upload(to_csv(clusters(labels)), types="class:category")
    job = daemon.train(dataset=dataset, target="class", params=params)
    assert predict(daemon, job, centres(labels))["predictions"] == labels


def test_a_long_label_is_not_taken_for_its_neighbour(daemon, params):
    job = fit(daemon, clusters(["9007199254740992", "5"]), params)
    answer = predict(daemon, job, centres(["9007199254740993", "5"]))
    assert answer["metrics"]["accuracy"] == 0.5 and warned(answer, "unknown_class")


@pytest.mark.parametrize(
    ("labels", "blanks"), [(["no", "yes"], ["", " ", "NA", "?"]), (["0", "1"], ["", "-", "inf"])]
)
def test_rows_without_a_label_are_predicted_but_not_learned(daemon, params, labels, blanks):
    unlabelled = [{"x": 3.5, "class": blank} for blank in blanks]
    job = fit(daemon, unlabelled + clusters(labels), params)
    assert warned(job, "missing_target")["class"]["message"].startswith(f"{len(blanks)} of")
    answer = predict(daemon, job, centres(labels) + unlabelled[:1])
    clean = predict(daemon, fit(daemon, clusters(labels), params), centres(labels))
    assert answer["classes"] == labels and answer["predictions"] == labels + labels[1:]
    assert answer["probabilities"][:2] == clean["probabilities"]
    assert answer["metrics"]["confusion"] == [[1, 0], [0, 1]]


def test_a_target_with_no_labels_or_one_class_is_refused(daemon):
    for labels in ([""], ["", "only"], ["1", "1.0"]):
        request = {"dataset": daemon.upload(to_csv(clusters(labels))), "target": "class"}
        assert daemon.post("/jobs", request).error(422, "bad_target")["column"] == "class"


@pytest.mark.parametrize("held_out", [{}, {"validation": 0.3, "test": 0.3}], ids=["own", "shares"])
def test_classes_of_one_or_two_rows_are_kept_and_reported(daemon, params, held_out):
    rare = [{"x": -9, "class": "once"}, {"x": 12, "class": "twice"}, {"x": 13, "class": "twice"}]
    job = fit(daemon, rare + clusters(["a", "b"]), params, **held_out)
    assert warned(job, "rare_classes")["class"]["message"].startswith("2 of the 4 classes")
    answer = predict(daemon, job, centres(["a", "b"]) + rare)
    assert answer["classes"] == ["a", "b", "once", "twice"]
    assert answer["predictions"][:2] == ["a", "b"]
    assert [sum(row) for row in answer["probabilities"]] == pytest.approx([1] * 5)
    assert answer["probabilities"][2][2] > answer["probabilities"][1][2]


def test_the_only_positive_row_is_trained_on(daemon, params):
    rows = [*clusters(["usual"], 60), {"x": 9, "class": "odd"}]
    job = fit(daemon, rows, params, validation=0.5)
    usual, odd = predict(daemon, job, [rows[0], rows[-1]])["probabilities"]
    assert usual[0] < 0.5 and odd[0] > usual[0]


AMOUNTS = {
    "fractions": lambda x: x * 1.5,
    "prices": lambda x: round(x * 1e5),
    "few fractions": lambda x: round(x * 3, 1),
}


@pytest.mark.parametrize("kind", AMOUNTS)
def test_a_continuous_target_is_sent_to_regression(daemon, params, kind):
    rows = [row | {"class": AMOUNTS[kind](row["x"])} for row in clusters(["any"], 200)]
    for table in (to_csv(rows), to_csv(rows, ";").replace(b".", b",")):
        request = {"dataset": daemon.upload(table), "target": "class", "params": params}
        error = daemon.post("/jobs", request).error(422, "bad_target")
        assert "continuous" in error["message"] and "regression" in error["hint"]


def test_many_whole_numbers_are_classes_with_a_warning(daemon):
    job = fit(daemon, clusters(list(range(18, 50)), 130), QUICK["ova"] | {"generations": 1})
    assert "regression" in warned(job, "numbers_as_classes")["class"]["message"]


def test_groups_with_64_bit_ids_stay_distinct(daemon, params):
    """As doubles, these ids would be one group, and no row could be held out."""
    rows = [row | {"user": 2**63 + at // 6} for at, row in enumerate(clusters(["a", "b"]))]
    job = fit(daemon, rows, params, group="user", test=0.25)
    assert job["result"]["metrics"]["test"]["confusion"] == [[15, 0], [0, 15]]
    assert job["warnings"] == []
    kept = predict(daemon, job, changed(rows[::6], user=str), keep="user")["kept"]
    assert kept == {"user": [str(2**63 + at) for at in range(20)]}
