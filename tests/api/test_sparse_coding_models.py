"""What a sparse coding model says of a row, and how it is stored."""

import base64
import math
import random
import re
from array import array
from statistics import fmean

import pytest
from coding_models import as_rows, document, draw_bars, names_of, posterior
from planted import bars
from pytest import approx
from tables import from_csv, to_csv

PAIR = [[1, 0], [0.5, 1]]
FOUR = [[1, 0, 0.3, 0.1, 0.9], [0.5, 1, 0.1, 0, 0.2], [0.1, 0.7, 1.2, 0.4, 0], [0.3, 0, 0, 1.5, 1]]
ROWS_OF_FOUR = [
    [1.4, 1.1, 0.2, 0.3, 1],
    [0.2, -0.3, 0.1, 1.7, 0.8],
    [1.4, None, 1.2, None, 1],
    [None, None, None, 1.2, None],
    [None] * 5,
]
BARS = bars(4).tolist()
KINDS = [
    {"prior": prior, "inference": inference}
    for prior in ("bernoulli", "spike_and_slab")
    for inference in ("truncation", "sampling", "evolution")
]
KINDS += [{"superposition": name} for name in ("maximum", "signed_maximum", "occlusion")]
HEAVY = [{"prior": prior, "inference": "sampling"} for prior in ("laplace", "cauchy")]


def label(kind):
    return "-".join(kind.values())


def imported(daemon, saved):
    return f"/models/{daemon.post('/models', saved).json(201)['id']}"


def predict(daemon, model, cells):
    return daemon.post(f"{model}/predict", {"rows": as_rows(cells)}).json()


def with_gaps(cells, chance):
    draw = random.Random(1)
    return [[None if draw.random() < chance else cell for cell in row] for row in cells]


def mean_square(one, other):
    pairs = [pair for rows in zip(one, other, strict=True) for pair in zip(*rows, strict=True)]
    return fmean((a - b) ** 2 for a, b in pairs)


@pytest.mark.parametrize(
    ("kind", "log_likelihood", "member", "means"),
    [
        ({}, -2.317968, "codes", [0.296834, 0.784230]),
        ({"superposition": "maximum"}, -2.221069, "codes", [0.361774, 0.804157]),
        ({"prior": "spike_and_slab"}, -3.512995, "activations", [0.236424, 0.611007]),
    ],
)
def test_the_posteriors_of_two_causes(daemon, kind, log_likelihood, member, means):
    reply = predict(daemon, imported(daemon, document(PAIR, **kind)), [[1, 1]])
    assert reply["free_energies"] == approx([log_likelihood], abs=1e-5)
    assert reply[member][0] == approx(means, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS + HEAVY, ids=label)
def test_predictions_are_posterior_means_given_the_known_cells(daemon, kind):
    saved = document(FOUR[:2] if kind in HEAVY else FOUR, **kind)
    if kind.get("prior") == "spike_and_slab":
        saved["fitted"]["pi"] = [0.1, 0.2, 0.3, 0.5]
    if kind.get("superposition") == "signed_maximum":
        saved["fitted"]["dictionary"] = [*FOUR[:3], [0.4, -0.5, 0, 1.5, -1]]
    cells = [*ROWS_OF_FOUR[:2], [1.4, 1.1, None, None, 1]] if kind in HEAVY else ROWS_OF_FOUR
    reply = predict(daemon, imported(daemon, saved), cells)
    sampled = kind.get("inference") == "sampling"
    members = {"codes", "reconstruction", "activations"} & set(reply)
    assert len(members) == 2 + (kind.get("prior") == "spike_and_slab")
    for index, row in enumerate(cells):
        exact = posterior(saved["fitted"], row)
        for member in members if sampled else [*members, "free_energies"]:
            assert reply[member][index] == approx(exact[member], abs=0.07 if sampled else 1e-4)
        clean = reply["reconstruction"][index]
        assert reply["filled"][index] == {f"p{i}": clean[i] for i in range(5) if row[i] is None}
        misses = [(y - f) ** 2 for y, f in zip(row, clean, strict=True) if y is not None]
        assert reply["squared_errors"][index] == approx(fmean(misses or [0]))
    assert reply["metrics"]["reconstruction_mse"] == approx(fmean(reply["squared_errors"]))
    assert reply["metrics"]["free_energy"] == approx(fmean(reply["free_energies"]))


