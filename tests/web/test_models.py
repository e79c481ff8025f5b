"""A model's page says what the API says."""

import math
from codecs import BOM_UTF8

import pytest
from playwright.sync_api import expect
from samples import customers
from tables import QUICK, bands, from_csv, to_csv
from visitor import export_formats, percent

TYPESET = """async (text) => {
    const {typeset} = await import("./web/formula/typeset.js");
    const set = typeset(text);
    for (const part of [...set.querySelectorAll("sup, sub, .fraction, .root")].reverse()) {
        const [above, below] = [...part.children].map((child) => child.textContent);
        const marks = {SUP: "^", SUB: "_"}[part.tagName] ?? "√";
        part.replaceWith(part.matches(".fraction") ? `{${above} over ${below}}`
                                                   : `${marks}{${part.textContent}}`);
    }
    return set.textContent.replaceAll("\\u00a0", " ");
}"""


def figure(text):
    return float(text.replace("−", "-").replace(",", "").replace(" × 10", "e"))


def test_formulas_keep_their_meaning_when_typeset(user):
    user.open("nowhere")
    for written, expected in {
        "a - (b - c)": "a − (b − c)",
        "(a * b) + (c)": "a·b + c",
        "2 * (a + b) * -c": "2·(a + b)·(−c)",
        "-a^2 + (-a)^2": "−a^{2} + (−a)^{2}",
        "(a + 1) / (b * c)": "{a + 1 over b·c}",
        "(a / b)^3": "({a over b})^{3}",
        "1.5e-05 * sqrt(a)": "1.5 × 10^{−5}·√{|a|}",
        "log(`net ``pay```)^2": "(ln|net `pay`|)^{2}",
        'is(job, "a ""b""") + missing(x)': '[job = a "b"] + [x is missing]',
        "min(fill(age, 37), 4)": "min(age_{or 37}, 4)",
        'lookup(job, "cook": -1.5)': "f_{1}(job)f_{1}(job) =cook −1.5otherwise 0",
        "a +": "a +",
    }.items():
        assert user.page.evaluate(TYPESET, written) == expected


def test_no_line_ends_in_an_opening_bar(user):
    user.open("nowhere")
    stranded = """async (text) => {
        const {typeset} = await import("./web/formula/typeset.js");
        const set = document.querySelector("main").appendChild(typeset(text));
        const [bar, name] = [".fence", "var"].map((part) => set.querySelector(part));
        return Array.from({length: 30}, (_, step) => 120 + 5 * step).filter((width) => {
            set.style.width = `${width}px`;
            return name.getBoundingClientRect().left < bar.getBoundingClientRect().left;
        });
    }"""
    assert user.page.evaluate(stranded, "1234.5 + 678.9 + abs(latitude + longitude - 244.25)") == []


def test_the_pictures_show_the_summary(user, daemon, churn):
    summary = churn["summary"]
    user.open(f"models/{churn['id']}")
    user.photograph("model")
    weights = [summary["intercepts"][1], *(term["weights"][1] for term in summary["terms"])]
    for name, sign in [("leaves", -1), ("stays", 1)]:
        user.field("For the class").select_option(name)
        lines = user.page.locator(".terms li").all_text_contents()
        shown = [figure(line.partition("·")[0]) for line in lines]
        assert shown == [sign * weight for weight in weights]

    name, share = max(summary["importances"].items(), key=lambda entry: entry[1])
    expect(user.card("What matters").get_by_role("listitem").first).to_have_text(
        f"{name}{percent(share)}"
    )
    sizes = [[size["terms"], size["accuracy"]] for size in summary["size_curve"]]
    assert user.plotted("Size and quality") == {"Who leaves": sizes}

    user.field("A smaller version").select_option(str(sizes[0][0]))
    user.press("Keep it as a model")
    expect(user.role("heading", "Who leaves (smaller)")).to_be_visible()
    assert daemon.get(f"/models/{user.item_id()}").json()["parent"] == churn["id"]
    user.press("Delete this model")
    user.press("Delete")
    expect(user.card("Stored models")).to_contain_text("Who leaves")
    expect(user.card("Stored models")).not_to_contain_text("smaller")


def test_a_summary_without_pictures_is_listed(user, churn):
    later = churn | {"learner": "later", "summary": {"log_score": -12.5}}
    with user.page.route(f"**/models/{churn['id']}", lambda route: route.fulfill(json=later)):
        user.open(f"models/{churn['id']}")
    expect(user.page.get_by_text("-12.5")).to_be_visible()


