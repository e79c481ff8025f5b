"""C, Python, SQL and ONNX give the predictions that the daemon serves."""

import datetime
import functools
import itertools
import json
import random
import sqlite3
import subprocess
import sys

import awkward
import pytest
from awkward import LABELS, LONG_CODE, exported, imported, people, strangers, written
from exported import (
    build_c,
    cc,
    check_agreement,
    load_python,
    open_onnx,
    read_predictions,
    run_program,
    select,
)
from tables import QUICK

ROWS = people(300) + people(50, seed=2) + strangers()
POINTS = [
    {"name": "wary", "positive": LABELS[1], "max_fpr": 0.3},
    {"name": "never", "positive": LABELS[0], "cost_fp": 1, "cost_fn": 0},
    {"name": "costly", "costs": [[0, 1, 4], [2, 0, 1], [9, 1, 0]]},
]
FILTERED = {**QUICK["ecoc"], "strategy": "ecoc_filtered"}
# Each has its parameters and an operating point.
CLASSIFIERS = {
    "boosted": (QUICK["boosted"], None),
    "ova": (QUICK["ova"], "wary"),
    "ova, hamming": ({**QUICK["ova"], "decoder": "hamming"}, "never"),
    "ecoc": ({**QUICK["ecoc"], "code": LONG_CODE}, "costly"),
    "ecoc, hamming": ({**QUICK["ecoc"], "code": LONG_CODE, "decoder": "hamming"}, None),
    "filtered": (FILTERED, None),
    "filtered, hamming": ({**FILTERED, "decoder": "hamming"}, "wary"),
}
TEXT_READERS = ["c", "python", "sql"]


def numbers(*names, **more):
    return [{"name": name, "type": "number", **more} for name in names]


def category(name, *levels):
    return {"name": name, "type": "category", "levels": list(levels)}


@pytest.fixture
def agree(daemon, tmp_path):
    return functools.partial(check_agreement, daemon, tmp_path)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers(daemon, agree, kind):
    params, point = CLASSIFIERS[kind]
    model = awkward.train(daemon, params, operating_points=POINTS)
    predictions = agree(model, ROWS, **({"operating_point": point} if point else {}))
    assert len(set(predictions)) > 1


def test_a_regression_and_its_smaller_version(daemon, agree):
    model = awkward.train(daemon, QUICK["boosted"], task="regression")
    agree(model, ROWS)
    terms = daemon.get(model).json()["summary"]["size_curve"][-2]["terms"]
    smaller = daemon.post(f"{model}/smaller", {"max_terms": terms}).json(201)
    agree(f"/models/{smaller['id']}", ROWS)


GUARDED = [
    *(f"{name}(a, b)" for name in ("add", "sub", "mul", "div", "min", "max")),
    *(f"{name}(a)" for name in ("neg", "abs", "square", "cube", "fourth", "sqrt", "log", "exp")),
    *("sin(a)", "cos(a)", "tanh(a)", "sin(a^4)", "cos(a^4)", "log(a^4)", "a^4 / b^4", "1 / 0"),
    *("min(a^4 - b^4, 3)", "min(3, a^4 - b^4)", "max(a^4 - b^4, 3)", "max(3, a^4 - b^4)"),
    *("exp(a^4 - b^4)", "log(a^4 - b^4)", "b / (a^4 - b^4)", "(a^4 - b^4) / 0", "-(-2) - -a"),
    *("fill(a, 7)", "missing(a)", "missing(k)", 'is(k, "q")', "lookup(k)", "7 / 2"),
    'lookup(k, "r": 1.5, "p": -2)',
    "tanh(1 + " * 210 + "a" + ")" * 210,
]


