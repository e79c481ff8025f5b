"""Columns that differ between training and prediction. Each test runs for every strategy."""

import json
import random
import subprocess

import pytest
from faults import changed, fit, predict, refusals, warned
from tables import to_csv, without

# Read as numbers, the first three would be one code.
CODES = {"7": "a", "07": "b", "007": "a", "10": "b", "X1": "a"}


def parcels(count, seed):
    """Heavy parcels are class c; otherwise the code decides."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        code, heavy = draw.choice(list(CODES)), draw.random() < 0.3
        rows.append(
            {
                "code": code,
                "mass": round(draw.uniform(6, 9) if heavy else draw.uniform(0, 3), 2),
                "noise": round(draw.random(), 2),
                "floor": draw.choice(["1", "2", "3", "ground", "attic", "cellar", "roof"]),
                "class": "c" if heavy else CODES[code],
            }
        )
    return rows


NEW = parcels(40, seed=2)
ANSWERS = [row["class"] for row in NEW]


@pytest.fixture(scope="module")
def job(daemon, params):
    return fit(daemon, parcels(400, seed=1), params)


@pytest.fixture(scope="module")
def plain(daemon, job):
    answer = predict(daemon, job, NEW)
    assert answer["predictions"] == ANSWERS and answer["warnings"] == []
    return answer


def test_columns_are_matched_by_name(daemon, job, plain):
    reordered = [dict(reversed(row.items())) for row in NEW]
    swapped = [{"noise": 0, "mass": 0} | row for row in NEW]
    added = [{"first": "inf"} | row | {"Mass": "a, b", "last": 1} for row in NEW]
    for rows in (reordered, swapped, added, without(reordered, "class")):
        assert predict(daemon, job, rows)["probabilities"] == plain["probabilities"]


@pytest.mark.parametrize("name", ["code", "mass", "noise"])
def test_an_absent_column_is_named(daemon, job, name):
    renamed = [
        row | {name.upper(): new[name]} for row, new in zip(without(NEW, name), NEW, strict=True)
    ]
    for rows in (without(NEW, name), renamed):
        for error in refusals(daemon, job, rows, "missing_column"):
            assert error["column"] == name
    assert name.upper() in error["hint"]


@pytest.mark.parametrize("code", CODES)
def test_one_row_is_read_with_the_types_of_training(daemon, job, plain, code):
    at = next(at for at, row in enumerate(NEW) if row["code"] == code and row["class"] != "c")
    answer = predict(daemon, job, without([NEW[at]], "class"), keep="code")
    assert answer["probabilities"] == [plain["probabilities"][at]]
    assert answer["kept"] == {"code": [code]} and answer["warnings"] == []


def test_numbers_that_look_like_codes_or_are_all_missing_stay_numbers(daemon, job):
    row = {"code": "10", "mass": "08", "noise": "", "floor": "1"}
    answer = predict(daemon, job, [row, row | {"mass": "01"}])
    assert answer["predictions"] == ["c", "b"] and answer["warnings"] == []


def test_whole_numbers_among_categories_may_gain_a_decimal_point(daemon, job, plain):
    def point(cell):
        return cell + ".0" if cell.isdigit() and cell[0] != "0" else cell

    answer = predict(daemon, job, changed(NEW, code=point, floor=point))
    assert answer["probabilities"] == plain["probabilities"] and answer["warnings"] == []


def test_categories_may_lose_a_decimal_point_or_change_a_booleans_case(daemon, params):
    cells = [("1.0", "True"), ("1.0", "False"), ("2.0", "True"), ("2.0", "False")]
    rows = [{"size": size, "paid": paid, "class": size + paid} for size, paid in cells]
    dataset = daemon.upload(to_csv(rows * 20), types="size:category")
    job = daemon.train(dataset=dataset, target="class", params=params)
    answer = predict(daemon, job, changed(rows, size=lambda cell: cell[0], paid=str.upper))
    assert answer["metrics"]["accuracy"] == 1 and answer["warnings"] == []


def test_text_in_a_column_of_numbers_is_named(daemon, job):
    for error in refusals(daemon, job, [NEW[0], NEW[1] | {"mass": "heavy"}], "bad_table"):
        assert (error["column"], error["row"]) == ("mass", 2)


def test_unseen_categories_are_counted_and_all_alike(daemon, job):
    row = {"code": "7", "mass": 8, "noise": 0.5, "floor": "1"}
    answer = predict(daemon, job, [row | {"code": code} for code in ["0007", "Z", "7", "010"]])
    assert answer["predictions"] == ["c"] * 4
    first, second, _, last = answer["probabilities"]
    assert first == second == last and sum(first) == pytest.approx(1)
    assert warned(answer, "unseen_categories")["code"]["count"] == 3


def test_codes_with_leading_zeros_need_no_letter_beside_them(daemon, params):
    rows = [row for row in parcels(300, seed=3) if row["code"] != "X1" and row["class"] != "c"]
    job = fit(daemon, rows, params)
    asked = [rows[0] | {"code": code} for code in ["7", "07", "007", "10"]]
    assert predict(daemon, job, asked)["predictions"] == ["a", "b", "a", "b"]


def test_rows_far_outside_the_training_range_are_counted(daemon, job):
    columns = daemon.get(f"/models/{job['result']['model']}").json()["columns"]
    masses = [row["mass"] for row in parcels(400, seed=1)]
    assert (columns[1]["min"], columns[1]["max"]) == (min(masses), max(masses))
    rows = [NEW[0] | {"mass": mass} for mass in [17, -8, 19, "", -10, 1e300]]
    (warning,) = predict(daemon, job, rows)["warnings"]
    assert (warning["code"], warning["column"]) == ("out_of_range", "mass")
    assert (warning["count"], warning["row"]) == (3, 3)


def curl(daemon, path, *arguments):
    command = ["curl", "-sS", "--noproxy", "*", *arguments, f"http://{daemon.address}{path}"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_curl_d_is_refused_with_the_option_that_works(daemon, job, tmp_path, line_end):
    path = tmp_path / "rows.csv"
    path.write_bytes(to_csv(NEW).replace(b"\r\n", line_end))
    route = f"/models/{job['result']['model']}/predict"
    for target in ("/datasets", "/datasets?header=true", route, "/jobs?target=class"):
        error = curl(daemon, target, "-d", f"@{path}")["error"]
        assert "data=@" in error["hint"], target
    assert curl(daemon, route, "--data-binary", f"@{path}")["predictions"] == ANSWERS
    assert curl(daemon, route, "-F", f"data=@{path}")["predictions"] == ANSWERS
    path.write_text(json.dumps({"rows": NEW}, indent=1), newline=line_end.decode())
    assert curl(daemon, route, "-d", f"@{path}")["predictions"] == ANSWERS


def test_a_csv_reply_names_its_warnings_in_a_header(daemon, model):
    def answer(table):
        return daemon.post(f"{model}/predict", table, format="csv")

    assert "Evolvd-Warnings" not in answer(b"name,x,y,z\na,0,0,0\n").headers
    reply = answer(b"name,x,y,z\na,inf,inf,0\nTotal,1,1,1\n")
    assert reply.headers["Evolvd-Warnings"] == "lines_skipped, infinite_values"
    assert len(reply.body.splitlines()) == 2
