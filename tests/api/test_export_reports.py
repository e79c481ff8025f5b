"""The exports that people read, and the route's options."""

import re
import shutil
import subprocess

import awkward
import pytest
from awkward import LABELS, exported, imported, written
from tables import QUICK

COLUMNS = [
    {"name": "net pay", "type": "number"},
    {"name": "job", "type": "category", "levels": ["cook", "\x1b[2J\\input{x}%"]},
]
TERMS = [("log(`net pay`) / 2e-07", [1.5, -2]), ('is(job, "\x1b[2J\\input{x}%")', [0, 3])]


@pytest.fixture(scope="module")
def by_hand(daemon):
    return imported(daemon, written(COLUMNS, TERMS, classes=["no", "yes"]))


@pytest.fixture(scope="module")
def hamming(daemon):
    points = [
        {"name": "wary }", "positive": LABELS[1], "max_fpr": 0.3},
        {"name": "costly", "costs": [[0, 1, 4], [2, 0, 1], [9, 1, 0]]},
    ]
    return awkward.train(daemon, {**QUICK["ova"], "decoder": "hamming"}, operating_points=points)


def test_the_text_has_all_that_a_prediction_needs(daemon, by_hand):
    lines = [line.strip() for line in exported(daemon, by_hand, "text").decode().splitlines()]
    assert {
        "term[0] = log(`net pay`) / 2e-07",
        'term[1] = is(job, "<U+001B>[2J\\input{x}%")',
        'score("no") = 0 + 1.5 * term[0]',
        'score("yes") = 0.25 - 2 * term[0] + 3 * term[1]',
        "The prediction is the likeliest class.",
        "`net pay` = -1.5",
        "a / b is 1 if b is 0.",
    } <= set(lines)


def test_the_text_gives_votes_and_operating_points(daemon, hamming):
    summary = daemon.get(hamming).json()["summary"]
    threshold = daemon.get(f"{hamming}/operating-points/wary%20%7D").json()["threshold"]
    text = exported(daemon, hamming, "text", operating_point="wary }").decode()
    assert float(re.search(r"is at least (\S+),", text)[1]) == threshold
    vote = re.search(r"vote\[0\] = .*tanh\(\(term\[0\] (.) (\S+)\) / (\S+)\)", text)
    member = summary["subproblems"][0]
    assert (-float(vote[1] + vote[2]), float(vote[3])) == (member["centre"], member["scale"])
    costs = exported(daemon, hamming, "text", operating_point="costly").decode()
    assert f'cost("{LABELS[0]}") = 0 + 2 * p("yes\'""<U+000A>--") + 9 * p("{LABELS[2]}")' in costs


def test_latex_keeps_text_as_text(daemon, by_hand):
    source = " ".join(exported(daemon, by_hand, "latex").decode().split())
    assert r"\mathrm{term}_{0} = \mathrm{log}(\column{net pay}) / (2{\times}10^{-7})" in source
    assert r"\level{\codepoint{001B}[2J\textbackslash{}input\{x\}\%}" in source


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(daemon, hamming, tmp_path):
    source = exported(daemon, hamming, "latex", operating_point="wary }")
    (tmp_path / "model.tex").write_bytes(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "model.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]


def test_it_downloads_under_the_models_id(daemon, by_hand):
    headers = daemon.get(f"{by_hand}/export", format="latex").headers
    assert headers["Content-Disposition"] == f'attachment; filename="{by_hand.split("/")[2]}.tex"'
    assert headers["Content-Type"] == "text/plain; charset=utf-8"


def test_bad_options_are_named(daemon, by_hand):
    path = f"{by_hand}/export"
    assert "latex" in daemon.get(path, format="latx").error(422, "invalid_parameter")["hint"]
    for option in ("keep", "held_out"):
        refusal = daemon.get(path, format="text", **{option: "true"})
        assert refusal.error(422, "invalid_parameter")["field"] == option
    absent = daemon.get(path, format="text", operating_point="absent")
    assert absent.error(404, "not_found")["field"] == "operating_point"
    daemon.get("/models/absent/export").error(404, "not_found")


def test_an_alias_exports_with_its_operating_point(daemon, hamming):
    alias = {"model": hamming.split("/")[2], "operating_point": "costly"}
    daemon.request("PUT", "/aliases/exported", alias).json(201)
    for query in ({}, {"operating_point": "wary }"}):
        direct = exported(daemon, hamming, "text", **{"operating_point": "costly", **query})
        assert exported(daemon, "/models/exported", "text", **query) == direct
    assert daemon.delete("/aliases/exported").status == 204