def test_without_the_chart_library_the_figures_remain(user, churn):
    user.open(f"models/{churn['id']}")
    user.page.evaluate("window.keptChart = window.Chart; delete window.Chart")
    try:
        user.open(f"models/{churn['id']}?tab=model")
    finally:
        user.page.evaluate("() => { window.Chart = window.keptChart; }")
    expect(user.card("Size and quality")).to_contain_text("has no charts")
    user.page.get_by_text("Show the figures").click()
    assert [row[1:] for row in user.rows("Size and quality")] == [
        [str(size["terms"]), percent(size["accuracy"])] for size in churn["summary"]["size_curve"]
    ]


def test_the_slider_finds_the_point_that_the_daemon_saves(user, daemon, churn):
    user.open(f"models/{churn['id']}?tab=quality")
    counts = [[int(cell.split()[0]) for cell in row[1:]] for row in user.rows("Confusion matrix")]
    assert counts == churn["metrics"]["test"]["confusion"]

    recalls = []
    for step, costs in [(-5, (5, 1)), (0, (1, 1)), (7, (1, 10))]:
        user.field("Costs").fill(str(step))
        user.field("Name").fill(f"step{step}")
        user.press("Save this point")
        expect(user.role("cell", f"step{step}")).to_be_visible()
        point = daemon.get(f"/models/{churn['id']}/operating-points/step{step}").json()
        assert (point["positive"], point["cost_fp"], point["cost_fn"]) == ("leaves", *costs)
        assert user.plotted("ROC curve")["Operating point"] == [[point["fpr"], point["tpr"]]]
        (marked,) = user.plotted("Precision-recall curve")["Operating point"]
        assert marked == pytest.approx([point["tpr"], point["precision"]])
        for label, member in [("Threshold", "threshold"), ("Cost", "risk")]:
            assert figure(user.stat(label).inner_text()) == pytest.approx(point[member], rel=5e-3)
        recalls.append(point["tpr"])
    assert recalls[0] < recalls[1] < recalls[2]
    user.photograph("quality")

    user.press("Delete step0")
    user.press("Delete")
    expect(user.role("cell", "step0")).to_have_count(0)
    daemon.get(f"/models/{churn['id']}/operating-points/step0").error(404, "not_found")


def test_a_row_and_a_table_are_predicted(user, daemon, churn):
    route = f"/models/{churn['id']}"
    point = {"name": "everyone", "positive": "leaves", "min_tpr": 1}
    daemon.post(f"{route}/operating-points", point).json(201)
    row = {"tenure": 28, "price": 70.5, "calls": 2, "plan": "monthly", "region": "east"}
    row |= {"age": None, "joined": "2024-03-01"}
    (chances,) = daemon.post(f"{route}/predict", {"rows": [row]}).json()["probabilities"]
    assert chances[0] < 0.5

    user.open(f"models/{churn['id']}?tab=predict")
    for name, cell in row.items():
        user.field(name).fill("" if cell is None else str(cell))
    user.press("Predict")
    expect(user.page.locator(".verdict strong")).to_have_text("stays")
    expect(user.card("Prediction")).to_contain_text(f"stays{percent(chances[1])}")
    total = sum(figure(amount) for _, amount in user.rows("Contributions"))
    assert total == pytest.approx(math.log(chances[1] / chances[0]), abs=0.01)
    user.photograph("predict")

    user.card("A row").get_by_label("Decide by").select_option("everyone")
    user.press("Predict")
    expect(user.page.locator(".verdict strong")).to_have_text("leaves")
    user.field("price").fill("cheap")
    user.press("Predict")
    expect(user.field("price")).to_have_attribute("aria-invalid", "true")

    table = to_csv(customers(20, seed=3))
    answers = from_csv(user.download(lambda: user.drop("new.csv", table)).removeprefix(BOM_UTF8))
    expected = daemon.post(f"{route}/predict", table).json()["predictions"]
    assert [answer["prediction"] for answer in answers] == expected


def test_a_predict_job_gives_its_rows(user, daemon, churn):
    job = daemon.submit(kind="predict", model=churn["id"], dataset=churn["request"]["dataset"])
    user.open(f"jobs/{job}")
    assert len(from_csv(user.download(lambda: user.press("Download 2,000 predictions")))) == 2000


