"""From a dropped file to a model."""

import re

from harness import Daemon, until
from playwright.sync_api import expect
from samples import customers
from tables import ENDLESS, bands, to_csv
from visitor import Visitor, percent


def test_a_dropped_file_becomes_a_model(user, daemon):
    rows = customers(600, seed=2)
    user.open()
    user.photograph("overview")
    user.drop("customers.csv", to_csv(rows))
    expect(user.role("heading", "customers.csv")).to_be_visible()

    profile = {row[0].split()[0]: row for row in user.rows("Columns")}
    assert list(profile) == list(rows[0])
    assert profile["age"][4] == f"{sum(row['age'] == '' for row in rows) / 6:.1f}%"
    days = sorted(row["joined"] for row in rows)
    assert profile["joined"][1].split() == [days[0], "to", days[-1]]
    expect(user.field("Target")).to_have_value("outcome")
    expect(user.role("checkbox", "customer_id")).to_be_checked()
    user.photograph("dataset")

    user.field("Name").fill("First try")
    user.field("Test").fill("0.2")
    user.field("Cross validation").fill("2")
    user.page.get_by_text("Parameters", exact=True).click()
    user.field("Max terms").fill("4")
    user.field("Refit").select_option("false")
    for name in ["sub", "min", "max", "abs", "square", "tanh"]:
        user.role("checkbox", name).uncheck()
    user.field("Seed formulas").fill("price * calls\nlog(tenure)")
    user.press("Train")

    expect(user.role("link", "Open the model")).to_be_visible()
    job = daemon.job(user.item_id())
    asked = {"name": "First try", "test": 0.2, "target": "outcome", "ignore": ["customer_id"]}
    assert asked.items() <= job["request"].items()
    params = {"max_terms": 4, "refit": False, "functions": ["add", "mul", "log"]}
    params["seed_formulas"] = ["price * calls", "log(tenure)"]
    assert params.items() <= job["request"]["params"].items()
    accuracy = job["result"]["metrics"]["test"]["accuracy"]
    expect(user.stat("Accuracy")).to_have_text(percent(accuracy))
    assert user.plotted("Accuracy by terms")
    crossed = job["result"]["metrics"]["cross_validation"]
    assert [row[1] for row in user.rows("Folds")] == [
        f"{percent(crossed['mean']['accuracy'])} ± {percent(crossed['std']['accuracy'])}",
        *(percent(fold["accuracy"]) for fold in crossed["folds"]),
    ]
    user.photograph("job-done")

    user.role("link", "Open the model").click()
    expect(user.card("Formula")).to_contain_text("calls")
    assert user.item_id() == job["result"]["model"]

    user.role("link", "Change and train again").click()
    user.press("Train")
    expect(user.card("Status")).to_be_visible()
    assert daemon.wait(user.item_id())["request"] == job["request"]


def test_the_form_has_a_field_for_all_that_the_daemon_lists(user, daemon, churn):
    user.open(f"datasets/{churn['request']['dataset']}")
    listed = daemon.get("/learners").json()
    names = {field["name"] for field in listed["request"]["train"]} - {"kind", "dataset", "params"}
    fields = user.page.locator("[data-field]")
    fold = user.page.get_by_text("Parameters", exact=True)
    fold.click()
    user.field("Generations").fill("7")
    for strategy, defaults in listed["items"][0]["variants"]["defaults"].items():
        user.field("Strategy").select_option(strategy)
        shown = fields.evaluate_all("(all) => all.map((one) => one.dataset.field)")
        assert set(shown) == names | {f"params.{name}" for name in ["strategy", *defaults]}
        assert user.field("Population").get_attribute("placeholder") == str(defaults["population"])
        assert user.role("checkbox", "div").is_checked() == ("div" in defaults["functions"])
        assert user.field("Generations").input_value() == "7"

    user.field("Target").select_option("price")
    expect(user.field("Task")).to_have_value("regression")

    user.field("Population").fill("1")
    fold.click()
    user.press("Train")
    expect(user.page.locator('[data-field="params.population"] [role=alert]')).to_be_visible()
    expect(user.field("Population")).to_be_focused()
    user.photograph("form-error")


def test_a_table_that_was_misread_can_be_read_again(user):
    user.open("datasets")
    user.drop("ragged.csv", b"a,b\n1,2\n3,4,5\n6,7\n")
    expect(user.page.get_by_role("alert")).to_contain_text("line 3 has 3 cells")
    user.photograph("bad-table")
    user.drop("codes.csv", b"zip,y\n1000,a\n2000,b\n1000,a\n")
    user.page.get_by_text("Was it misread?").click()
    user.field("Types").fill("zip:category")
    user.press("Read it again")
    expect(user.card("Columns").get_by_role("row", name="zip")).to_contain_text("category")


def test_the_moments_of_one_day_are_told_apart(user):
    user.open("datasets")
    user.drop("log.csv", b"at,y\n2024-05-01 08:00,a\n2024-05-01 09:10,b\n2024-05-01 17:30:05,a\n")
    expect(user.role("heading", "log.csv")).to_be_visible()
    _, ends, median, *_ = user.rows("Columns")[0]
    assert re.findall(r"\S+:\S+", f"{ends} {median}") == ["08:00:00", "17:30:05", "09:10:00"]
    user.photograph("moments")


def test_jobs_are_watched_through_a_restart_and_cancelled(shared_page, tmp_path):
    flags = ["--devices=cpu", "--workers=1", "--max-running-jobs=1", "--express-seconds=0"]
    with Daemon(tmp_path, *flags) as daemon, Visitor(shared_page, daemon) as user:
        request = {"dataset": daemon.upload(to_csv(bands(500, noise=0.3))), "target": "class"}
        first = daemon.submit(**request, params=ENDLESS, name="first")
        second = daemon.submit(**request, params=ENDLESS, name="second")
        user.open()
        jobs = user.card("Queue").get_by_role("listitem")
        expect(jobs).to_have_text([re.compile("Running.*first"), re.compile("Queued.*Next to")])
        expect(user.card("Devices")).to_contain_text("1 of 1")
        user.photograph("queue")
        user.press("Cancel second")
        user.press("Cancel the job")
        expect(jobs).to_have_count(1)
        assert daemon.job(second)["state"] == "cancelled"

        user.role("link", "first").click()
        expect(user.card("Status")).to_contain_text(re.compile(r"\d+%about .* left"))
        expect(user.page.get_by_role("progressbar")).to_be_visible()
        assert user.plotted("AUC by generation")
        user.photograph("job-running")

        daemon.stop()
        expect(user.page.get_by_role("alert")).to_contain_text("did not answer")
        before = sum(map(len, user.plotted("AUC by generation").values()))
        daemon.start(f"--listen={daemon.address}")
        expect(user.page.get_by_role("alert")).to_have_count(0)
        until(lambda: sum(map(len, user.plotted("AUC by generation").values())) > before)

        user.press("Cancel first")
        user.press("Cancel the job")
        expect(user.card("Status")).to_contain_text("Cancelled")
        expect(user.role("heading", "first")).to_be_focused()
        assert daemon.job(first)["state"] == "cancelled"

        user.press("Delete this job")
        user.press("Delete")
        expect(user.card("History").get_by_role("listitem")).to_have_text([re.compile("second")])
        user.field("State").select_option("running")
        expect(user.page.get_by_text("No jobs here")).to_be_visible()
