"""Records a small data directory, and the answers that it gives, for test_releases.py.

Run it once for each release: python3 tests/api/record_release.py
It writes releases/VERSION.tgz. The file of a version that has been published must never change.
"""

import datetime
import gzip
import itertools
import json
import random
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from harness import Daemon, Json, until
from table_files import to_arff, to_json_lines, to_libsvm, to_xlsx, to_zstd
from tables import ENDLESS, bands, to_csv

BOOSTED = {"strategy": "boosted", "max_terms": 12}
ECOC = {"strategy": "ecoc", "population": 100, "generations": 10}
LEARNERS = {"forest": {"trees": 5, "max_depth": 4}, "sparse_grid": {"level": 2, "refinements": 1}}
POINTS = [
    {"name": "careful", "positive": "high", "cost_fp": 1, "cost_fn": 5},
    {"name": "matrix", "costs": [[0, 4, 1], [4, 0, 1], [1, 1, 0]]},
]
NEW_ROWS = [
    {"x": 0.3, "net pay": 120, "colour": "red"},
    {"x": -0.8, "net pay": 15.5, "colour": "blue"},
    {"x": 0.1, "net pay": 1e6, "colour": "grün"},
    {"x": None, "net pay": "-999", "colour": "never seen"},
    {"x": 0.55},
]


def table() -> bytes:
    """Categories, a skewed column and missing cells, in a dialect that has to be guessed."""
    draw = random.Random(1)
    shifts = {"red": 0.5, "grün": 0.0, "blue": -0.5}
    rows = []
    for index in range(120):
        x, skew, colour = draw.uniform(-1, 1), draw.gauss(0, 1), draw.choice(list(shifts))
        total = x + 0.3 * skew + shifts[colour] + draw.gauss(0, 0.1)
        numbers = {"x": x, "net pay": 50 * 3**skew, "amount": 10 * total}
        row = {name: f"{value:.2f}".replace(".", ",") for name, value in numbers.items()}
        row |= {"x": "-999"} if index % 10 == 0 else {}
        label = "high" if total > 0.4 else "low" if total < -0.4 else "middle"
        rows.append({**row, "colour": colour, "class": label})
    return bytes(to_csv(rows, ";"))


def saved_tables() -> list[bytes]:
    """A table in each format, with as many guesses in it as the format allows."""
    rows = bands(60, seed=2, noise=0.2)
    plain = [{"label": int(row["class"] == "high"), "f1": row["x"], "f2": row["y"]} for row in rows]
    gaps = {3: "#DIV/0!", 7: "n.a.", 11: "NULL"}
    spelled = [
        {
            "label": row["label"],
            "day": f"{datetime.date(2024, 1, 1) + datetime.timedelta(90 * row['f1']):%m/%d/%y}",
            "pay": f"{5000 * row['f2']:,.2f} €".translate(str.maketrans(",.", ".,")),
            "share": gaps.get(index, f"{row['f1'] + row['f2']:.0%}"),
            "kind": ["unknown", "None", "NA", "-"][index % 2 + 2 * row["label"]],
        }
        for index, row in enumerate(plain)
    ]
    halves = [to_csv(part, ";").decode() for part in (spelled[:30], spelled[30:])]
    sheet = f"Sales;;;;\r\n\r\n{halves[0]};;;;\r\n# checked\r\n{halves[1]}Total;;12;;\r\n"
    return [
        gzip.compress(sheet.encode("cp1252"), mtime=0),
        to_csv(plain, " ").decode().encode("utf-16"),
        to_zstd(to_json_lines(spelled)),
        to_xlsx(spelled),
        to_arff(plain),
        to_libsvm(plain),
    ]


def record(daemon: Daemon) -> Json:
    calls = []

    def call(path: str, body: Any = None) -> None:
        method = "GET" if body is None else "POST"
        answer = daemon.request(method, path, body).json()
        calls.append({"method": method, "path": path, "body": body, "answer": answer})

    dataset = daemon.upload(table(), missing="-999")
    classify = {"dataset": dataset, "target": "class", "ignore": ["amount"]}
    for params in (BOOSTED, ECOC):
        job = daemon.train(**classify, params=params, test=0.2, operating_points=POINTS)
        model = job["result"]["model"]
        call(f"/jobs/{job['id']}")
        for part in ("", "/operating-points", "/roc?max_points=8", "/roc?of=subproblems"):
            call(f"/models/{model}{part}")
        call(f"/models/{model}/roc?max_points=8&dataset={dataset}")
        for point in (None, "careful", "matrix"):
            call(f"/models/{model}/predict", {"rows": NEW_ROWS, "operating_point": point})

    regress = {"dataset": dataset, "target": "amount", "task": "regression", "ignore": ["class"]}
    job = daemon.train(**regress, params=BOOSTED)
    model = job["result"]["model"]
    call(f"/models/{model}")
    call(f"/models/{model}/predict", {"rows": NEW_ROWS, "explain": True})
    job = daemon.train(kind="predict", model=model, rows=NEW_ROWS)
    call(f"/jobs/{job['id']}/predictions")
    call(f"/datasets/{dataset}")

    for learner, request in itertools.product(LEARNERS, (classify, regress)):
        job = daemon.train(**request, learner=learner, params=LEARNERS[learner])
        model = job["result"]["model"]
        call(f"/models/{model}")
        call(f"/models/{model}/predict", {"rows": NEW_ROWS})

    terms = {"x": "normal", "net pay": {"block": 1, "zero_point": 0}, "amount": {"block": 1}}
    job = daemon.train(dataset=dataset, learner="autoclass", params={"tries": 5, "terms": terms})
    call(f"/models/{job['result']['model']}")
    call(f"/models/{job['result']['model']}/predict", {"rows": NEW_ROWS})

    params = {"causes": 2, "prior": "spike_and_slab", "iterations": 10, "tries": 1}
    job = daemon.train(
        dataset=dataset, learner="sparse_coding", params=params, ignore=["colour", "class"]
    )
    call(f"/models/{job['result']['model']}")
    call(f"/models/{job['result']['model']}/predict", {"rows": NEW_ROWS})

    # Curves on a dataset read it again, so they change if a later version reads it differently.
    for saved in saved_tables():
        stored = daemon.upload(saved)
        model = daemon.train(dataset=stored, target="label", params=BOOSTED)["result"]["model"]
        call(f"/models/{model}/roc?dataset={stored}")

    unfinished = daemon.submit(**classify, params=ENDLESS, time_limit=1)
    until(lambda: daemon.job(unfinished)["progress"]["fraction"] > 0)
    return {"calls": calls, "unfinished": unfinished}


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with Daemon(folder, "--devices", "cpu") as daemon:
            version = daemon.get("/healthz").json()["version"]
            expected = Path(folder) / "expected.json"
            expected.write_text(json.dumps(record(daemon)))
        target = Path(__file__).parent / "releases" / f"{version}.tgz"
        target.parent.mkdir(exist_ok=True)
        with tarfile.open(target, "w:gz") as archive:
            for path in (daemon.data_dir, expected):
                archive.add(path, path.name, filter=anonymous)
    print(f"{target}: {target.stat().st_size} bytes")


if __name__ == "__main__":
    main()