def test_every_format_downloads_and_json_imports(user, daemon, churn):
    formats = export_formats(daemon)
    user.open(f"models/{churn['id']}?tab=deploy")
    buttons = user.card("Downloads").get_by_role("button").all()
    files = {name: user.download(one.click) for name, one in zip(formats, buttons, strict=True)}
    for name, content in files.items():
        assert content == daemon.get(f"/models/{churn['id']}/export", format=name).body

    user.open("models")
    user.page.get_by_text("Import a model").click()
    user.drop("model.json", files["json"])
    expect(user.card("Formula")).to_be_visible()
    imported = daemon.get(f"/models/{user.item_id()}").json()
    assert imported["id"] != churn["id"] and imported["summary"] == churn["summary"]
    assert daemon.delete(f"/models/{imported['id']}").status == 204


def test_an_edited_import_has_its_own_name_and_no_table(user, daemon, churn):
    document = daemon.get(f"/models/{churn['id']}/export").json() | {"name": "Edited"}
    document["request"]["dataset"] = "elsewhere"
    document["size_curve"][:-1] = [{"terms": 1, "nodes": 1} for _ in document["smaller"]]
    model = daemon.post("/models", document).json(201)["id"]
    user.open(f"models/{model}")
    expect(user.role("heading", "Edited")).to_be_visible()
    expect(user.field("A smaller version")).to_be_visible()
    expect(user.role("link", "Change and train again")).to_have_count(0)
    user.role("tab", "Origin").click()
    expect(user.card("Origin")).to_contain_text(f"Imported from{churn['id']}")
    assert daemon.delete(f"/models/{model}").status == 204


def test_an_alias_moves_only_when_that_is_confirmed(user, daemon, churn, rival):
    def point_at(model):
        user.open(f"models/{model['id']}?tab=deploy")
        user.field("Alias").fill("churn")
        user.press("Point it at this model")

    point_at(churn)
    expect(user.role("link", "churn")).to_be_visible()
    user.photograph("deploy")
    point_at(rival)
    user.press("Go back")
    assert daemon.get("/aliases/churn").json()["model"] == churn["id"]
    point_at(rival)
    user.press("Move it")
    expect(user.role("link", "churn")).to_be_visible()
    user.open("models")
    user.photograph("models")
    user.role("link", "churn").click()
    expect(user.role("heading", "One formula")).to_be_visible()
    expect(user.card("Formulas")).to_contain_text(
        f"AUC {rival['summary']['subproblems'][0]['auc']:.3f}"
    )
    user.photograph("coded")


def test_models_are_compared(user, churn, rival):
    user.open("models")
    user.role("checkbox", "Choose Who leaves").check()
    expect(user.role("button", "Compare")).to_be_disabled()
    user.role("checkbox", "Choose One formula").check()
    user.press("Compare")
    assert set(user.plotted("ROC curve")) == {"Who leaves", "One formula", ""}
    losses = [model["metrics"]["test"]["log_loss"] for model in (churn, rival)]
    (shown,) = [row[1:] for row in user.rows("Scores") if row[0] == "Log loss"]
    assert [cell.split() for cell in shown] == [
        [f"{loss:.3f}", *["(best)"] * (loss == min(losses))] for loss in losses
    ]
    means = [model["metrics"]["cross_validation"]["mean"]["accuracy"] for model in (churn, rival)]
    assert [cell.split()[0] for cell in user.rows("Cross-validation")[0][1:]] == [
        percent(mean) for mean in means
    ]
    settings = user.rows("Settings that differ")
    assert ["Strategy", "boosted", "ova"] in settings
    assert "Target" not in [row[0] for row in settings]
    user.photograph("compare")


def test_a_regression_has_its_own_figures(user, daemon):
    rows = [{"x": row["x"], "y": row["y"], "area": row["x"] * row["y"]} for row in bands(200)]
    request = {"task": "regression", "validation": 0.25, "params": QUICK["boosted"]}
    model = daemon.train(rows=rows, target="area", **request)["result"]["model"]
    user.open(f"models/{model}")
    expect(user.page.locator(".subject")).to_have_text("area =")
    user.photograph("regression")
    user.role("tab", "Quality").click()
    assert [row[0] for row in user.rows("Metrics")] == ["RMSE", "R²"]
    user.role("tab", "Predict").click()
    user.field("x").fill("0.5")
    user.field("y").fill("-0.8")
    user.press("Predict")
    said = figure(user.page.locator(".verdict strong").inner_text())
    assert said == pytest.approx(-0.4, abs=0.02)
