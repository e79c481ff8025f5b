"""A forest's exports give the served predictions to the last digit, or are refused."""

import base64
import functools
import json
import math
import random
import struct

import awkward
import pytest
from awkward import LABELS, exported, imported, people, strangers
from exported import build_c, check_agreement, read_predictions, run_program
from tables import to_csv

ROWS = people(100) + people(100, seed=2) + strangers()
POINTS = [
    {"name": "wary", "positive": LABELS[1], "max_fpr": 0.3},
    {"name": "costly", "costs": [[0, 1, 4], [2, 0, 1], [9, 1, 0]]},
]
X = {"name": "x", "type": "number"}
K = {"name": "k", "type": "category", "levels": ["p", "q", "rare"]}


@pytest.fixture
def agree(daemon, tmp_path):
    formats = ["c", "python", "onnx"]
    return functools.partial(check_agreement, daemon, tmp_path, formats=formats, error=0)


def grow(daemon, params, **request):
    return awkward.train(daemon, {"trees": 10, **params}, learner="forest", **request)


def text_of(data):
    return base64.b64encode(data).decode()


def number(value):
    return bytes([value]) if value < 128 else bytes([128 + value % 128]) + number(value // 128)


def split(column, cut, missing_left=False, classes=0):
    return number(classes + 1 + 2 * column + missing_left) + number(cut)


def mean(value):
    return b"\0" + struct.pack("<d", value)


def forest_of(columns, cuts, trees, classes=()):
    """The json form of trees given as their stored bytes."""
    document = awkward.written(columns, [], classes, learner="forest")
    document["request"]["learner"] = "forest"
    document["fitted"] = {
        "version": 1,
        "importances": [0] * len(columns),
        "cuts": [text_of(struct.pack(f"<{len(values)}d", *values)) for values in cuts],
        "trees": [text_of(tree) for tree in trees],
    }
    return document


@pytest.mark.parametrize(
    ("params", "query"),
    [
        ({}, {"operating_point": "costly"}),
        ({"max_depth": 3}, {"operating_point": "wary"}),
        ({"splits": "exact", "min_leaf_rows": 2}, {}),
    ],
)
def test_classifiers(daemon, agree, params, query):
    model = grow(daemon, params, operating_points=POINTS)
    assert len(set(agree(model, ROWS, **query))) == 3


@pytest.mark.parametrize("params", [{"splits": "exact"}, {"splits": "random", "max_depth": 4}])
def test_regressions(daemon, agree, params):
    assert len(set(agree(grow(daemon, params, task="regression"), ROWS))) > 50


def test_a_column_of_many_levels_beside_one_that_is_unused(daemon, agree):
    draw = random.Random(1)
    levels = [int(400 * draw.random() ** 2) for _ in range(3000)]
    rows = [{"same": "1", "k": f"k{level}", "y": level % 7} for level in levels]
    dataset = daemon.upload(to_csv(rows))
    job = daemon.train(
        dataset=dataset, learner="forest", task="regression", target="y", params={"trees": 3}
    )
    every = [{"same": "1", "k": f"k{level}"} for level in range(401)]
    assert len(set(agree(f"/models/{job['result']['model']}", every))) > 7


def test_each_kind_of_split_at_its_edge(daemon, agree, tmp_path):
    """Each tree answers in a digit of its own. No float tells 0.1 from the next double."""
    ranks, reverse = bytes([0, 1, 255]), bytes([1, 0, 255])
    trees = [
        ranks + split(1, 0) + mean(0) + mean(5),
        ranks + split(1, 1, missing_left=True) + mean(0) + mean(50),
        ranks + split(1, 2) + mean(0) + mean(500),
        ranks + split(2, 0) + mean(0) + mean(5000),
        reverse + split(2, 0, missing_left=True) + mean(0) + mean(50000),
    ]
    model = imported(daemon, forest_of([X | {"name": "unused"}, X, K], [[], [0.1, 7], []], trees))
    cells = [(0.1, "p"), (math.nextafter(0.1, 1), "q"), (7, "rare"), (1e308, "new"), ("", "")]
    rows = [{"unused": "0", "x": str(x), "k": k} for x, k in cells]
    answers = [10000, 1001, 1001, 1011, 1101]
    assert agree(model, rows, formats=["python", "onnx"]) == answers
    source = exported(daemon, model, "c")
    assert b'"unused"' not in source
    program = build_c(source, tmp_path, "-fsanitize=address,undefined")
    run = run_program([program], rows)
    assert (run.stderr, read_predictions(run.stdout)) == (b"", [[value] for value in answers])


def test_trees_without_a_split(daemon, agree):
    trees = [bytes(3) + leaf for leaf in (bytes([1]), bytes([2, 2, 0, 1, 1, 2]))]
    model = imported(daemon, forest_of([K], [[]], trees, ["no", "yes"]))
    assert agree(model, [{"k": "q"}, {"k": "new"}]) == ["yes", "yes"]


def test_indices_of_many_digits(daemon, agree):
    depth = 17
    tree = b"\1"
    for _ in range(depth):
        tree = split(0, 0, classes=2) + tree + tree
    model = imported(daemon, forest_of([X], [[0]], [tree], ["no", "yes"]))
    assert agree(model, [{"x": "1"}, {"x": "-1"}], formats=["python"]) == ["yes", "yes"]


@pytest.mark.parametrize("format", ["text", "latex", "sql"])
def test_other_formats_are_refused(daemon, format):
    model = imported(daemon, forest_of([X], [[]], [mean(1)]))
    refusal = daemon.get(f"{model}/export", format=format).error(422, "invalid_parameter")
    assert refusal["message"].endswith(f"as {format}; its formats are json, c, python, onnx")


def test_onnx_past_its_limit_is_refused(daemon):
    """Each of 2^20 leaves that list their shares takes a double for each of 256 classes."""
    tree = number(256) + bytes([1, 0, 1])
    for _ in range(20):
        tree = split(0, 0, classes=256) + tree + tree
    model = imported(daemon, forest_of([X], [[0]], [tree], [f"c{i}" for i in range(256)]))
    refusal = daemon.get(f"{model}/export", format="onnx").error(422, "invalid_parameter")
    assert "about 2.03 GiB" in refusal["message"]
    daemon.delete(model)


def many_leaves(trees):
    """A regression whose tree t has 2^16 leaves, and gives t."""

    def full(value):
        tree = mean(value)
        for _ in range(16):
            tree = split(0, 0) + tree + tree
        return tree

    return forest_of([X], [[0]], [full(value) for value in range(trees)])


def test_long_exports_arrive_whole(daemon, agree):
    """Each is over the 4 MiB that are held in memory at once."""
    document = many_leaves(5)
    model = imported(daemon, document)
    trees = json.loads(exported(daemon, model, "json"))["fitted"]["trees"]
    assert trees == document["fitted"]["trees"]
    assert agree(model, [{"x": "1"}], formats=["python", "onnx"]) == [2]
    daemon.delete(model)


def test_an_export_that_the_disk_refuses_is_built_in_memory(launch):
    cramped = launch("--max-body-bytes", "5M", "--max-spool-bytes", "1M")
    model = imported(cramped, many_leaves(4))
    graph = exported(cramped, model, "onnx")
    assert len(graph) > 8 << 20
    assert graph.count(struct.pack("<d", 3) * 2**16) == 1


def test_the_trees_may_come_before_other_members(daemon, agree):
    document = forest_of([X], [[0]], [split(0, 0) + mean(1) + mean(2), mean(4)])
    fitted = document["fitted"]
    document["fitted"] = {key: fitted[key] for key in ("version", "importances", "trees", "cuts")}
    assert agree(imported(daemon, document), [{"x": "1"}], formats=["python"]) == [3]


def test_json_leaves_a_daemon_that_could_not_take_it_back(launch, daemon):
    small = launch("--max-json-bytes", "4096")
    document = exported(small, grow(small, {"trees": 40}, task="regression"), "json")
    small.post("/models", document).error(413, "too_large")
    assert daemon.get(imported(daemon, document)).json()["summary"]["trees"] == 40


def test_the_json_form_imports_as_the_same_forest(daemon):
    model = grow(daemon, {"max_depth": 5}, operating_points=POINTS)
    document = json.loads(exported(daemon, model, "json"))
    copy = imported(daemon, document)
    assert json.loads(exported(daemon, copy, "json")) | {"id": document["id"]} == document
    assert daemon.get(copy).json()["summary"] == daemon.get(model).json()["summary"]
    original, copied = (
        daemon.post(f"{path}/predict", to_csv(ROWS), operating_point="wary", format="csv")
        for path in (model, copy)
    )
    assert (copied.status, copied.body) == (200, original.body)


@pytest.mark.parametrize(
    ("cuts", "tree", "cause"),
    [
        ([1], b"", "has no nodes"),
        ([1], split(0, 0, classes=2) + b"\0", "is cut short"),
        ([1], b"\0\0", "goes on after its last leaf"),
        ([1], split(1, 0, classes=2) + b"\0\1", "a column or at a cut that does not exist"),
        ([1], split(0, 2, classes=2) + b"\0\1", "a column or at a cut that does not exist"),
        ([1], bytes([2, 3, 0, 1, 1, 1, 0, 1]), "too many classes"),
        ([1], bytes([2, 2, 0, 1, 2, 1]), "wrong class or weight"),
        ([1], number(2**32), "over 32 bits"),
        ([2, 1], b"\0", "must be rising"),
        ([math.nan], b"\0", "must be rising"),
    ],
)
def test_damaged_trees_are_refused(daemon, cuts, tree, cause):
    document = forest_of([X], [cuts], [b"\1", tree], ["no", "yes"])
    refusal = daemon.post("/models", document).error(422, "invalid_parameter")
    assert refusal["field"] == "fitted"
    assert cause in refusal["message"]
