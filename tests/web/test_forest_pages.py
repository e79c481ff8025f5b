"""A forest has no formulas, no learning curve and no smaller versions."""

from playwright.sync_api import expect
from visitor import export_formats, percent


def test_a_forest_is_trained_read_tried_downloaded_and_compared(user, daemon, churn):
    user.open(f"datasets/{churn['request']['dataset']}")
    user.field("Learner").select_option("forest")
    user.field("Name").fill("Woods")
    user.page.get_by_text("Parameters", exact=True).click()
    expect(user.field("Strategy")).to_have_count(0)
    user.field("Trees").fill("40")
    user.field("Min leaf rows").fill("5")
    user.photograph("forest-form")
    user.press("Train")

    expect(user.card("Status")).to_contain_text("every tree was grown")
    expect(user.card("Status")).to_contain_text("on 2,000 out-of-bag rows")
    user.photograph("forest-job")
    user.role("link", "Open the model").click()
    expect(user.stat("Trees")).to_have_text("40")
    model = f"/models/{user.item_id()}"
    summary = daemon.get(model).json()["summary"]
    for name in ("nodes", "leaves", "depth"):
        expect(user.stat(name.title())).to_have_text(f"{summary[name]:,}")
    expect(user.stat("Out-of-bag accuracy")).to_have_text(percent(summary["oob_score"]))
    expect(user.card("What matters")).to_contain_text(percent(summary["importances"]["tenure"]))
    user.photograph("forest-model")

    user.role("tab", "Quality").click()
    assert len(user.plotted("ROC curve")["leaves"]) > 10
    user.photograph("forest-quality")

    user.role("tab", "Predict").click()
    with user.page.expect_response("**/predict") as replied:
        user.press("Predict")
    expect(user.card("Prediction")).to_contain_text(
        percent(replied.value.json()["probabilities"][0][0])
    )
    user.photograph("forest-predict")

    user.role("tab", "Deploy").click()
    expect(user.role("button", "Download JSON")).to_be_visible()
    offered = [
        user.download(one.click) for one in user.card("Downloads").get_by_role("button").all()
    ]
    replies = [daemon.get(f"{model}/export", format=name) for name in export_formats(daemon)]
    assert offered == [reply.body for reply in replies if reply.status == 200]
    user.photograph("forest-deploy")

    user.open(f"compare?model={user.item_id()}&model={churn['id']}")
    assert set(user.plotted("ROC curve")) == {"Woods", "Who leaves", ""}
    assert set(user.plotted("Size and quality")) == {"Who leaves"}
    assert user.rows("Scores")[-1] == ["Scored on", "2,000 out-of-bag rows", "400 validation rows"]
    settings = user.rows("Settings that differ")
    assert ["Learner", "forest", "gp"] in settings and "Trees" not in [row[0] for row in settings]
    expect(user.page.locator(".notice.warning")).to_contain_text("learner")
    user.photograph("forest-compare")
    assert daemon.delete(model).status == 204
