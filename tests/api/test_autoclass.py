"""AutoClass's fit: the original's scores, known classes, and interruptions."""

import csv
import json

import numpy as np
import pytest
from class_scores import read_terms, score_after
from harness import ROOT, until
from interrupted import OFTEN
from mixtures import REFERENCE, automobile_terms, iris_terms, mixture, noise
from pytest import approx
from tables import from_csv, to_csv

ROWS = mixture(4, 600, seed=1)
TABLE = to_csv(ROWS)
BRIEF = {"tries": 40, "max_cycles": 30}
SAMPLED = BRIEF | {"search_rows": 200}
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no reference tables")


def submit(daemon, table, params, **request):
    dataset = daemon.upload(table)
    return daemon.submit(dataset=dataset, learner="autoclass", params=params, **request)


def summary_of(daemon, job):
    return daemon.get(f"/models/{job['result']['model']}").json()["summary"]


def classify(daemon, table, params, **request):
    return summary_of(daemon, daemon.succeed(submit(daemon, table, params, **request)))


def weights_of(summary):
    return [each["weight"] for each in summary["classes"]]


def codes_of(job):
    return [warning["code"] for warning in job["warnings"]]


@pytest.fixture(params=["cpu", "cuda"])
def device(request, daemon):
    if request.param == "cuda" and not daemon.gpus():
        pytest.skip("no GPU")
    return request.param


@needs_reference
def test_block_starts_follow_the_original(daemon, device):
    expected = (REFERENCE / "autoclass-block-results.csv").read_text().splitlines()
    weights = {}
    for row in csv.DictReader(expected):
        terms = iris_terms(row["model"]) if row["data"] == "iris" else automobile_terms()
        params = {"start": "block", "classes": int(row["classes_in"]), "terms": terms}
        table = (REFERENCE / f"{row['data']}.csv").read_bytes()
        job = daemon.succeed(submit(daemon, table, params, device=device))
        summary = summary_of(daemon, job)
        assert summary["log_score"] == approx(float(row["log_score"]), abs=0.01), row
        assert len(summary["classes"]) == int(row["classes_out"])
        assert job["stats"]["cycles"] == int(row["cycles"]) + 1  # the original skips the first
        assert ("class_count" in codes_of(job)) == (row["classes_out"] != row["classes_in"])
        weights[row["model"], params["classes"]] = weights_of(summary)
    assert len(weights) == 12
    assert weights["multi_normal_cn", 3] == approx([54.7, 50.0, 45.3], abs=0.06)
    assert weights["mixed", 3] == approx([76.3, 66.8, 61.8], abs=0.06)


@needs_reference
def test_moves_beat_the_originals_best_in_fewer_tries(daemon, device):
    table = (REFERENCE / "imports-85.csv").read_bytes()
    params = {"terms": automobile_terms(), "tries": 128}
    job = daemon.succeed(submit(daemon, table, params, device=device))
    moved = summary_of(daemon, job)["log_score"]
    afresh = classify(daemon, table, params | {"moves": False}, device=device)["log_score"]
    assert moved > max(afresh, -16164)

    # The gain is no flaw of the daemon's score: a second one, true to the original's, agrees.
    terms = read_terms(table, params["terms"])
    runs = np.arange(205)[:, None] // 68 == np.arange(3)
    assert score_after(17, terms, runs.astype(float)) == approx(-16816.656, abs=0.01)
    reply = daemon.post(f"/models/{job['result']['model']}/predict", {"rows": from_csv(table)})
    members = np.array(reply.json()["probabilities"])
    assert score_after(1, terms, members) == approx(moved, abs=0.05)


@pytest.mark.parametrize("classes", [2, 7, 20])
def test_it_finds_how_many_classes_there_are(daemon, device, classes):
    table = to_csv(mixture(classes, 40 * classes + 200, seed=classes))
    summary = classify(daemon, table, {"tries": 128}, device=device)
    assert weights_of(summary) == approx([40 + 200 / classes] * classes, abs=1.5)


def test_noise_is_one_class_and_the_search_stops_early(daemon, device):
    job = daemon.succeed(submit(daemon, to_csv(noise(200, 2, seed=1)), {}, device=device))
    assert weights_of(summary_of(daemon, job)) == approx([200])
    assert job["result"]["stop_reason"] == "converged" and job["stats"]["duplicates"] > 0


def test_the_best_few_differ_and_lie_on_the_curve(daemon):
    job = daemon.succeed(submit(daemon, TABLE, BRIEF | {"keep": 4}))
    assert (job["result"]["stop_reason"], job["stats"]["tries"]) == ("tries", 40)
    summary = summary_of(daemon, job)
    scores = [kept["log_score"] for kept in summary["classifications"]]
    assert len(set(scores)) == 4 and scores == sorted(scores, reverse=True)
    assert [len(kept["classes"]) for kept in summary["classifications"]].count(4) == 1
    curve = {point["classes"]: point for point in summary["score_curve"]}
    assert sum(point["tries"] for point in curve.values()) == 40
    assert curve[4]["log_score"] == scores[0] > curve[2]["log_score"] > curve[1]["log_score"]


def test_a_sample_leads_to_the_classes_of_all_rows(daemon, device):
    whole, sampled = (classify(daemon, TABLE, params, device=device) for params in (BRIEF, SAMPLED))
    assert sampled["log_score"] == approx(whole["log_score"], abs=0.1)
    assert weights_of(sampled) == approx([150] * 4, abs=0.5)
    assert sampled["score_curve"][0]["log_score"] == approx(
        whole["score_curve"][0]["log_score"], abs=0.1
    )