def test_every_operator_has_its_guard(daemon, agree):
    """A column picks one formula for each row, so that no huge value hides another's error."""
    picks = [str(place) for place in range(len(GUARDED))]
    columns = [*numbers("a", "b"), category("k", "p", "q", "r"), category("pick", *picks)]
    terms = [(f'is(pick, "{pick}") * ({GUARDED[int(pick)]})', [1]) for pick in picks]
    cells = ["0", "-2.5", "2", "100", "", "1e200", "-1e200"]
    levels = itertools.cycle(["p", "q", "r", "s", ""])
    rows = [
        {"a": a, "b": b, "k": next(levels), "pick": pick}
        for pick, a, b in itertools.product(picks, cells, cells)
    ]
    assert {0, 1, 1e300, -1e300, 3.5} <= set(agree(imported(daemon, written(columns, terms)), rows))


def test_a_model_without_terms(daemon, agree):
    model = imported(daemon, written([category("k", "a")], [], classes=["no", "yes"]))
    assert agree(model, [{"k": "a"}, {"k": "b"}]) == ["yes", "yes"]


def test_sql_for_many_terms_classes_and_levels_of_nesting(daemon, agree):
    """Past SQLite's limits on a function's arguments, on depth, on columns and on its parser."""
    draw = random.Random(1)
    names = [f"x{place}" for place in range(130)]
    classes = [f"c{place}" for place in range(130)]
    formulas = [f"max({draw.choice(names)} - 0.5, {draw.choice(names)})" for _ in range(1100)]
    formulas += ["tanh(1 + " * 70 + "x0" + ")" * 70, " + ".join(["x1 / x2"] * 300)]
    terms = [
        (formula, [0.01, *(draw.choice([0] * 50 + [1]) for _ in classes[1:])])
        for formula in formulas
    ]
    rows = [{name: f"{draw.gauss(0, 1):.3f}" for name in names} for _ in range(5)]
    agree(imported(daemon, written(numbers(*names), terms, classes=classes)), rows, ["sql"])


def sum_of(daemon, column, **more):
    """A model whose prediction is its one column, or -1.5 where that is missing."""
    return imported(daemon, written([column], [("x", [1])], **more))


def column_of(*cells):
    return [{"x": cell, "other": "1"} for cell in cells]


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        (
            {},
            [" 1.5\t", "(2)", "−3", "1,234", "-9.0", "gone", "NIL"],
            [1.5, -2, -3, 1234] + [-1.5] * 3,
        ),
        (
            {"notation": {"decimal": ".", "grouped": True, "unit": "$"}},
            ["$1,234.50", "-$12,34,567", "($5)", "$ 0.125", "7"],
            [1234.5, -1234567, -5, 0.125, 7],
        ),
        (
            {"notation": {"decimal": ",", "grouped": True, "unit": "€"}},
            ["1.234,5 €", "1.234 €", "1\u00a0234", "0,125€"],
            [1234.5, 1234, 1234, 0.125],
        ),
        ({"notation": {"unit": "%"}}, ["12.5%", "-3 %", "0.5"], [0.125, -0.03, 0.5]),
        (
            {"type": "date", "notation": {"date_order": "dmy"}},
            ["2/1/1970", "01.02.70 6:00", "31-12-69", "1970-01-03T12:00:00.5+06:00", "19720301"],
            [1, 31.25, -1, 2.25 + 0.5 / 86400, 790],
        ),
        (
            {"type": "date", "notation": {"date_order": "mdy"}},
            ["2/1/1970", "1970/1/5", "1970-03", "1/1/00 12:00Z", "NA"],
            [31, 4, 59, 10957.5, -1.5],
        ),
    ],
)
def test_cells_are_read_in_the_columns_notation(daemon, agree, column, cells, values):
    model = sum_of(daemon, {"name": "x", "type": "number", **column}, missing=["-9", "gone"])
    assert agree(model, column_of(*cells), TEXT_READERS) == pytest.approx(values)