@pytest.mark.parametrize("inference", ["truncation", "sampling", "evolution"])
def test_bars_are_denoised_and_their_gaps_filled(daemon, inference):
    _, clean, noisy = draw_bars(BARS, 60)
    model = imported(daemon, document(BARS, 2, inference=inference, sweeps=60, burn_in=20))
    assert mean_square(predict(daemon, model, noisy)["reconstruction"], clean) < 0.5
    assert mean_square(predict(daemon, model, with_gaps(noisy, 0.25))["reconstruction"], clean) < 2


@pytest.mark.parametrize("kind", KINDS + HEAVY, ids=label)
def test_a_row_is_answered_alike_wherever_it_stands(daemon, kind):
    noisy = draw_bars(BARS, 70, sigma=6)[2]
    cells = noisy[:50] + with_gaps(noisy[50:], 0.2)
    search = {"candidates": 5, "most_active": 3, "sweeps": 12, "burn_in": 2, "states": 6}
    model = imported(daemon, document(BARS, 6, **kind, **search))
    whole, backwards = (predict(daemon, model, rows) for rows in (cells, cells[::-1]))
    for member in ("codes", "reconstruction", "free_energies"):
        assert backwards[member][::-1] == whole[member]
    for index in (37, 61):
        assert predict(daemon, model, [cells[index]])["codes"] == [whole["codes"][index]]


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_units_do_not_matter(daemon, unit):
    scaled = [[unit * cell for cell in row] for row in PAIR]
    reply = predict(daemon, imported(daemon, document(scaled, unit / 2)), [[unit, unit]])
    assert reply["codes"][0] == approx([0.296834, 0.784230], abs=1e-5)
    assert reply["free_energies"][0] == approx(-2.317968 - 2 * math.log(unit), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS + HEAVY, ids=label)
def test_extreme_models_and_cells_get_finite_answers(daemon, kind):
    twins = [[1, 0], [1, 0], [0, 0]]
    for sigma in (1e-100, 1, 1e100):
        model = imported(daemon, document(twins, sigma, sweeps=9, burn_in=1, **kind))
        reply = predict(daemon, model, [[1e308, -1e308], [0, 0], [1, None], [5e-324, 1e20]])
        numbers = sum(reply["codes"] + reply["reconstruction"], reply["free_energies"])
        assert all(map(math.isfinite, numbers + reply["squared_errors"]))


def test_csv_has_the_same_numbers_and_whole_rows(daemon):
    model = imported(daemon, document(PAIR, prior="spike_and_slab"))
    cells = [[1, 1], [None, 2]]
    reply = predict(daemon, model, cells)
    rows = from_csv(daemon.post(f"{model}/predict?format=csv", to_csv(as_rows(cells))).body)
    assert {name: float(cell) for name, cell in rows[1].items()} == {
        **{f"code_{i + 1}": reply["codes"][1][i] for i in range(2)},
        **{f"reconstruction_p{i}": reply["reconstruction"][1][i] for i in range(2)},
        "filled_p0": reply["filled"][1]["p0"],
        "filled_p1": 2,
        "squared_error": reply["squared_errors"][1],
        "free_energy": reply["free_energies"][1],
        **{f"activation_{i + 1}": reply["activations"][1][i] for i in range(2)},
    }