def test_the_number_of_classes_can_be_set_or_capped(daemon):
    assert len(classify(daemon, TABLE, BRIEF | {"classes": 3})["classes"]) == 3
    capped = daemon.succeed(submit(daemon, TABLE, BRIEF | {"max_classes": 2}))
    assert len(summary_of(daemon, capped)["classes"]) == 2 and "class_count" in codes_of(capped)
    cut = daemon.succeed(submit(daemon, TABLE, {"tries": 1, "max_cycles": 2}))
    assert "iteration_limit" in codes_of(cut)


def test_a_weight_counts_as_so_many_rows(daemon, device):
    rows = [row | {"times": 1 + index % 3} for index, row in enumerate(mixture(2, 90, 3, 0))]
    terms = {name: {"model": "normal", "error": 0.01} for name in rows[0] if name[0] in "xs"}
    params = {"tries": 8, "classes": 2, "terms": terms}
    weighted = classify(daemon, to_csv(rows), params, weight="times", device=device)
    copies = to_csv([row for row in rows for _ in range(row["times"])])
    repeated = classify(daemon, copies, params, ignore=["times"], device=device)
    assert weighted["log_score"] == approx(repeated["log_score"], abs=0.01)


@pytest.mark.parametrize("heavy", [1e9, 9e11])
def test_a_heavy_row_leaves_missing_cells_a_chance(daemon, device, heavy):
    rows = [row | {"times": heavy if index == 7 else 1} for index, row in enumerate(ROWS[:90])]
    summary = classify(daemon, to_csv(rows), {"tries": 8}, weight="times", device=device)
    assert sum(weights_of(summary)) == approx(heavy)


@pytest.mark.parametrize("params", [{}, {"classes": 100}, {"start": "block", "classes": 9}])
def test_three_rows_are_one_class(daemon, params):
    summary = classify(daemon, b"x,kind\n1.5,a\n2.25,a\n,b\n", params | {"tries": 24})
    assert weights_of(summary) == approx([3])


@pytest.mark.parametrize("params", [{"start": "block"}, {"classes": 5, "max_classes": 4}])
def test_class_counts_that_make_no_sense_are_refused(daemon, params):
    request = {"dataset": daemon.upload(TABLE), "learner": "autoclass", "params": params}
    refusal = daemon.post("/jobs", request).error(422, "invalid_parameter")
    assert refusal["field"] == "params.classes"


def test_the_manual_lists_every_parameter(daemon):
    page = (ROOT / "docs" / "autoclass.md").read_text()
    (learner,) = (i for i in daemon.get("/learners").json()["items"] if i["name"] == "autoclass")
    for param in learner["params"]:
        assert f"| `{param['name']}` | `{json.dumps(param['default'])}` |" in page
        assert param["description"] in page


def test_only_the_seed_decides_the_model(launch):
    one, many = (launch("--workers", count) for count in ("1", "5"))
    first = classify(one, TABLE, SAMPLED, seed=5)
    assert first == classify(many, TABLE, SAMPLED, seed=5) != classify(one, TABLE, SAMPLED, seed=6)


@pytest.mark.parametrize("steps", [2, 9])
def test_a_killed_job_resumes_to_the_same_model(daemon, launch_faulty, steps):
    victim = launch_faulty(*OFTEN, "--devices", "cpu")
    victim.order("1.stall", str(steps))
    job = submit(victim, TABLE, SAMPLED)
    resumed = victim.kill_and_resume(job)
    assert resumed["stats"]["resumed"] and "checkpoint_discarded" not in codes_of(resumed)
    assert summary_of(victim, resumed) == classify(daemon, TABLE, SAMPLED, device="cpu")


@pytest.mark.parametrize("seconds", [0.001, 0.1])
def test_a_time_limit_still_gives_a_model_of_all_rows(daemon, seconds):
    job = daemon.succeed(submit(daemon, TABLE, SAMPLED | {"tries": 10**7}, time_limit=seconds))
    assert job["result"]["stop_reason"] == "time_limit"
    assert sum(weights_of(summary_of(daemon, job))) == approx(600, rel=0.05)


def test_a_search_reports_progress_and_can_be_cancelled(daemon):
    job = submit(daemon, TABLE, {"tries": 10**5})
    until(lambda: daemon.job(job)["progress"]["fraction"] > 0)
    assert daemon.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert daemon.get("/models", job=job).json()["items"] == []


@pytest.mark.parametrize("gpu", ["pretend", "real"])
@pytest.mark.parametrize("copies", [1, 120])  # devices share tries, or else rows
def test_devices_share_a_search(daemon, launch_faulty, gpu, copies):
    if gpu == "real" and not daemon.gpus():
        pytest.skip("no GPU")
    both = launch_faulty("--devices", "cuda:0,cpu", pretend_gpu=gpu == "pretend")
    header, rows = TABLE.split(b"\n", 1)
    table = header + b"\n" + (rows.rstrip() + b"\n") * copies
    params = {"tries": 16, "search_rows": 400, "moves": False, "keep": 1, "classes": 4}
    job = both.succeed(submit(both, table, params, device="all"))
    assert sorted(job["stats"]["devices"]) == ["cpu", "cuda:0"]
    alone = classify(both, table, params, device="cpu")
    assert summary_of(both, job)["log_score"] == approx(alone["log_score"], rel=1e-6)
