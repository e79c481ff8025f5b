"""What the cells of an xlsx workbook are read as."""

import datetime
import io

import pytest
from table_files import cell, workbook
from tables import QUICK, from_csv, to_csv

HEAD = f"<row>{cell('x')}{cell('shown')}</row>"


@pytest.fixture(scope="module")
def shown(daemon):
    """Gives a sheet's column "shown", which a model of x echoes."""
    dataset = daemon.upload(to_csv([{"x": i % 20, "big": i % 20 > 9} for i in range(60)]))
    model = daemon.train(dataset=dataset, target="big", params=QUICK["ova"])["result"]["model"]

    def echo(book, **query):
        reply = daemon.post(f"/models/{model}/predict", book, keep="shown", format="csv", **query)
        assert reply.status == 200, reply.body
        return [row["shown"] for row in from_csv(reply.body)]

    return echo


@pytest.fixture
def book():
    return pytest.importorskip("openpyxl").Workbook()


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def column_of(cells, **parts):
    return workbook(HEAD + "".join(f"<row>{cell(1)}{each}</row>" for each in cells), **parts)


def warnings_of(dataset):
    return {warning["code"]: warning["message"] for warning in dataset["warnings"]}


@pytest.mark.parametrize("epoch", [(1899, 12, 30), (1904, 1, 1)])
def test_cells_are_read_as_they_are_meant(shown, book, epoch):
    cases = [
        (0.1, "General", "0.1"),
        (1234567.891, "#,##0", "1234567.891"),
        (0.125, "0%", "0.125"),
        (-3, '0.00 "days";[Red]-0.00', "-3"),
        (1e-7, "0.00E+00", "1e-07"),
        (2134, "00000", "02134"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        ("007", "@", "007"),
        ('a, "b"\nç & <d>', "General", 'a, "b"\nç & <d>'),
        (True, "General", "TRUE"),
        ("#N/A", "General", ""),
        (None, "General", ""),
        (datetime.date(2024, 2, 29), "mm-dd-yy", "2024-02-29"),
        (datetime.date(2024, 3, 1), "[$-407]mmmm", "2024-03-01"),
        (datetime.date(1900, 2, 28), "d/m/yyyy", "1900-02-28"),
        (datetime.datetime(1969, 7, 20, 20, 17, 40), "m/d/yy h:mm", "1969-07-20 20:17:40"),
        (datetime.time(9, 30), "h:mm AM/PM", "09:30:00"),
        (datetime.timedelta(hours=30, milliseconds=500), "[h]:mm:ss", "30:00:00.500"),
    ]
    book.epoch = datetime.datetime(*epoch)
    book.active.append(["x", "shown"])
    for row, (value, style, _) in enumerate(cases, 2):
        book.active.append([1, value])
        book.active.cell(row, 2).number_format = style
    assert shown(saved(book)) == [text for *_, text in cases]


def test_a_table_is_found_among_titles_and_gaps(daemon, book):
    sheet = book.active
    sheet["B2"] = "Quarterly report"
    rows = [["day", "size", "kind"]]
    rows += [[datetime.date(2024, 1, 1 + i), i % 5 + 0.5, "ab"[i % 2]] for i in range(12)]
    rows[3][1] = None
    rows[4][1] = "#DIV/0!"
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            sheet.cell(4 + r + (r > 6), 2 + c, value)
    sheet["Z99"].number_format = "0.0"  # a style alone is no value
    sheet.merge_cells("D5:D6")
    dataset = daemon.post("/datasets", saved(book)).json(201)
    found = [(column["name"], column["type"], column["missing"]) for column in dataset["columns"]]
    assert found == [("day", "date", 0), ("size", "number", 2), ("kind", "category", 1)]
    assert dataset["rows"] == 12
    warnings = warnings_of(dataset)
    assert "line 2" in warnings["lines_skipped"]
    assert "C8" in warnings["error_cells"] and "D5" in warnings["merged_cells"]


def test_the_first_visible_sheet_with_values_is_read_unless_one_is_named(daemon, shown, book):
    for name in ("Secret", "Käufe", "2"):
        sheet = book.create_sheet(name)
        sheet.append(["x", "shown"])
        sheet.append([1, f"in {name}"])
    book["Secret"].sheet_state = "hidden"
    file = saved(book)
    dataset = daemon.post("/datasets", file).json(201)
    assert dataset["dialect"]["sheet"] == "Käufe"
    assert '"2"' in warnings_of(dataset)["sheet_guessed"]
    for given, name in {"secret": "Secret", "3": "Käufe", "2": "2"}.items():
        assert shown(file, sheet=given) == [f"in {name}"]
    error = daemon.post("/datasets", file, sheet="Secrets").error(422, "invalid_parameter")
    assert error["field"] == "sheet" and "Secret" in error["hint"]
    assert "empty" in daemon.post("/datasets", file, sheet="1").error(422, "bad_table")["message"]


def test_strings_and_formulas_in_each_form(shown):
    rich = "<r><t>ri</t></r><r><rPr><b/></rPr><t>ch</t></r><rPh><t>aid</t></rPh>"
    cells = {
        '<c t="s"><v>1</v></c>': "rich",
        '<c t="s"><v>0</v></c>': "a\tb_x0041_",
        f'<c t="inlineStr"><is>{rich}!</is></c>': "rich",
        "<c><f>A2/10</f><v>0.10000000000000001</v></c>": "0.1",
        '<c t="str"><f>A2</f><v>text</v></c>': "text",
        '<c t="str"><f>""</f><v></v></c>': "",
        '<c t="b"><f>1=2</f><v>0</v></c>': "FALSE",
        '<c t="d"><v>2024-01-31T10:00:00</v></c>': "2024-01-31T10:00:00",
    }
    strings = f"<si><t>a_x0009_b_x005F_x0041_</t></si><si>{rich}</si>"
    assert shown(column_of(cells, strings=strings)) == list(cells.values())


@pytest.mark.parametrize(("decimal", "text"), [("point", "2.5"), ("comma", "2,5")])
def test_the_decimal_mark_applies_to_text_alone(daemon, decimal, text):
    reply = daemon.post("/datasets", column_of([cell(1.234), cell(text)]), decimal=decimal)
    column = reply.json(201)["columns"][1]
    assert (column["min"], column["max"]) == (1.234, 2.5)


def test_faults_are_placed(daemon):
    on_load = '<calcPr fullCalcOnLoad="1"/>'
    entity = '<!DOCTYPE a [<!ENTITY e "text">]>'
    for words, file in [
        ('B2 of sheet "Data" has a formula', column_of(["<c><f>A2</f><v/></c>"])),
        ("never worked out", column_of(["<c><f>A2</f><v>0</v></c>"], settings=on_load)),
        ("string that the workbook lacks", column_of(['<c t="s"><v>7</v></c>'])),
        ("marked as a number", column_of(["<c><v>one</v></c>"])),
        ("A2 of sheet", column_of(['<c r="A2"><v>1</v></c>'])),
        ("out of range", column_of(['<c r="XFE2"><v>1</v></c>'])),
        ("out of order", column_of(['<c r="C1"><v>1</v></c>'])),
        ("mismatched tag", column_of(["<c>"])),
        ("too deep", column_of(["<a>" * 100 + "</a>" * 100])),
        ("DOCTYPE", column_of(['<c t="str"><v>&e;</v></c>'], prologue=entity)),
    ]:
        assert words in daemon.post("/datasets", file).error(422, "bad_table")["message"]


def test_a_small_workbook_cannot_ask_for_much_memory(launch):
    daemon = launch("--max-expanded-bytes", "4M")
    far_corner = workbook(HEAD + '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    repeated = column_of(['<c t="s"><v>0</v></c>'] * 1000, strings=f"<si><t>{'a' * 30000}</t></si>")
    for file in (far_corner, repeated, workbook(HEAD + " " * 5_000_000)):
        daemon.post("/datasets", file).error(413, "too_large")
