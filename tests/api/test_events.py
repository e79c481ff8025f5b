"""Server-sent events: what they say, resuming, and how streams end."""

import contextlib
import json
import math
import sqlite3

import pytest
from events import HEARTBEAT, Stream, data, history, states
from harness import until
from tables import QUICK, bands, to_csv


def is_curve(event):
    return event.type == "curve"


def test_a_live_stream_equals_its_replay_and_ends_with_the_job(daemon, noisy, params):
    job = daemon.submit(dataset=noisy, target="class", params=params)
    events = history(daemon, job)
    done = daemon.job(job)
    assert states(events) == ["queued", "running", "succeeded"]
    assert events[0].data["at"] == done["created_at"]
    assert events[-1].data == {
        "state": "succeeded",
        "done": True,
        "at": done["finished_at"],
        "model": done["result"]["model"],
        "error": None,
    }
    fractions = [item["fraction"] for item in data(events, "progress")]
    assert fractions == sorted(set(fractions))
    assert data(events, "progress")[-1] == done["progress"]
    assert [event.id for event in events] == sorted({event.id for event in events})
    assert data(events, "curve")
    assert history(daemon, job) == events


def test_any_id_resumes_and_the_last_gets_204(daemon, trained):
    job, path = trained["id"], f"/jobs/{trained['id']}/events"
    events = history(daemon, job)
    for index in (0, len(events) // 2, len(events) - 2):
        assert history(daemon, job, events[index].id) == events[index + 1 :]
    assert daemon.get(path, after=events[-1].id).status == 204
    assert daemon.get(path, after=0, headers={"Last-Event-ID": str(events[-1].id)}).status == 204
    for bad in ("x", "-1", "1.5", "9" * 30):
        daemon.get(path, headers={"Last-Event-ID": bad}).error(422, "invalid_parameter")
    daemon.get("/jobs/absent/events").error(404, "not_found")


def test_the_boosted_curve_agrees_with_the_models_metrics(daemon, noisy):
    job = daemon.train(dataset=noisy, target="class", validation=0.25, params=QUICK["boosted"])
    events = history(daemon, job["id"])
    losses = data(events, "curve", metric="brier", axis="terms")
    accuracies = data(events, "curve", metric="accuracy", axis="terms")
    assert [point["step"] for point in losses] == [point["step"] for point in accuracies]
    # Later rounds may regularise more, so the last training loss need not be the least.
    assert min(point["train"] for point in losses) < losses[0]["train"]
    served = job["result"]["metrics"]["validation"]["accuracy"]
    assert any(point["validation"] == pytest.approx(served, abs=1e-6) for point in accuracies)


def test_the_training_curve_of_a_large_table_is_of_a_fair_sample(daemon):
    request = {"target": "class", "validation": 0.25, "params": {"max_terms": 2}}
    job = daemon.train(rows=bands(4000), **request)
    last = data(history(daemon, job["id"]), "curve", metric="accuracy")[-1]
    assert last["train"] == pytest.approx(last["validation"], abs=0.06)


def test_a_regressions_curve_is_in_the_targets_units(daemon):
    rows = [{"x": row["x"], "t": 500 * (row["x"] + row["z"])} for row in bands(400)]
    request = {"target": "t", "task": "regression", "validation": 0.25}
    job = daemon.train(rows=rows, params=QUICK["boosted"], **request)
    points = data(history(daemon, job["id"]), "curve", metric="rmse")
    served = job["result"]["metrics"]["validation"]["rmse"]
    assert any(point["validation"] == pytest.approx(served, rel=1e-3) for point in points)
    assert points[0]["train"] == pytest.approx(500 / math.sqrt(3), rel=0.15)


@pytest.mark.parametrize("search", ["separate", "shared"])
def test_a_coded_fit_reports_generations_and_members(daemon, noisy, search):
    params = {**QUICK["ova"], "generations": 37, "patience": 0, "search": search}
    job = daemon.train(dataset=noisy, target="class", validation=0.25, params=params)
    events = history(daemon, job["id"])
    series = "member 2" if search == "separate" else None
    generations = data(events, "curve", axis="generation", series=series)
    assert [point["step"] for point in generations] == [*range(1, 17), *range(18, 33, 2), 36, 37]
    assert 0.5 < generations[0]["train"] < generations[-1]["train"] <= 1
    members = {point["step"]: point["validation"] for point in data(events, "curve", axis="member")}
    summary = daemon.get(f"/models/{job['result']['model']}").json()["summary"]
    assert members == {at + 1: member["auc"] for at, member in enumerate(summary["subproblems"])}


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_stream_resumes_across_a_restart_without_gaps_or_repeats(launch, endless, ending):
    daemon = launch("--workers", "1")
    job = endless(daemon)
    with Stream(daemon, job) as stream:
        before = stream.until(is_curve)
        getattr(daemon, ending)()
        if ending == "stop":
            before += stream.rest()
    daemon.start()
    with Stream(daemon, job, before[-1].id) as stream:
        after = stream.until(lambda event: event.type == "state") + stream.until(is_curve)
        daemon.post(f"/jobs/{job}/cancel")
        after += stream.rest()
    events = before + after
    assert events == history(daemon, job)
    assert states(events) == ["queued", "running", "queued", "running", "cancelled"]
    steps = [point["step"] for point in data(events, "curve", series="member 1")]
    assert steps == sorted(set(steps)) and steps[:16] == list(range(1, 17))[: len(steps)]


def test_quiet_streams_beat_and_those_who_leave_free_their_places(launch, endless):
    flags = "--max-connections 8 --idle-seconds 1 --workers 1 --max-running-jobs 1"
    daemon = launch(*flags.split())
    endless(daemon, priority=1)
    queued = endless(daemon)
    with contextlib.ExitStack() as stack:
        for stream in [stack.enter_context(Stream(daemon, queued)) for _ in range(6)]:
            assert states(stream.until(lambda event: event == HEARTBEAT)) == ["queued"]
        until(lambda: daemon.request("HEAD", f"/jobs/{queued}/events").status == 503)
    until(lambda: daemon.request("HEAD", f"/jobs/{queued}/events").status == 200)
    with Stream(daemon, queued) as stream:
        daemon.post(f"/jobs/{queued}/cancel")
        assert states(stream.rest()) == ["queued", "cancelled"]


def test_events_are_bounded_and_go_with_their_job(launch, endless):
    daemon = launch("--workers", "1", "--max-running-jobs", "1")
    blocker = endless(daemon, priority=1)
    table = daemon.upload(to_csv(bands(200, noise=0.3)))
    job = daemon.submit(dataset=table, target="class", params=QUICK["ova"])
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "evolvd.db")) as database:
        (position,) = database.execute("SELECT position FROM jobs WHERE id = ?", [job]).fetchone()
        with database:
            filler = [(position, 2 + key, key, json.dumps({})) for key in range(4995)]
            database.executemany("INSERT INTO events VALUES (?, ?, 'curve', ?, ?)", filler)
        daemon.post(f"/jobs/{blocker}/cancel")
        events = history(daemon, job)
        assert len(data(events, "curve")) == 5000
        assert states(events)[-1] == "succeeded" and data(events, "progress")[-1]["fraction"] == 1
        assert daemon.delete(f"/jobs/{job}").status == 204
        left = database.execute("SELECT count(*) FROM events WHERE job = ?", [position])
        assert left.fetchone() == (0,)
