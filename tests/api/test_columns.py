"""Profiles, and the warnings about ids and leaks."""

import bisect
import collections
import json
import math
import random
import statistics

import pytest
from faults import warned
from tables import to_csv

BRIEF = {"strategy": "boosted", "max_terms": 1, "population": 20, "generations": 1}


def upload(daemon, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return daemon.get(f"/datasets/{daemon.upload(to_csv(rows))}").json()


def assert_exact_parts(profile, values):
    assert (profile["min"], profile["max"]) == (min(values), max(values))
    spread = statistics.stdev(values)
    assert profile["sd"] == pytest.approx(spread, rel=1e-9, abs=0)
    mean = statistics.mean(values)
    assert abs(profile["mean"] - mean) <= 1e-9 * spread + math.ulp(mean)
    edges, counts = profile["histogram"]["edges"], profile["histogram"]["counts"]
    assert edges == sorted(edges) and edges[0] == min(values) and edges[-1] >= max(values)
    bins = collections.Counter(min(bisect.bisect(edges, each), len(counts)) for each in values)
    assert counts == [bins[at] for at in range(1, len(edges))] and len(counts) <= 20


def test_profiles_of_numbers_agree_with_the_standard_library(daemon):
    draw = random.Random(1)
    laws = {
        "normal": lambda: draw.gauss(5, 2),
        "dice": lambda: draw.randint(-1, 4),
        "whole": lambda: draw.randint(0, 980),
        "offset": lambda: 1e9 + draw.random() / 1000,
        "huge": lambda: draw.uniform(-1, 1) * 8e307,
        "tiny": lambda: draw.random() * 1e-300,
        "narrow": lambda: draw.choice([0.1, math.nextafter(0.1, 1)]),
        "gaps": lambda: draw.choice([None, draw.expovariate(1), 0.0, -0.0]),
    }
    columns = {name: [law() for _ in range(500)] for name, law in laws.items()}
    profiles = upload(daemon, **columns)["columns"]
    for profile in profiles:
        values = [each for each in columns[profile["name"]] if each is not None]
        assert_exact_parts(profile, values)
        assert (profile["distinct"], profile["missing"]) == (len(set(values)), 500 - len(values))
        cuts = statistics.quantiles([each / 64 for each in values], n=20, method="inclusive")
        expected = {f"p{at}": 64 * cuts[at // 5 - 1] for at in (5, 25, 50, 75, 95)}
        assert profile["quantiles"] == pytest.approx(expected, rel=1e-12, abs=0)
        assert profile["quantile_stride"] == 1
        assert not profile["constant"] and not profile["distinct_estimated"]
    assert profiles[1]["histogram"]["edges"] == [-1, 0, 1, 2, 3, 4, 5]


def test_profiles_of_categories_and_of_constant_columns(daemon):
    words = [f"w{at}" for at in range(12) for _ in range(at + 1)] + ["é" * 99] * 20 + [""] * 2
    same = {"zero": [0] * 100, "half": [0.5, None] * 50, "word": ["a"] * 100, "none": [None] * 100}
    text, zero, half, word, none = upload(daemon, text=words, **same)["columns"]
    assert (text["distinct"], text["levels"], text["missing"]) == (13, 13, 2)
    commonest = [("é" * 30 + "…", 20)] + [(f"w{at}", at + 1) for at in range(11, 2, -1)]
    assert [(each["level"], each["count"]) for each in text["commonest"]] == commonest
    assert [each["constant"] for each in (text, zero, half, word, none)] == [False] + [True] * 4
    assert (zero["sd"], zero["histogram"]) == (0, {"edges": [0, 1], "counts": [100]})
    assert (half["mean"], half["histogram"]) == (0.5, {"edges": [0.5, 0.5], "counts": [50]})
    assert (none["min"], none["distinct"]) == (None, 0) and "mean" not in none


def test_a_code_for_missing_cells_is_reported(daemon):
    ages = [30, -999, 41, -999, 25]
    wide = [-999, -999, -600, 0, 700]
    dataset = upload(daemon, age=ages, wide=wide, once=[-999, 1, 2, 3, 4])
    assert list(warned(dataset, "missing_code")) == ["age"]
    assert "missing=-999" in warned(dataset, "missing_code")["age"]["message"]


def test_a_line_of_totals_with_no_label_is_reported_once(daemon):
    counts, prices = [3, 1, 4, None, 5, 9], [1.25, 2.5, 1.0, 7.75, 3.0, 4.5]
    totalled = upload(daemon, town=[*"abcdef", ""], count=[*counts, 22], price=[*prices, 20])
    assert [each["code"] for each in totalled["warnings"]] == ["total_row"]
    assert upload(daemon, count=[*counts, 23], price=[*prices, 19])["warnings"] == []


def test_a_long_table_is_sampled_without_falling_into_its_period(daemon):
    rows = 4096 * 132  # several slices, and a stride that is a multiple of the period
    lines = [f"{at},{at % 12},{at % 7 if at % 1000 == 0 else ''}\n" for at in range(rows)]
    dataset = daemon.post("/datasets", ("n,month,rare\n" + "".join(lines)).encode()).json(201)
    n, month, rare = dataset["columns"]
    assert n["distinct_estimated"] and n["distinct"] == pytest.approx(rows, rel=0.05)
    assert n["mean"] == (rows - 1) / 2
    assert n["sd"] == pytest.approx(math.sqrt(rows * (rows + 1) / 12))
    assert n["quantile_stride"] == 132 and sum(n["histogram"]["counts"]) == rows
    assert n["quantiles"]["p25"] == pytest.approx(rows / 4, abs=2 * 132)
    assert (month["distinct"], month["histogram"]["counts"]) == (12, [rows // 12] * 12)
    assert (month["quantiles"]["p5"], month["quantiles"]["p95"]) == (0, 11)
    assert (rare["quantile_stride"], rare["quantiles"]["p50"]) == (1, 3)
    assert list(warned(dataset, "id_like_column")) == ["n"]


def test_a_wide_table_keeps_a_short_record(daemon):
    dataset = upload(daemon, **{f"c{at}": range(at, at + 25) for at in range(3000)})
    assert "histogram" in dataset["columns"][999]
    last = {"name": "c2999", "type": "number", "missing": 0, "min": 2999, "max": 3023}
    assert dataset["columns"][-1] == last | {"constant": False}
    assert len(dataset["warnings"]) == 10 and len(json.dumps(dataset)) < 1e6


def test_ids_are_reported_and_measurements_are_not(daemon):
    draw = random.Random(2)
    count = 400
    ids = {
        "counter": range(count),
        "shuffled": draw.sample(range(5000, 5000 + 4 * count), count),
        "CustomerID": draw.sample(range(10**12), count),
        "token": [f"{draw.getrandbits(64):x}x" for _ in range(count)],
        "repeated_once": [*range(count - 1), 7],
    }
    honest = {
        "length": [draw.gauss(0, 1) for _ in range(count)],
        "paid": draw.sample(range(10**9), count),
        "price": [round(draw.gauss(3e5, 5e3)) for _ in range(count)],
        "sorted": sorted(draw.sample(range(10**9), count)),
        "year": range(1600, 1600 + count),
        "shop_id": [draw.randrange(40) for _ in range(count)],
        "typed": [f"{draw.random():.6f} of it" for _ in range(count)],
    }
    dataset = upload(daemon, **ids, **honest, y=[draw.choice("ab") for _ in range(count)])
    found = warned(dataset, "id_like_column")
    assert list(found) == found["token"]["ignore"] == list(ids)
    assert "ignore=token" in found["token"]["message"]

    request = {"dataset": dataset["id"], "target": "y", "params": BRIEF, "group": "CustomerID"}
    job = daemon.train(**request, ignore=["counter", "price"], test=0.2)
    found = warned(job, "id_like_column")
    assert list(found) == ["shuffled", "token", "repeated_once"]
    assert sum(each["code"] == "id_like_column" for each in job["warnings"]) == 3
    assert found["token"]["ignore"] == ["counter", "price", *found]
    assert not warned(daemon.train(**request, ignore=found["token"]["ignore"]), "id_like_column")


def leaks_found(daemon, targets, laws, copies=1, **request):
    columns = {name: [law(each) for each in targets] * copies for name, law in laws.items()}
    dataset = upload(daemon, **columns, y=targets * copies)
    job = daemon.train(dataset=dataset["id"], target="y", params=BRIEF, **request)
    return list(warned(job, "target_leak"))


def unrelated(draw):
    return {
        "noise": lambda _: draw.random(),
        "name": lambda _: f"n{draw.randrange(3000)}",
        "coarse": lambda _: draw.randrange(5),
        "sparse": lambda _: draw.random() if draw.random() < 0.02 else None,
        "constant": lambda _: 1,
    }


@pytest.mark.parametrize("shares", [[1, 1], [30, 1], [5, 3, 2, 1]], ids=str)
def test_columns_that_give_a_class_away(daemon, shares):
    draw = random.Random(3)
    targets = draw.choices(range(len(shares)), shares, k=1500)
    leaks = {
        "copy": lambda y: f"kind {y}",
        "detail": lambda y: f"kind {y}.{draw.randrange(2)}",
        "recoded": lambda y: (y * 7 + 3) % 5,
        "blurred": lambda y: y + draw.gauss(0, 0.05),
        "refund": lambda y: y and y + draw.random(),
        "closed_on": lambda y: draw.random() if y == 1 else None,
        "reason": lambda y: None if y == 1 else draw.choice("abc"),
    }
    honest = unrelated(draw) | {
        "strong": lambda y: y + draw.gauss(0, 0.3),
        "strong_kind": lambda y: f"k{y if draw.random() < 0.93 else draw.randrange(len(shares))}",
        "often_missing": lambda y: None if draw.random() < (0.9 if y else 0.1) else 1.5,
    }
    assert leaks_found(daemon, targets, leaks | honest) == list(leaks)


def test_columns_that_give_an_amount_away(daemon):
    draw = random.Random(4)
    targets = [draw.lognormvariate(3, 1) for _ in range(1500)]
    leaks = {
        "taxed": lambda y: round(1.2 * y, 2),
        "falling": lambda y: -math.log(y) + draw.gauss(0, 0.005),
        "partly": lambda y: y if draw.random() < 0.8 else None,
        "band": lambda y: "low" if y < 10 else "middle" if y < 40 else "high",
        "bonus": lambda y: draw.random() if y > 50 else None,
    }
    honest = unrelated(draw) | {
        "strong": lambda y: math.log(y) + draw.gauss(0, 0.07),
        "strong_kind": lambda y: f"k{round(math.log(y) + draw.gauss(0, 0.1))}",
        "one_outlier": lambda y: 1e9 if y == max(targets) else draw.random(),
    }
    assert leaks_found(daemon, targets, leaks | honest, task="regression") == list(leaks)


def test_a_category_with_a_large_effect_is_no_leak(daemon):
    draw = random.Random(5)
    targets = [draw.choice([0, 8, 16]) + draw.gauss(0, 1) for _ in range(900)]
    laws = unrelated(draw) | {"plant": lambda y: f"p{round(y / 8)}"}
    assert leaks_found(daemon, targets, laws, task="regression") == []


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(("count", "copies"), [(12, 1), (300, 3), (100, 8)])
def test_few_rows_and_repeated_rows_raise_no_alarm(daemon, task, count, copies):
    draw = random.Random(6)
    targets = [draw.random() if task == "regression" else draw.randrange(2) for _ in range(count)]
    assert leaks_found(daemon, targets, unrelated(draw), copies, task=task) == []
