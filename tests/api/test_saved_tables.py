"""Tables as spreadsheets save them give the model that a clean one gives."""

import datetime
import gzip

import pytest
from interrupted import sql
from tables import QUICK, bands, to_csv

FIRST_DAY = datetime.date(2023, 12, 1)
ROWS = [
    {
        "day": FIRST_DAY + datetime.timedelta(round(100 * row["x"])),
        "amount": round(5000 * row["y"] + 0.25, 2),
        "share": row["z"],
        "town": ["Köln", "Lyon"][index % 2],
        "class": row["class"],
    }
    for index, row in enumerate(bands(120, seed=601))
]


def german(row):
    amount = f"{row['amount']:,.2f} €".translate(str.maketrans(",.", ".,"))
    share = f"{100 * row['share']:.1f} %".replace(".", ",")
    return {**row, "day": f"{row['day']:%d.%m.%Y}", "amount": amount, "share": share}


def american(row):
    amount = f"${abs(row['amount']):,.2f}"
    amount = f"({amount})" if row["amount"] < 0 else amount
    return {
        **row,
        "day": f"{row['day']:%m/%d/%Y}",
        "amount": amount,
        "share": f"{row['share']:.1%}",
    }


def sheet(spell, delimiter):
    table = to_csv([spell(row) for row in ROWS], delimiter).decode()
    lines = f"Sales||||\r\n||||\r\n{table}||||\r\nTotal|12|||\r\n"
    return lines.replace("|", delimiter)


def train(daemon, table, **request):
    dataset = daemon.upload(table)
    job = daemon.train(dataset=dataset, target="class", params=QUICK["boosted"], **request)
    return f"/models/{job['result']['model']}"


def probabilities(daemon, model, body):
    return daemon.post(f"{model}/predict", body).json()["probabilities"]


@pytest.fixture(scope="module")
def expected(daemon):
    return probabilities(daemon, train(daemon, to_csv(ROWS), seed=1), to_csv(ROWS))


@pytest.mark.parametrize(
    ("spell", "delimiter", "encoding", "row"),
    [
        (german, ";", "cp1252", {"day": "01/02/2024", "amount": "1.234", "share": "12,5%"}),
        (american, ",", "utf-8-sig", {"day": "02/01/2024", "amount": "1,234", "share": "12.5%"}),
        (american, "\t", "utf-16-le", {"day": "2/1/24", "amount": "$1,234", "share": 0.125}),
    ],
)
def test_the_model_is_the_same(daemon, expected, spell, delimiter, encoding, row):
    table = sheet(spell, delimiter).encode(encoding)
    model = train(daemon, table, seed=1)
    assert probabilities(daemon, model, to_csv(ROWS)) == expected
    assert probabilities(daemon, model, table) == expected

    rows = [{**row, "town": "Köln"}]
    clean = [{"day": "2024-02-01", "amount": 1234, "share": 0.125, "town": "Köln"}]
    answer = daemon.post(f"{model}/predict", clean).json()
    assert daemon.post(f"{model}/predict", rows).json() == answer
    assert daemon.post(f"{model}/predict", to_csv(rows, delimiter)).json() == answer
    job = daemon.succeed(daemon.submit(kind="predict", model=model.split("/")[2], rows=rows))
    assert daemon.get(f"/jobs/{job['id']}/predictions").json() == answer


def test_an_upload_reports_what_was_guessed(daemon):
    dataset = daemon.post("/datasets", gzip.compress(sheet(german, ";").encode("cp1252"))).json(201)
    guessed = {"encoding": "windows-1252", "delimiter": ";", "decimal": ",", "header": True}
    assert dataset["dialect"].items() >= {**guessed, "skip": 2, "skip_last": 2}.items()
    assert dataset["rows"] == len(ROWS)
    assert [(column["type"], column.get("notation")) for column in dataset["columns"][:3]] == [
        ("date", {"date_order": "dmy"}),
        ("number", {"decimal": ",", "grouped": True, "unit": "€"}),
        ("number", {"decimal": ",", "unit": "%"}),
    ]


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%b %d, %Y"])
def test_order_by_holds_out_the_latest_dates(daemon, layout):
    """The last quarter of the days, and no other, are of a class that the rest rarely have."""
    rows = [
        {
            "day": (FIRST_DAY + datetime.timedelta(index)).strftime(layout),
            "x": index % 7,
            "class": "late" if index >= 60 or index % 10 == 0 else "early",
        }
        for index in reversed(range(80))
    ]
    model = train(daemon, to_csv(rows), order_by="day", test=0.25)
    early, late = daemon.get(model).json()["metrics"]["test"]["confusion"]
    assert (sum(early), sum(late)) == (0, 20)


@pytest.mark.parametrize(
    ("cells", "row", "fixes"),
    [
        (
            lambda index: "oops" if index == 6 else index / 8,
            7,
            [{"missing": "oops"}, {"types": "odd:category"}],
        ),
        (lambda index: f"01/{2 + index % 9:02}/2024", 1, [{"date_order": "mdy"}]),
    ],
    ids=["stray word", "open date order"],
)
def test_a_spoiled_column_stops_training_until_it_is_settled(daemon, cells, row, fixes):
    table = to_csv(
        [{**cell, "odd": cells(index)} for index, cell in enumerate(bands(40, seed=602))]
    )
    request = {"target": "class", "params": QUICK["ova"]}
    error = daemon.post("/jobs", form={"data": table, **request}).error(422, "bad_table")
    assert (error["row"], error["column"]) == (row, "odd")
    assert f'"{cells(row - 1)}"' in error["message"]
    daemon.train(dataset=daemon.upload(table), ignore=["odd"], **request)
    for fix in fixes:
        assert all(f"{name}={value}" in error["message"] for name, value in fix.items())
        daemon.train(dataset=daemon.upload(table, **fix), **request)


def test_a_job_reads_a_dataset_by_its_record(launch):
    """A record that says other than the guess would stands in for one from another version."""
    daemon = launch()
    dataset = daemon.upload(to_csv(bands(60, seed=603)))
    job = daemon.train(dataset=dataset, target="class", params=QUICK["ova"])
    daemon.stop()
    sql(daemon, "UPDATE datasets SET record = json_set(record, '$.dialect.skip_last', 10)")
    daemon.start()
    done = daemon.succeed(
        daemon.submit(kind="predict", model=job["result"]["model"], dataset=dataset)
    )
    assert done["result"]["rows"] == 50
