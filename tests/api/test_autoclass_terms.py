"""The terms that AutoClass chooses for columns, and those that users ask for."""

import datetime
import math
import random

import pytest
from pytest import approx
from tables import to_csv


def awkward(count=300):
    draw = random.Random(3)
    start = datetime.date(2024, 1, 1)
    return [
        {
            "id": index,
            "email": f"user{index}@example.org",
            "street": f"s{draw.randrange(150)}",
            "day": (start + datetime.timedelta(draw.randrange(700))).isoformat(),
            "same": 5,
            "kind": "only",
            "empty": "",
            "flag": draw.choice(["x", ""]),
            "stars": draw.randint(1, 5),
            "age": round(draw.gauss(40, 3)),
            "income": round(draw.lognormvariate(10, 1), 2),
            "visits": max(0, round(draw.lognormvariate(2, 1)) - 1),
            "huge": draw.gauss(0, 1e200),
            "tiny": draw.gauss(0, 1e-200),
            "offset": 1e12 + draw.gauss(0, 1),
            "gappy": round(draw.gauss(0, 1), 1) if index % 4 else "",
        }
        for index in range(count)
    ]


@pytest.fixture(scope="module")
def table(daemon):
    return daemon.upload(to_csv(awkward()))


def fit(daemon, terms=None, tries=8, **request):
    params = {"tries": tries, "terms": terms}
    job = daemon.train(learner="autoclass", params=params, seed=1, **request)
    return job, daemon.get(f"/models/{job['result']['model']}").json()["summary"]


def test_awkward_columns_of_noise_make_one_class(daemon, table):
    job, summary = fit(daemon, dataset=table)
    terms = summary["column_terms"]
    left_out = ["id", "email", "street", "day", "same", "kind", "empty"]
    assert list(summary["ignored"]) == left_out
    assert [(one["code"], one["column"]) for one in job["warnings"]] == [
        ("column_ignored", name) for name in left_out
    ]
    assert terms["flag"] == terms["stars"] == {"model": "single_multinomial"}
    assert terms["age"] == approx({"model": "single_normal_cn", "error": 0.2})
    assert terms["gappy"] == approx({"model": "single_normal_cm", "error": 0.02})
    logarithmic = {name: term["zero_point"] for name, term in terms.items() if "rel_error" in term}
    assert logarithmic == {"income": 0, "visits": -1}
    (only,) = summary["classes"]
    spreads = {trait["column"]: trait.get("sd") for trait in only["columns"]}
    assert [spreads["huge"] / 1e200, spreads["tiny"] / 1e-200, spreads["offset"]] == approx(
        [1, 1, 1], rel=0.15
    )

    _, again = fit(daemon, terms, dataset=table)
    assert again["log_score"] == approx(summary["log_score"], abs=0.01)


def test_classes_of_unequal_size_are_not_taken_for_skew(daemon):
    draw = random.Random(1)
    rows = [{"x": draw.gauss(draw.choices([4, 20, 60], [8, 2, 1])[0], 1)} for _ in range(2000)]
    _, summary = fit(daemon, rows=rows)
    assert "zero_point" not in summary["column_terms"]["x"]
    assert [one["columns"][0]["mean"] for one in summary["classes"]] == approx([4, 20, 60], abs=0.2)


def test_a_stray_value_hides_no_classes_or_else_is_warned_of(daemon):
    draw = random.Random(1)
    rows = [{"x": draw.gauss(index % 2 * 10, 1), "y": draw.gauss(0, 1)} for index in range(300)]
    job, summary = fit(daemon, rows=[*rows, {"x": -999999, "y": 0}], tries=24)
    assert [one["weight"] for one in summary["classes"][:2]] == approx([150, 150], abs=4)
    assert job["warnings"] == []
    job, _ = fit(daemon, rows=[*rows, {"x": -1e30, "y": 0}], tries=1)
    assert [(one["code"], one["column"]) for one in job["warnings"]] == [("error_raised", "x")]


