"""The same data gives the same table, model and predictions in every format."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile

import pytest
from table_files import to_arff, to_json_lines, to_libsvm, to_xlsx, to_zstd, zipped
from tables import CLASSES, QUICK, bands, to_csv

ROWS = [
    {"label": CLASSES.index(row["class"]), "f1": row["x"], "f2": row["y"], "f3": max(row["z"], 0)}
    for row in bands(150)
]
NEW_ROWS = [{**row, "f3": 0} for row in ROWS[:5]]  # so LIBSVM never mentions the last column

# Each name is the format, and then any compression.
WRITERS = {
    "delimited gzip": lambda rows: gzip.compress(to_csv(rows)),
    "delimited zstd": lambda rows: to_zstd(to_csv(rows)),
    "delimited zip": lambda rows: zipped({"a/": "", "a/t.csv": to_csv(rows), "__MACOSX/._t": "x"}),
    "json": lambda rows: json.dumps(rows, indent=1).encode(),
    "jsonl": to_json_lines,
    "jsonl zstd": lambda rows: to_zstd(to_json_lines(rows)),
    "arff": to_arff,
    "libsvm": to_libsvm,
    "xlsx": to_xlsx,
    "xlsx zip": lambda rows: zipped({"book.xlsx": to_xlsx(rows)}),
}


def train(daemon, write):
    reply = daemon.post(
        "/jobs",
        form={"data": write(ROWS), "test": write(NEW_ROWS), "params": QUICK["ova"]},
        target="label",
    )
    job = daemon.succeed(reply.json(202)["id"])
    model = daemon.get(f"/models/{job['result']['model']}").json()
    return daemon.get(f"/datasets/{job['request']['dataset']}").json(), model


@pytest.fixture(scope="module")
def reference(daemon):
    dataset, model = train(daemon, to_csv)
    path = f"/models/{model['id']}/predict"
    return dataset, model, path, daemon.post(path, to_csv(NEW_ROWS)).json()


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_what_csv_gives(daemon, reference, name):
    expected_dataset, expected_model, path, predicted = reference
    dataset, model = train(daemon, WRITERS[name])
    dialect = dataset["dialect"]
    assert f"{dialect['format']} {dialect.get('compression', '')}".strip() == name
    assert dataset["columns"] == expected_dataset["columns"]
    assert (model["summary"], model["metrics"]) == (
        expected_model["summary"],
        expected_model["metrics"],
    )
    new = WRITERS[name](NEW_ROWS)
    assert daemon.post(path, new).json() == predicted
    job = daemon.post("/jobs", new, kind="predict", model=model["id"]).json(202)
    daemon.succeed(job["id"])
    rows = daemon.get(f"/jobs/{job['id']}/predictions").json()
    assert rows["probabilities"] == predicted["probabilities"]


def test_format_names_the_table_or_the_reply_of_a_prediction(daemon, reference):
    *_, path, predicted = reference
    lone = to_json_lines(NEW_ROWS[:1])
    assert "format=jsonl" in daemon.post(path, lone).error(422, "invalid_parameter")["hint"]
    reply = daemon.post(path, lone, format="jsonl").json()
    assert reply["probabilities"] == predicted["probabilities"][:1]
    as_csv = daemon.post(path, lone, format="jsonl", headers={"Accept": "text/csv"}).body
    assert as_csv.startswith(b"prediction,")
    assert daemon.post(path, to_libsvm(NEW_ROWS[:1]), format="csv").body == as_csv
    error = daemon.post("/datasets", to_xlsx(ROWS), format="arff").error(422, "invalid_parameter")
    assert error["field"] == "format" and "xlsx" in error["message"]


def test_other_formats_are_named(daemon, tmp_path):
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    database = sqlite3.connect(tmp_path / "t.db")
    database.execute("CREATE TABLE t (x)")
    database.close()
    whole = zipped({"t.csv": to_csv(ROWS)})
    for words, body in {
        "bzip2": bz2.compress(to_csv(ROWS), 1),
        "xz": lzma.compress(to_csv(ROWS)),
        "tar": tar.getvalue(),
        "pickle": pickle.dumps(ROWS),
        "SQLite": (tmp_path / "t.db").read_bytes(),
        "ods": zipped({"mimetype": "", "META-INF/manifest.xml": ""}),
        '2 files, from "train.csv" to "test.csv"': zipped({"train.csv": "x", "test.csv": "x"}),
        "truncated": whole[:-30],
        "damaged": whole[:200] + bytes([whole[200] ^ 1]) + whole[201:],
    }.items():
        error = daemon.post("/datasets", body).error(422, "bad_table")
        assert words in error["message"] and error["hint"]


def test_the_limit_on_expansion_binds_new_tables_only(launch):
    daemon = launch()
    dataset = daemon.upload(gzip.compress(to_csv(ROWS)))
    daemon.stop()
    daemon.start("--max-expanded-bytes", "2K")
    model = daemon.train(dataset=dataset, target="label", params=QUICK["ova"])["result"]["model"]
    for name in ("delimited zstd", "delimited zip", "libsvm", "xlsx"):
        for path in ("/datasets", f"/models/{model}/predict"):
            error = daemon.post(path, WRITERS[name](ROWS)).error(413, "too_large")
            assert "--max-expanded-bytes" in error["hint"]
