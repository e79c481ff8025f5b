"""The dashboard works with a token, by keyboard, on a narrow screen and with any text."""

import contextlib

from harness import Daemon
from playwright.sync_api import expect
from tables import QUICK, bands, to_csv
from visitor import NARROW, Visitor

FULL, READ = "writer-0123456789abcdef", "reader-0123456789abcdef"
TABS = ["model", "quality", "predict", "deploy", "origin"]

UNNAMED = """() => [...document.querySelectorAll("a, button, input, select, textarea, canvas")]
    .filter((one) => !(one.textContent.trim() && !one.matches("select, textarea") ||
                       one.ariaLabel || one.labels?.[0]?.textContent))
    .map((one) => one.outerHTML)"""


def pages_of(model, other):
    own = [f"datasets/{model['request']['dataset']}", f"jobs/{model['job']}"]
    own += [f"models/{model['id']}?tab={tab}" for tab in TABS]
    return ["", "datasets", "jobs", "models", *own, f"compare?model={model['id']}&model={other}"]


def test_tokens(shared_page, tmp_path):
    (tmp_path / "tokens").write_text(f"{FULL}\n{READ} read\n")
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(
            Daemon(tmp_path, f"--token-file={tmp_path}/tokens", token=FULL)
        )
        user = stack.enter_context(Visitor(shared_page, daemon))

        def sign_in(token):
            user.field("Token").fill(token)
            user.page.keyboard.press("Enter")

        job = daemon.train(rows=bands(100), target="class", params=QUICK["ova"])
        model = job["result"]["model"]
        user.open(f"jobs/{job['id']}")
        sign_in("wröng")
        expect(user.page.get_by_role("alert")).to_contain_text("not this daemon's")
        user.photograph("sign-in")

        sign_in(READ)
        assert user.plotted("AUC by generation")
        expect(user.role("button", "Delete this job")).to_be_disabled()
        user.open(f"models/{model}?tab=deploy")
        expect(user.role("button", "Point it at this model")).to_be_disabled()
        text = user.download(lambda: user.press("Download Text"))
        assert text == daemon.get(f"/models/{model}/export", format="text").body

        user.press("Sign out")
        sign_in(FULL)
        user.press("Delete this model")
        user.press("Delete")
        expect(user.page.get_by_text("No models yet")).to_be_visible()
        assert FULL not in user.page.evaluate("JSON.stringify([localStorage, location.href])")


def test_the_keyboard_is_enough(user, daemon):
    keys = user.page.keyboard

    def tab_to(control):
        control.wait_for()
        for _ in range(40):
            if control.evaluate("(one) => one === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError(f"Tab does not reach {control}")

    user.open()
    with user.page.expect_file_chooser() as opened:
        tab_to(user.page.locator("[type=file]"))
        keys.press("Space")
    table = to_csv(bands(120, noise=0.2))
    opened.value.set_files({"name": "bands.csv", "mimeType": "text/csv", "buffer": table})
    expect(user.role("heading", "bands.csv")).to_be_focused()
    tab_to(user.field("Test"))
    keys.type("0.2")
    keys.press("Enter")
    tab_to(user.role("link", "Open the model"))
    keys.press("Enter")
    tab_to(user.role("tab", "Model"))
    keys.press("ArrowRight")
    tab_to(user.field("Costs"))
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    keys.press("Tab")
    tab_to(user.field("Name"))
    keys.type("typed")
    keys.press("Enter")
    expect(user.role("cell", "typed")).to_be_visible()
    assert daemon.get(f"/models/{user.item_id()}/operating-points/typed").json()["cost_fn"] == 2


def test_every_page_fits_a_phone_and_names_its_controls(user, churn, rival):
    user.page.set_viewport_size(NARROW)
    user.page.emulate_media(color_scheme="dark")
    for number, address in enumerate(pages_of(churn, rival["id"])):
        user.open(address)
        user.photograph(f"narrow-{number:02}")
        assert user.page.evaluate("document.documentElement.scrollWidth") == NARROW["width"], (
            address
        )
        assert user.page.evaluate(UNNAMED) == [], address
        expect(user.page.get_by_role("alert")).to_have_count(0)


def test_names_and_cells_stay_text(user, daemon):
    column, target, name = '<img src="x"> `a`', "<u>class</u>", "<s>name</s> & " + "long" * 30
    rows = [
        {column: row["x"], "__proto__": row["y"], target: f"<b>{row['class']}</b>"}
        for row in bands(150)
    ]
    job = daemon.train(rows=rows, target=target, name=name, validation=0.3, params={"max_terms": 3})
    model = daemon.get(f"/models/{job['result']['model']}").json()
    user.page.set_viewport_size(NARROW)
    for address in pages_of(model, model["id"]):
        user.open(address)
        expect(user.page.locator("main :is(img, u, s, b)")).to_have_count(0)
        assert user.page.evaluate("document.documentElement.scrollWidth") == NARROW["width"], (
            address
        )

    user.open(f"models/{model['id']}?tab=predict")
    expect(user.page.locator("h1")).to_have_text(name)
    user.field(column).fill("0")
    user.field("__proto__").fill("0.9")
    user.press("Predict")
    expect(user.page.locator(".verdict strong")).to_have_text("<b>high</b>")
    expect(user.page.locator("var").filter(has_text=column).first).to_have_text(column)


def test_an_absent_item_is_explained(user):
    user.open("models/absent")
    expect(user.page.get_by_role("alert")).to_contain_text("absent")
