"""GET /metrics, read by Prometheus's own client library."""

import re
import time

import pytest
from events import Stream
from harness import ROOT, until
from tables import QUICK, bands, to_csv

parser = pytest.importorskip("prometheus_client.parser")


class Scrape:
    def __init__(self, daemon):
        reply = daemon.get("/metrics")
        assert reply.status == 200
        assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        self.families = list(parser.text_string_to_metric_families(reply.body.decode()))
        samples = [sample for family in self.families for sample in family.samples]
        self.series = {(s.name, frozenset(s.labels.items())): s.value for s in samples}
        assert len(self.series) == len(samples), "a series is repeated"

    def __call__(self, name, **labels):
        return self.series[name, frozenset(labels.items())]


def test_the_figures_are_those_of_what_was_done(launch, endless):
    began = time.time()
    daemon = launch(
        "--devices", "cpu,cpu", "--workers", "1", "--max-running-jobs", "1", "--express-seconds=0"
    )
    table = to_csv(bands(100))
    job = daemon.train(dataset=daemon.upload(table), target="class", params=QUICK["ova"])
    for _ in range(3):
        daemon.post(f"/models/{job['result']['model']}/predict", table).json()
    daemon.post("/models/nobody/predict", table).error(404, "not_found")
    running = endless(daemon)
    until(lambda: daemon.job(running)["state"] == "running")
    daemon.post(f"/jobs/{endless(daemon)}/cancel").json()
    queued = endless(daemon)
    with Stream(daemon, queued):
        until(lambda: Scrape(daemon)("evolvd_http_waiting_requests") == 1)

    metric = Scrape(daemon)
    for state in ("queued", "running", "succeeded", "cancelled", "failed"):
        assert metric("evolvd_jobs", state=state) == (state != "failed")
    for state, count in (("succeeded", 1), ("cancelled", 1), ("failed", 0)):
        assert metric("evolvd_jobs_finished_total", kind="train", state=state) == count
    assert (metric("evolvd_datasets"), metric("evolvd_models")) == (2, 1)
    route = {"method": "POST", "route": "/models/*/predict"}
    assert metric("evolvd_http_requests_total", **route, status="200") == 3
    assert metric("evolvd_http_requests_total", **route, status="404") == 1
    assert metric("evolvd_http_request_duration_seconds_count", **route) == 4
    assert metric("evolvd_job_run_seconds_count", kind="train") == 1
    lifetime = time.time() - began
    assert 0 < metric("evolvd_job_run_seconds_sum", kind="train") < lifetime
    assert 0 < metric("evolvd_oldest_queued_job_seconds") < lifetime
    assert metric("evolvd_device_workers", device="cpu") == 2
    assert 0 < metric("evolvd_device_busy_seconds_total", device="cpu") < 2 * lifetime
    assert metric("evolvd_gpu_usable") == 0 < metric("evolvd_disk_free_bytes")
    assert int(began) - 1 <= metric("process_start_time_seconds") <= time.time()


def test_requests_cannot_add_series(launch):
    daemon = launch()

    def pester(mark):
        daemon.get(f'/{mark}"}}')
        daemon.request(f"BREW{mark}", "/jobs")
        daemon.get(f"/models/{mark}")
        daemon.get("/jobs", name=mark)
        Scrape(daemon)
        return Scrape(daemon)

    first = pester("a")
    last = [pester(mark) for mark in "bcd"][-1]
    assert set(last.series) == set(first.series)
    assert last("evolvd_http_requests_total", method="other", route="other", status="405") == 4


def test_histograms_are_cumulative_and_hold_their_sums(daemon, trained):
    metric = Scrape(daemon)
    for family in (family for family in metric.families if family.type == "histogram"):
        for total in (sample for sample in family.samples if sample.name.endswith("_count")):
            own = [s for s in family.samples if s.labels.items() > total.labels.items()]
            bounds, counts = [float(s.labels["le"]) for s in own], [s.value for s in own]
            assert bounds == sorted(set(bounds)) and bounds[-1] == float("inf")
            assert counts == sorted(counts) and counts[-1] == total.value
            inside = [b - a for a, b in zip([0, *counts], counts, strict=False)]
            least = sum(n * bound for n, bound in zip(inside, [0, *bounds], strict=False))
            most = sum(n * bound for n, bound in zip(inside, bounds, strict=True) if n)
            assert least <= metric(f"{family.name}_sum", **total.labels) <= most


def test_the_docs_list_every_metric(daemon):
    daemon.get("/healthz")
    served = [
        (
            family.name + "_total" * (family.type == "counter"),
            family.type,
            [label for label in family.samples[0].labels if label != "le"],
        )
        for family in Scrape(daemon).families
    ]
    page = (ROOT / "docs/monitoring.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (gauge|counter|histogram) \|(.*?)\|", page, re.M)
    assert [(name, kind, re.findall(r"\w+", labels)) for name, kind, labels in rows] == served