def test_dates_with_words_zones_and_fractions(daemon, agree):
    cells = ["2 Jan 1970", "February 1, 1970 6:00 PM", "Mar 1970", "1970-01-01 12:00 am -0600"]
    model = sum_of(daemon, {"name": "x", "type": "date"})
    assert agree(model, column_of(*cells), TEXT_READERS) == [1, 31.75, 59, 0.25]
    days = ["1970-01-01", "29-FEB-68", "Sept 3 2024", "1969.Dec.31", "30NOV1601"]
    times = ["0:00:00.000401", "23:59:59,5", "12:30 PM", "09:05:01am", "24:00"]
    zones = ["", "Z", " UTC", "+00", "-03", " +0530", "-00:30", " GMT+2"]
    agree(model, column_of(*map(" ".join, itertools.product(days, times))), TEXT_READERS)
    moments = map("".join, itertools.product(["1970-01-01T"], times, zones))
    agree(model, column_of(*moments), TEXT_READERS)
    moment = datetime.datetime(1970, 1, 2, 6, tzinfo=datetime.UTC)
    assert load_python(exported(daemon, model, "python")).predict({"x": moment}) == 1.25


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", ["oops", "12 kg", "1,5", "0x10", "1_000", "1e", "--3"]),
        ("date", ["now", "5", "2023-02-29", "2024-13-01", "01/02/2024", "2024-01-01 noon"]),
        ("date", ["1 Janx 2024", "Jan 24", "2024-01-01 13:00 pm", "2024-01-01 7", "2024-01T10:00"]),
    ],
)
def test_a_cell_that_cannot_be_read_gives_no_prediction(daemon, tmp_path, kind, cells):
    model = sum_of(daemon, {"name": "x", "type": kind})
    program = build_c(exported(daemon, model, "c"), tmp_path)
    module = load_python(exported(daemon, model, "python"))
    for row in column_of(*cells):
        run = run_program([program], [row])
        assert (run.returncode, run.stderr) == (1, b"row 1: cannot read the cell of x\n"), row
        with pytest.raises(ValueError, match="column 'x'"):
            module.predict(row)
        assert select(exported(daemon, model, "sql"), [row]).fetchall() == [(None,)], row


def test_cells_may_be_numbers_and_nulls(daemon, agree):
    columns = [*numbers("x"), category("k", "2.50", "007", "7", "NA", " a", "a", " b", "b")]
    lookup = 'lookup(k, "2.50": 10, "007": 20, "7": 30, "NA": 40, "a": 50, " b": 60)'
    terms = [("x / 2", [1]), (lookup, [1]), ("missing(k)", [100])]
    model = imported(daemon, written(columns, terms, missing=["-9"]))
    cells = [(1, 2.5), (None, 7), (-9, "007"), (3, "NA"), (1, None), (1, -9), (1, " a"), (1, " b")]
    rows = [{"x": x, "k": k} for x, k in cells]
    answers = agree(model, rows, ["python", "sql"], send=lambda rows: {"rows": rows})
    assert answers == [10.5, 29.25, 19.25, 41.5, 100.5, 100.5, 0.5, 60.5]
    agree(model, [row for row in rows if isinstance(row["k"], str)], ["onnx"], send=list)


@pytest.fixture(scope="module")
def small(daemon):
    columns = [*numbers("x", "unused"), category("k", "a")]
    terms = [("x", [0, 1]), ('is(k, "a")', [2, 0])]
    return imported(daemon, written(columns, terms, classes=['n"o', "yes"]))


def test_the_programs_write_the_daemons_csv(daemon, small, tmp_path):
    table = b'\xef\xbb\xbfk;unused; x\r\n"a";"1;\n";0.5\r\n\r\nb;;\r\n'
    served = daemon.post(f"{small}/predict", table.replace(b'"1;\n"', b"1"), format="csv").body
    (tmp_path / "model.py").write_bytes(exported(daemon, small, "python"))
    sanitized = build_c(exported(daemon, small, "c"), tmp_path, "-fsanitize=address,undefined")
    for command in ([sanitized], [sys.executable, "-I", "-S", tmp_path / "model.py"]):
        run = subprocess.run([*command, ";"], input=table, capture_output=True, check=True)
        assert run.stdout.splitlines()[0] == served.splitlines()[0]
        assert read_predictions(run.stdout) == read_predictions(served)
        assert run_program(command, [{"x": 1}]).stderr.startswith(b"header: there is no column k")


