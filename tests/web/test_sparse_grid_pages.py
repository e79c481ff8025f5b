"""A sparse grid's page has its refinement curve and a slice of its function."""

import datetime
import random

from playwright.sync_api import expect
from tables import to_csv
from visitor import export_formats

PLAN = "<b>plan</b>"


def train(daemon, task, target, ignore):
    """The amount rises with the pay alone, but for a bump in the middle of the dates."""
    draw = random.Random(1)
    rows = []
    for _ in range(2000):
        rank, days = draw.random(), draw.randrange(900)
        plan = draw.choice(["basic", "plus", "<i>max</i>"])
        amount = 4 * rank + 2 * (300 < days < 600) + (plan == "plus") / 2 + draw.gauss(0, 0.2)
        day = datetime.date(2021, 1, 1) + datetime.timedelta(days)
        row = {"pay": round(10 * 1000**rank, 2), "joined": str(day), PLAN: plan}
        rows.append(row | {"amount": amount, "size": "large" if amount > 3 else "small"})
    request = {"task": task, "target": target, "ignore": [ignore], "learner": "sparse_grid"}
    params = {"level": 3, "refinements": 4}
    job = daemon.train(dataset=daemon.upload(to_csv(rows)), params=params, **request)
    return f"/models/{job['result']['model']}"


def shades(user):
    """Of the slice's bottom left, bottom right and top left squares."""
    squares = user.card("A slice").locator("rect")
    shares = squares.evaluate_all("all => all.map(one => +one.style.getPropertyValue('--share'))")
    return shares[0], shares[47], shares[-48]


def test_a_regression_is_refined_sliced_and_downloaded(user, daemon):
    model = train(daemon, "regression", "amount", "size")
    summary = daemon.get(model).json()["summary"]
    user.open(model[1:])
    expect(user.stat("Points")).to_have_text(f"{summary['points']:,}")
    assert len(user.plotted("Refinement")["Held out"]) == len(summary["refinement"]) > 1

    card = user.card("A slice")
    expect(card.locator(".across").last).to_have_text("pay")
    expect(card.locator(".ticks.upright")).to_contain_text("2022-")
    low, right, up = shades(user)
    assert right > low + 0.4 and abs(up - low) < 0.2
    assert card.locator("path").get_attribute("d").count("M") >= 17
    user.photograph("sparse-grid-model")

    user.field("Across").select_option("joined")
    expect(card.locator(".upright").first).to_have_text("pay")
    assert shades(user) == (low, up, right)
    user.field("Across").select_option(PLAN)
    expect(card.locator(".ticks.across")).to_contain_text("<i>max</i>")
    user.photograph("sparse-grid-category")

    user.role("tab", "Deploy").click()
    expect(user.role("button", "Download JSON")).to_be_visible()
    buttons = user.card("Downloads").get_by_role("button").all()
    replies = [daemon.get(f"{model}/export", format=name) for name in export_formats(daemon)]
    assert [user.download(one.click) for one in buttons] == [
        reply.body for reply in replies if reply.status == 200
    ]
    assert daemon.delete(model).status == 204


def test_a_classifier_shows_the_chosen_class(user, daemon):
    model = train(daemon, "classification", "size", "amount")
    user.open(model[1:])
    first = user.card("A slice").locator("rect title").first
    expect(first).to_contain_text("%")
    low, right, _ = shades(user)
    assert low > 0.9 > 0.1 > right
    before = first.text_content()
    user.field("Probability of").select_option("large")
    expect(first).not_to_have_text(before)
    low, right, _ = shades(user)
    assert low < 0.1 < 0.9 < right
    user.photograph("sparse-grid-classifier")
    assert daemon.delete(model).status == 204
