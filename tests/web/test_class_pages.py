"""A learner without a target, from the form to its predictions."""

from class_models import ROWS, document
from playwright.sync_api import expect
from tables import to_csv
from visitor import NARROW, percent


def test_classes_are_found_without_a_target_and_compared(user, daemon):
    user.open(f"datasets/{daemon.upload(to_csv(ROWS))}")
    user.field("Cross validation").fill("3")
    user.field("Learner").select_option("autoclass")
    for label in ("Target", "Task", "Cross validation"):
        expect(user.field(label)).to_have_count(0)
    user.page.get_by_text("Parameters", exact=True).click()
    user.field("Tries").fill("8")
    user.field("Terms").fill('{"colour": "normal"}')
    user.press("Train")
    expect(user.page.locator('[data-field="params.terms"]')).to_contain_text("holds categories")
    user.photograph("classes-form")
    user.field("Terms").fill("")
    user.press("Train")

    expect(user.card("Status")).to_contain_text("on 200 training rows, so optimistic")
    user.photograph("classes-job")
    user.role("link", "Open the model").click()
    expect(user.role("heading", "autoclass model")).to_be_visible()
    found = user.item_id()
    summary = daemon.get(f"/models/{found}").json()["summary"]
    expect(user.stat("Classes")).to_have_text(str(len(summary["classes"])))
    user.photograph("classes-found")

    user.role("link", "Change and train again").click()
    expect(user.field("Learner")).to_have_value("autoclass")
    user.field("Learner").select_option("forest")
    expect(user.field("Target")).to_have_value("serial")
    expect(user.field("Task")).to_have_value("classification")

    other = daemon.post("/models", document()).json(201)["id"]
    user.open("models")
    assert user.rows("Models")[0][2] == "2 classes"
    user.open(f"compare?model={found}&model={other}")
    assert ["Classes", str(len(summary["classes"])), "2"] in user.rows("Scores")
    expect(user.page.locator(".notice.warning").last).to_contain_text("different scales")
    user.photograph("classes-compare")
    for model in (found, other):
        assert daemon.delete(f"/models/{model}").status == 204


def test_classes_are_drawn_and_tried(user, daemon):
    model = daemon.post("/models", document()).json(201)["id"]
    classes = daemon.get(f"/models/{model}").json()["summary"]["classes"]
    user.open(f"models/{model}")
    assert [row[3] for row in user.rows("Classes")] == [one["description"] for one in classes]
    profiles = {name: cells for name, *cells in user.rows("Class profiles")}
    assert next(iter(profiles)) == "size" and "serial" not in profiles
    sizes = [one["columns"][0]["mean"] for one in classes]
    assert [cell.strip() for cell in profiles["size"]] == [f"{size:.4g}" for size in sizes]
    assert profiles["colour"][1].startswith("=blue") and "% missing" in profiles["pay"][1]
    assert user.plotted("Score by number of classes") == {
        "Best try": [[1, -6400], [2, -6000], [3, -6030]],
        "This model": [[2, -6000]],
    }
    expect(user.card("How columns are modelled")).to_contain_text("log-normal above 100")
    expect(user.card("Runners-up")).to_contain_text("1 class, scoring 400 less")
    user.photograph("classes-model")
    user.page.set_viewport_size(NARROW)
    user.page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    user.photograph("classes-narrow")

    user.role("tab", "Predict").click()
    user.field("size").fill("85")
    with user.page.expect_response("**/predict") as replied:
        user.press("Predict")
    answer = user.card("Prediction")
    expect(answer.locator(".verdict")).to_contain_text(classes[1]["description"])
    expect(user.stat("Outlier score")).to_have_text(
        percent(replied.value.json()["outlier_scores"][0])
    )
    expect(answer.locator(".facts")).to_contain_text("=blue")
    user.photograph("classes-predict")

    user.role("tab", "Deploy").click()
    expect(user.card("Downloads").get_by_role("button")).to_have_count(1)
    assert daemon.delete(f"/models/{model}").status == 204