def test_the_summary_and_the_export_give_back_the_model(daemon):
    curve = [{"free_energy": -9.5, "temperature": 2}, {"free_energy": -7.25, "temperature": 1}]
    model = imported(daemon, document(BARS, 2, shape=[4, 4], free_energy_curve=curve))
    summary = daemon.get(model).json()["summary"]
    assert summary == {
        "prior": "bernoulli",
        "superposition": "linear",
        "inference": "truncation",
        "causes": 8,
        "dictionary": BARS,
        "sigma": 2,
        "pi": 0.2,
        "pi_by_cause": [0.2] * 8,
        "shape": [4, 4],
        "free_energy": -7.25,
        "free_energy_curve": curve,
    }
    copy = imported(daemon, daemon.get(f"{model}/export").json())
    assert daemon.get(copy).json()["summary"] == summary
    cells = draw_bars(BARS, 5)[2]
    assert predict(daemon, copy, cells) == predict(daemon, model, cells)


def test_a_large_dictionary_is_stored_in_base64_and_listed_in_part(daemon):
    draw = random.Random(1)
    dictionary = [[draw.choice([-1, 1]) for _ in range(512)] for _ in range(260)]
    packed = base64.b64encode(array("d", [w for row in dictionary for w in row])).decode()
    saved = document(dictionary, pi=0.01)
    saved["fitted"]["dictionary"] = packed
    model = imported(daemon, saved)
    summary = daemon.get(model).json()["summary"]
    assert summary["causes"] == 260 and summary["dictionary"] == dictionary[:256]
    assert daemon.get(f"{model}/export").json()["fitted"]["dictionary"] == packed
    assert predict(daemon, model, dictionary[-1:])["codes"] == [approx([0] * 259 + [1], abs=1e-6)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "of version 1"),
        ({"prior": "normal"}, "one of bernoulli, spike_and_slab, laplace, cauchy"),
        ({"dictionary": []}, "dictionary must have"),
        ({"dictionary": [[1, 0], [1]]}, "each of the 2 columns"),
        ({"dictionary": [[1, 0], [1, "2"]]}, "each of the 2 columns"),
        ({"dictionary": "AAAA"}, "each of the 2 columns"),
        ({"dictionary": base64.b64encode(array("d", [1, 0, math.nan, 1])).decode()}, "entries"),
        ({"sigma": 0}, "sigma must be"),
        ({"sigma": None}, "sigma must be"),
        ({"pi": 1}, "pi must be"),
        ({"pi": [0.1]}, "pi must be"),
        ({"candidates": 3}, "candidates"),
        ({"most_active": 0}, "most_active"),
        ({"inference": "sampling", "sweeps": 10**9, "burn_in": 0}, "sweeps"),
        ({"inference": "sampling", "sweeps": 5, "burn_in": 5}, "sweeps"),
        ({"prior": "laplace"}, "sampl"),
        ({"prior": "spike_and_slab", "superposition": "maximum"}, "(?i)bernoulli"),
        ({"superposition": "maximum", "dictionary": [[1, -1], [0, 1]]}, "from 0"),
        ({"superposition": "occlusion"}, "masks must have"),
        ({"superposition": "occlusion", "masks": [[1, 0]]}, "dictionary's 2 causes"),
        ({"superposition": "occlusion", "masks": [[1, 0], [2, 0]]}, "from 0 to 1"),
        ({"shape": [2, 2]}, "each of the 2 columns"),
        ({"shape": [2]}, "shape must list"),
        ({"free_energy_curve": [1]}, "free_energy_curve"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(daemon, change, words):
    saved = document(PAIR)
    saved["fitted"] |= change
    error = daemon.post("/models", saved).json(422)["error"]
    assert error["field"].startswith("fitted") and re.search(words, error["message"])


def test_a_column_of_categories_is_refused(daemon):
    saved = document(PAIR)
    saved["columns"][1] |= {"type": "category", "levels": ["a"]}
    assert names_of(PAIR)[1] in daemon.post("/models", saved).json(422)["error"]["message"]
