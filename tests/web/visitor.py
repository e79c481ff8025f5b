"""A user at the dashboard. A test fails if the page throws, breaks its policy or calls out."""

import os
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from playwright.sync_api import expect

PATIENCE_MS = 60_000
WIDE = {"width": 1200, "height": 800}
NARROW = {"width": 360, "height": 720}

DROP = """(zone, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
PLOTTED = """(canvas) => Object.fromEntries(Chart.getChart(canvas).data.datasets.map(
    ({label, data}) => [label, data.map(({x, y}) => [x, y])]))"""


def percent(share):
    """As JavaScript writes it, which rounds an exact half up."""
    return f"{Decimal(100 * share).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


def export_formats(daemon):
    operation = daemon.get("/openapi.json").json()["paths"]["/models/{id}/export"]["get"]
    return next(one["schema"]["enum"] for one in operation["parameters"] if one["name"] == "format")


class Visitor:
    def __init__(self, page, daemon):
        self.page = page
        self.home = f"http://{daemon.address}/"
        self.faults = []
        self.listeners = {
            "pageerror": lambda error: self.faults.append(str(error)),
            "console": self.heard,
            "request": self.asked,
        }

    def heard(self, message):
        # Chromium logs every refusal by the API, and some tests ask for one.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def asked(self, request):
        if not request.url.removeprefix("blob:").startswith(self.home):
            self.faults.append(f"a request to {request.url}")

    def __enter__(self):
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.set_viewport_size(WIDE)
        self.page.emulate_media(color_scheme="light")
        for event, listener in self.listeners.items():
            self.page.on(event, listener)
        return self

    def __exit__(self, *exception):
        self.page.evaluate("location.hash = '#/nowhere'")
        for event, listener in self.listeners.items():
            self.page.remove_listener(event, listener)
        assert not self.faults

    def open(self, address=""):
        self.page.evaluate("document.querySelector('main')?.replaceChildren()")
        if self.page.url == f"{self.home}#/{address}":
            self.page.reload()
        else:
            self.page.goto(f"{self.home}#/{address}")
        self.settle()

    def settle(self):
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def role(self, role, name):
        return self.page.get_by_role(role, name=name, exact=True)

    def press(self, name):
        self.role("button", name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def card(self, title):
        return self.page.locator("section.card").filter(has=self.role("heading", title))

    def stat(self, label):
        return self.page.locator(f'[data-stat="{label}"]')

    def drop(self, name, content):
        self.page.locator(".drop").filter(visible=True).evaluate(DROP, [name, list(content)])

    def download(self, act):
        with self.page.expect_download() as started:
            act()
        return Path(started.value.path()).read_bytes()

    def plotted(self, title):
        """The points that Chart.js holds, by series."""
        return self.role("img", title).evaluate(PLOTTED)

    def rows(self, label):
        """The text of a table's cells."""
        table = self.page.locator(f'.scroll[aria-label="{label}"] tbody')
        return table.evaluate(
            "(body) => [...body.rows].map((row) => [...row.cells].map((cell) => cell.innerText))"
        )

    def item_id(self):
        return self.page.url.rpartition("/")[2].partition("?")[0]

    def photograph(self, name):
        if folder := os.environ.get("EVOLVD_SCREENSHOTS"):
            self.page.evaluate("document.getElementById('toasts').replaceChildren()")
            self.page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
