"""Sparse coding, from the form to its dictionary and predictions."""

from coding_models import as_rows, document, draw_bars
from planted import bars
from playwright.sync_api import expect
from tables import to_csv
from visitor import NARROW

BARS = bars(4).tolist()
PIXELS = (
    "canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"
)


def pixels(user, name):
    flat = user.page.get_by_role("img", name=name, exact=True).evaluate(PIXELS)
    return [flat[start : start + 4] for start in range(0, len(flat), 4)]


def test_a_dictionary_is_learned_drawn_and_tried(user, daemon):
    user.open(f"datasets/{daemon.upload(to_csv(as_rows(draw_bars(BARS, 400)[2])))}")
    user.field("Learner").select_option("sparse_coding")
    user.page.get_by_text("Parameters", exact=True).click()
    for label, text in {"Causes": "8", "Iterations": "40", "Shape": "4x4", "Tries": "2"}.items():
        user.field(label).fill(text)
    user.photograph("coding-form")
    user.press("Train")
    expect(user.card("Status")).to_contain_text("on 400 training rows, so optimistic")
    user.photograph("coding-job")

    user.role("link", "Open the model").click()
    expect(user.stat("Causes")).to_have_text("8")
    model = user.item_id()
    curve = daemon.get(f"/models/{model}").json()["summary"]["free_energy_curve"]
    assert user.plotted("Free energy") == {
        "Training rows": [[step, point["free_energy"]] for step, point in enumerate(curve, 1)]
    }
    expect(user.card("Dictionary").get_by_role("img")).to_have_count(8)
    expect(user.page.get_by_text("The rest of the summary")).to_have_count(0)
    user.photograph("coding-model")
    user.page.set_viewport_size(NARROW)
    user.page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    user.photograph("coding-narrow")

    user.role("tab", "Predict").click()
    for name, cell in {"p0": "", "p1": "9", "p2": "11", "p3": "10"}.items():
        user.field(name).fill(cell)
    with user.page.expect_response("**/predict") as replied:
        user.press("Predict")
    expect(user.card("Prediction").locator(".facts")).to_contain_text("p0")
    codes = replied.value.json()["codes"][0]
    assert max(codes) > 0.9 and user.rows("Codes")[0][0] == str(codes.index(max(codes)) + 1)
    assert len(pixels(user, "Reconstruction")) == 16
    user.photograph("coding-predict")
    assert daemon.delete(f"/models/{model}").status == 204


def test_causes_are_drawn_as_their_shape_says(user, daemon):
    cause = [4, -4, 0, 0, 4, 2]
    black, grey, light, white = ([level] * 3 + [255] for level in (0, 128, 191, 255))
    for shape, drawn in [
        ([2, 3], [white, black, grey, grey, white, light]),
        ([1, 2, 3], [[255, 0, 128, 255], [128, 255, 191, 255]]),
        ([1, 3, 2], [white, grey, white, black, grey, light]),
        (None, [white, black, grey, grey, white, light]),
    ]:
        model = daemon.post("/models", document([cause, [0] * 6], shape=shape)).json(201)["id"]
        user.open(f"models/{model}")
        assert pixels(user, "Cause 1") == drawn and pixels(user, "Cause 2")[0] == grey
        if shape is None:
            assert "p1 −4" in user.rows("Dictionary")[0][3]
            user.photograph("coding-table")
        assert daemon.delete(f"/models/{model}").status == 204