def test_a_slope_within_classes_makes_a_block_and_one_between_them_does_not(daemon):
    draw = random.Random(2)
    rows = []
    for _ in range(400):
        centre, shared = draw.choice([0, 12, 24]), draw.gauss(0, 1)
        rows.append(
            {name: round(centre + draw.gauss(0, 1), 1) for name in "pq"}
            | {name: round(shared + draw.gauss(0, 0.4), 1) for name in "abc"}
        )
    _, summary = fit(daemon, tries=20, rows=rows)
    assert [term.get("block") for term in summary["column_terms"].values()] == [None, None, 1, 1, 1]
    assert len(summary["classes"]) == 3


def test_each_choice_can_be_overridden(daemon, table):
    wishes = {
        "day": "normal",
        "street": {"model": "single_multinomial"},
        "stars": {"error": 0.1},
        "age": {"zero_point": 10, "rel_error": 0.01},
        "income": {"model": "single_normal_cm", "error": 1e-9},
        "visits": "ignore",
        "huge": {"block": 7},
        "tiny": {"model": "multi_normal_cn", "block": 7},
        "offset": "multi_normal",
        "same": "multi_normal",
    }
    job, summary = fit(daemon, wishes, tries=1, dataset=table)
    terms = summary["column_terms"]
    assert terms["street"]["model"] == "single_multinomial"
    assert terms["stars"] == approx({"model": "single_normal_cn", "error": 0.1})
    assert terms["age"] == approx({"model": "single_normal_cn"} | wishes["age"])
    assert terms["income"]["model"] == "single_normal_cm" and terms["visits"]["model"] == "ignore"
    assert terms["huge"]["block"] == terms["tiny"]["block"] == 1
    assert terms["offset"]["model"] == "single_normal_cn", "its partner is constant"
    assert ("error_raised", "income") in [(w["code"], w["column"]) for w in job["warnings"]]
    reply = daemon.post(f"/models/{job['result']['model']}/predict", {"rows": [{"age": 40}]}).json()
    filled = reply["filled"][0]
    assert "2024-09" < filled["day"] < "2025-04" and filled["id"] is None
    assert math.isfinite(filled["huge"])


def request(table, terms):
    return {"learner": "autoclass", "dataset": table, "params": {"terms": terms}}


@pytest.mark.parametrize(
    ("column", "wish", "complaint"),
    [
        ("agee", "normal", "is not an input"),
        ("age", 3, "needs a model's name"),
        ("age", "gaussian", "single_normal_cn"),
        ("age", {"eror": 1}, 'did you mean "error"'),
        ("age", {"error": 0}, "above 0"),
        ("age", {"error": 1, "zero_point": 0}, "takes rel_error and not error"),
        ("age", {"model": "multinomial", "error": 1}, "takes no error"),
        ("age", {"model": "normal", "block": 1}, "needs the model multi_normal"),
        ("age", "multi_normal", "a block of 1"),
        ("street", "log_normal", "holds categories"),
    ],
)
def test_a_bad_term_is_refused_at_submission(daemon, table, column, wish, complaint):
    error = daemon.post("/jobs", request(table, {column: wish})).json(422)["error"]
    assert complaint in error["message"] and error["column"] == column
    assert error["field"].startswith(f"params.terms.{column}")


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"visits": "log_normal"}, "goes down to 0"),
        ({"stars": {"error": 0.5}}, "error must be under 0.4"),
        ({"gappy": "single_normal_cn"}, "missing in 75 of the rows"),
        ({"gappy": "multi_normal", "age": "multi_normal"}, "multi_normal cannot"),
    ],
)
def test_a_term_that_the_rows_do_not_suit_fails_the_job(daemon, table, terms, complaint):
    error = daemon.wait(daemon.submit(**request(table, terms)))["error"]
    assert complaint in error["message"] and error["column"] == next(iter(terms))


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ({"rows": [{"x": 1, "k": "a"}] * 9}, '"x" has only one value'),
        ({"rows": [{"k": "a"}, {"k": "b"}] * 9}, 'only "k" is left'),
        ({"rows": [{"x": 1}, {"x": 2}]}, "needs 3 training rows"),
        ({"rows": [{"x": x, "w": 0.1} for x in range(10)], "weight": "w"}, "these come to 1"),
    ],
)
def test_a_table_with_nothing_to_learn_from_says_why(daemon, more, complaint):
    assert complaint in daemon.wait(daemon.submit(learner="autoclass", **more))["error"]["message"]
