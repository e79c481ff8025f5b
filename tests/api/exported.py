"""Runs each kind of exported code on rows of raw cells, as its users would.

Each function gives a list for every row: the prediction, then any probabilities.
"""

import csv
import io
import shutil
import sqlite3
import subprocess
import types

import pytest
from awkward import exported
from tables import to_csv

STRICT_C = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]


def read_predictions(text):
    header, *lines = csv.reader(io.StringIO(text.decode(), newline=""))
    labels = len(header) > 1
    return [[*line[:labels], *map(float, line[labels:])] for line in lines]


def cc(folder, *flags):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    subprocess.run([*STRICT_C, *flags], cwd=folder, check=True)


def build_c(source, folder, *flags):
    (folder / "model.c").write_bytes(source)
    cc(folder, "-DMODEL_MAIN", *flags, "model.c", "-lm", "-o", "model")
    return folder / "model"


def run_program(command, rows):
    return subprocess.run(command, input=to_csv(rows), capture_output=True)


def run_c(source, rows, folder):
    run = run_program([build_c(source, folder)], rows)
    assert run.returncode == 0, run.stderr
    return read_predictions(run.stdout)


def load_python(source):
    module = types.ModuleType("model")
    exec(compile(source, "model.py", "exec"), module.__dict__)
    return module


def run_python(source, rows, folder=None):
    model = load_python(source)
    return [[model.predict(r), *(model.predict_proba(r) if model.CLASSES else [])] for r in rows]


def select(query, rows):
    """The columns have no type, so each cell stays text or a number, as it is given."""
    database = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows[0])
    database.execute(f"CREATE TABLE input ({names})")
    marks = ", ".join("?" * len(rows[0]))
    database.executemany(f"INSERT INTO input VALUES ({marks})", [[*row.values()] for row in rows])
    return database.execute(query.decode())


def run_sql(source, rows, folder=None):
    return [list(row) for row in select(source, rows)]


def as_double(cell):
    try:
        return float(cell)
    except (TypeError, ValueError):
        return float("nan")


def open_onnx(source):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source, options)


def run_onnx(source, rows, folder=None):
    session = open_onnx(source)
    readers = {"tensor(double)": as_double, "tensor(string)": lambda cell: cell or ""}
    feed = {
        column.name: [[readers[column.type](row[column.name])] for row in rows]
        for column in session.get_inputs()
    }
    predictions, *chances = (output.tolist() for output in session.run(None, feed))
    return [[first, *(chances[0][i] if chances else [])] for i, first in enumerate(predictions)]


RUNNERS = {"c": run_c, "python": run_python, "sql": run_sql, "onnx": run_onnx}


def check_agreement(daemon, folder, model, rows, formats=RUNNERS, send=to_csv, error=1e-9, **query):
    """Asserts that exports give the served decisions, and the served numbers to within `error`."""
    answer = daemon.post(f"{model}/predict", send(rows), **query).json()
    labels = answer["predictions"] if "probabilities" in answer else None
    outputs = answer.get("probabilities") or [[value] for value in answer["predictions"]]
    for name in formats:
        results = RUNNERS[name](exported(daemon, model, name, **query), rows, folder)
        assert not labels or [result.pop(0) for result in results] == labels, name
        for row, result, served in zip(rows, results, outputs, strict=True):
            assert result == pytest.approx(served, rel=error, abs=error), (
                name,
                row,
                result,
                served,
            )
    return answer["predictions"]