def test_the_programs_name_columns_as_the_daemon_does(daemon, tmp_path):
    terms = [("x", [1]), ("x_3_", [10]), ("column_1", [100]), ("x_3", [1000])]
    model = imported(daemon, written(numbers(*(name for name, _ in terms)), terms))
    table = b",x, x,x_3,essay\n1,2,3,4," + b"long" * 50_000 + b"\n"
    assert daemon.post(f"{model}/predict", table).json()["predictions"] == [4132]
    (tmp_path / "model.py").write_bytes(exported(daemon, model, "python"))
    program = build_c(exported(daemon, model, "c"), tmp_path)
    for command in ([program], [sys.executable, tmp_path / "model.py"]):
        run = subprocess.run(command, input=table, capture_output=True)
        assert (run.stderr, read_predictions(run.stdout)) == (b"", [[4132]])


def test_two_c_models_link_into_one_program(daemon, small, tmp_path):
    (tmp_path / "model.c").write_bytes(exported(daemon, small, "c"))
    (tmp_path / "main.c").write_text("""
        #define MODEL_HEADER
        #include "model.c"
        #undef MODEL
        #define MODEL(name) other_##name
        #include "model.c"
        int main(void) {
            double p[model_OUTPUTS];
            const char *cells[other_INPUTS] = {"1", "a"}, *more[] = {"1", 0};
            return model_predict(cells, p) + 10 * other_predict(more, p);
        }""")
    for flags in (
        ["-c", "-DMODEL(name)=other_##name", "model.c", "-o", "other.o"],
        ["main.c", "model.c", "other.o", "-lm"],
    ):
        cc(tmp_path, *flags)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 10


def test_sql_echoes_columns_and_needs_its_inputs(daemon, small):
    query = exported(daemon, small, "sql", keep=json.dumps(['i"d', "x"]))
    cursor = select(b"SELECT * FROM (" + query + b")", [{'i"d': "007", "x": 9, "k": "a"}])
    assert [item[0] for item in cursor.description] == ['i"d', "x", "prediction", 'p_n"o', "p_yes"]
    assert cursor.fetchone()[:3] == ("007", 9, "yes")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        select(exported(daemon, small, "sql"), [{"x": 1}])


def test_sql_refuses_what_sqlite_could_not_run(daemon):
    for names, cause in ((["x", "X"], "apart"), ([f"x{i}" for i in range(2001)], "2000 columns")):
        model = imported(daemon, written(numbers(*names), [(name, [1]) for name in names]))
        refusal = daemon.get(f"{model}/export", format="sql").error(422, "invalid_parameter")
        assert cause in refusal["message"]


def test_a_model_too_large_for_code_is_refused(daemon):
    model = imported(daemon, written(numbers("x"), [("/".join("x" * 900), [1])] * 350))
    refusal = daemon.get(f"{model}/export", format="onnx").error(422, "invalid_parameter")
    assert "operations" in refusal["message"]


def test_onnx_names_never_clash_with_columns(daemon, agree):
    names = ["prediction", "t0_4", "t1_4"]
    terms = [(name, [0, 1]) for name in names]
    model = imported(daemon, written(numbers(*names), terms, classes=["a", "b"]))
    agree(model, [dict.fromkeys(names, "1"), dict.fromkeys(names, "-1")], ["onnx"])
    session = open_onnx(exported(daemon, model, "onnx"))
    assert [output.name for output in session.get_outputs()] == ["prediction_", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["a", "b"]
