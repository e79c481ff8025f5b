"""Sparse coding fits, against dictionaries that were planted."""

import itertools

import numpy as np
import pytest
from events import Stream
from harness import ROOT
from interrupted import OFTEN
from planted import errors_of, matrix_csv, planted_rows, recovered

BARS = planted_rows()
FEW = planted_rows(150)
BRIEF = {"iterations": 12, "tries": 2, "candidates": 4}


def request_for(daemon, cells, params, **request):
    dataset = daemon.upload(cells if isinstance(cells, bytes) else matrix_csv(cells))
    params = {"causes": 10} | params
    return {"learner": "sparse_coding", "dataset": dataset, "params": params, "seed": 1} | request


def summary_of(daemon, job):
    return daemon.get(f"/models/{job['result']['model']}").json()["summary"]


def fit(daemon, cells, params, **request):
    job = daemon.train(**request_for(daemon, cells, params, **request))
    return job, summary_of(daemon, job)


def test_the_defaults_find_the_bars_and_report_each_try(daemon):
    job, summary = fit(daemon, BARS, {"shape": "5x5"})
    assert errors_of(summary).max() < 0.1 and summary["shape"] == [5, 5]
    assert (summary["pi"], summary["sigma"]) == pytest.approx((0.2, 2), rel=0.05)
    assert job["result"]["stop_reason"] == "converged" and 3 <= job["stats"]["tries"] < 10
    temperatures = [point["temperature"] for point in summary["free_energy_curve"]]
    assert temperatures[::60] == [5, 3, 1] and not job["warnings"]
    with Stream(daemon, job["id"]) as stream:
        points = [event.data for event in stream if event.type == "curve"]
    ends = [point["train"] for point in points if point["step"] == 150]
    assert len(ends) == job["stats"]["tries"]
    assert max(ends) == pytest.approx(summary["free_energy"])
    measured = job["result"]["metrics"]["validation"]["free_energy"]
    assert measured == pytest.approx(summary["free_energy"], abs=0.01)


KINDS = [
    {"inference": "sampling"},
    {"inference": "evolution", "states": 8, "iterations": 60},
    {"superposition": "maximum", "candidates": 6, "most_active": 4},
    {"superposition": "signed_maximum", "candidates": 6, "most_active": 4},
    {"superposition": "occlusion", "candidates": 5, "most_active": 3},
    {"prior": "spike_and_slab", "candidates": 6, "most_active": 4},
    {"prior": "laplace", "sweeps": 10, "iterations": 100},
    {"prior": "cauchy", "sweeps": 20, "iterations": 100},
]


def fit_own_rows(daemon, params, **request):
    kinds = {key: params[key] for key in ("prior", "superposition") if key in params}
    return fit(daemon, planted_rows(**kinds), {"tries": 1} | params, **request)[1]


@pytest.mark.parametrize("params", KINDS, ids=lambda params: next(iter(params.values())))
def test_each_model_finds_what_it_planted(daemon, params):
    """One try with few states must come near; tests/bench/sparse_coding.py asks for all ten."""
    summary = fit_own_rows(daemon, params)
    assert recovered(summary) >= 8 and summary["sigma"] < 3


@pytest.mark.parametrize("prior", ["bernoulli", "spike_and_slab"])
def test_exact_em_never_lowers_the_likelihood(daemon, prior):
    params = {"causes": 5, "prior": prior, "temperature": 1, "revive": False, "iterations": 25}
    _, summary = fit(daemon, FEW, params | {"tries": 1})
    energies = [point["free_energy"] for point in summary["free_energy_curve"]]
    assert all(after > before - 1e-4 for before, after in itertools.pairwise(energies))
    assert energies[-1] > energies[0] + 1


def test_the_row_cut_keeps_crowded_rows_out_of_the_noise(daemon):
    narrow = {"most_active": 3, "tries": 1}
    cut, whole = (fit(daemon, BARS, narrow | {"row_cut": each})[1] for each in (True, False))
    assert (cut["pi"], cut["sigma"]) == pytest.approx((0.2, 2), rel=0.1)
    assert whole["sigma"] > 2.3


def test_rows_with_too_many_causes_get_a_warning(daemon):
    job, _ = fit(daemon, FEW, BRIEF | {"most_active": 1})
    assert [each["code"] for each in job["warnings"]] == ["dense_codes"]


def test_missing_cells_bias_neither_the_bars_nor_the_noise(daemon):
    gapped = np.where(np.random.default_rng(2).random(BARS.shape) < 0.2, np.nan, BARS)
    _, summary = fit(daemon, gapped, {"tries": 1, "candidates": 7})
    assert recovered(summary) == 10 and summary["sigma"] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("learner", ["sparse_coding", "autoclass"])
def test_a_line_of_dashes_is_pointed_out(daemon, learner):
    header, rows = matrix_csv(FEW[:, :3]).split(b"\n", 1)
    dataset = daemon.upload(b"\n".join([header, b"-,-,-", b"-,1,-", rows]))
    job = daemon.train(learner=learner, dataset=dataset, params={"tries": 1})
    assert [each["code"] for each in job["warnings"]].count("empty_rows") == 1


def test_a_weight_counts_as_copies(daemon):
    weights = np.resize([1, 3], len(FEW))
    params = {"causes": 1, "prior": "spike_and_slab", "tries": 1, "temperature": 1}
    _, copied = fit(daemon, np.repeat(FEW, weights, axis=0), params)
    _, weighted = fit(daemon, np.column_stack([FEW, weights]), params, weight="x25")
    assert weighted["dictionary"][0] == pytest.approx(copied["dictionary"][0], abs=1e-3)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_units_do_not_matter(daemon, scale):
    plain, scaled = (fit(daemon, FEW * each, BRIEF | {"start": "rows"})[1] for each in (1, scale))
    assert scaled["sigma"] / scale == pytest.approx(plain["sigma"], rel=0.01)
    assert scaled["free_energy"] + 25 * np.log(scale) == pytest.approx(plain["free_energy"], 0.01)


ODD_TABLES = [
    b"a,b\n1,-2\n",
    b"a\n1\n2\n0\n4\n",
    b"a,b\n" + b"3,3\n" * 4,
    b"a,b\n1,2\n3,1\n1e90,2\n",
    b"a,b,c\n" + b"5,,0\n5,-1,0\n,,\n0,-1,0\n" * 2,
]


@pytest.mark.parametrize("kind", [{}, *KINDS])
def test_degenerate_tables_give_finite_models(daemon, kind):
    params = {key: kind[key] for key in ("prior", "superposition", "inference") if key in kind}
    for table in ODD_TABLES:
        _, summary = fit(daemon, table, params | {"causes": 4, "iterations": 20, "tries": 1})
        assert np.isfinite(summary["dictionary"]).all() and np.isfinite(summary["free_energy"])


@pytest.mark.parametrize(
    ("params", "field", "words"),
    [
        ({"prior": "laplace", "superposition": "maximum"}, "superposition", "with bernoulli"),
        ({"superposition": "occlusion", "inference": "sampling"}, "inference", "with truncation"),
        ({"prior": "cauchy", "inference": "truncation"}, "inference", "works with sampling"),
        ({"inference": "evolution", "repartition": "local"}, "repartition", "static"),
        ({"candidates": 11}, "candidates", "params.causes, 10"),
        ({"candidates": 3, "most_active": 4}, "most_active", "params.candidates, 3"),
        ({"causes": 40, "candidates": 32, "most_active": 8}, "most_active", "65536 states"),
        ({"superposition": "occlusion", "most_active": 7}, "most_active", "4096 states"),
        ({"sweeps": 5, "burn_in": 5}, "burn_in", "params.sweeps"),
        *(({"shape": text}, "shape", "25 columns") for text in ("5x4", "25", "5x5x", "5x5x1x1")),
    ],
)
def test_parameters_that_clash_are_refused(daemon, params, field, words):
    error = daemon.post("/jobs", request_for(daemon, FEW, params)).error(422, "invalid_parameter")
    assert error["field"] == f"params.{field}" and words in error["message"]


def test_categories_are_refused_until_they_are_ignored(daemon):
    table = b"a,colour,b\n1,red,2\n2,blue,5\n4,red,1\n"
    error = daemon.post("/jobs", request_for(daemon, table, BRIEF)).error(422, "invalid_parameter")
    assert error["column"] == "colour" and "ignore" in error["hint"]
    assert len(fit(daemon, table, BRIEF, ignore=["colour"])[1]["dictionary"][0]) == 2


def test_what_cannot_be_held_fails_with_its_cause(launch):
    cramped = launch("--max-memory", "512M", "--devices", "cpu")
    error = cramped.wait(cramped.submit(**request_for(cramped, FEW, {"causes": 8192})))["error"]
    assert error["code"] == "too_large" and "params.causes" in error["hint"]
    for scale in (1e200, 0):
        error = cramped.wait(cramped.submit(**request_for(cramped, FEW * scale, BRIEF)))["error"]
        assert error["code"] == "bad_table" and "1e-100 to 1e+100" in error["message"]


def test_rows_without_noise_leave_dependent_causes_solvable(daemon):
    random = np.random.default_rng(1)
    cells = random.integers(-9, 9, (24, 2)) @ random.integers(-9, 9, (2, 300))
    params = {"prior": "spike_and_slab", "most_active": 8, "iterations": 60, "tries": 1}
    _, summary = fit(daemon, cells, params)
    assert summary["sigma"] == pytest.approx(1e-3 * np.sqrt(np.square(cells).sum(axis=1).mean()))
    assert 0 < -150 * np.log(2 * np.pi * summary["sigma"] ** 2) - summary["free_energy"] < 30


def test_an_outlier_needs_a_weight_to_match_or_none(daemon):
    def job_with(weight):
        table = f"a,b,w\n1,2,1\n3,1,1\n1e20,2,{weight}\n".encode()
        params = {"prior": "cauchy", "causes": 2, "iterations": 5, "tries": 1}
        return daemon.wait(daemon.submit(**request_for(daemon, table, params, weight="w")))

    assert "a row of little weight" in job_with(1e-20)["error"]["message"]
    assert job_with(1e-6)["state"] == job_with(0)["state"] == "succeeded"


def test_the_manual_lists_every_parameter(daemon):
    page = (ROOT / "docs" / "sparse-coding.md").read_text()
    learners = {item["name"]: item for item in daemon.get("/learners").json()["items"]}
    for param in learners["sparse_coding"]["params"]:
        assert f"| `{param['name']}` |" in page and param["description"] in page


def test_a_time_limit_keeps_a_model_and_a_cancel_does_not(launch_faulty):
    daemon = launch_faulty()
    daemon.order("1.stall", "4")
    job = daemon.submit(**request_for(daemon, FEW, {}))
    daemon.await_stall()
    assert daemon.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert daemon.get("/models").json()["items"] == []
    daemon.order("1.stall", "1000")
    job, summary = fit(daemon, FEW, {}, time_limit=0.001)
    assert job["result"]["stop_reason"] == "time_limit" and not job["stats"]["reproducible"]
    assert 1 <= len(summary["free_energy_curve"]) < 150


def test_a_killed_job_resumes_to_the_same_model(daemon, launch_faulty):
    params = BRIEF | {"inference": "evolution"}
    victim = launch_faulty(*OFTEN)
    victim.order("1.stall", "16")
    job = victim.submit(**request_for(victim, FEW, params))
    resumed = victim.kill_and_resume(job)
    assert resumed["stats"]["resumed"] and not resumed["warnings"]
    assert summary_of(victim, resumed) == fit(daemon, FEW, params)[1]


def assert_devices_agree(both, params, devices):
    params = params | {"iterations": 3, "tries": 1}
    cpu = np.array(fit(both, FEW, params, device="cpu")[1]["dictionary"])
    for device in devices:
        job, summary = fit(both, FEW, params, device=device)
        assert "cuda:0" in job["stats"]["devices"]
        assert np.array(summary["dictionary"]) == pytest.approx(cpu, abs=0.01)


SHARED = [{}, {"superposition": "maximum"}, {"prior": "spike_and_slab", "repartition": "global"}]


def test_devices_share_the_rows(launch_faulty):
    both = launch_faulty("--devices", "cuda:0,cpu", pretend_gpu=True)
    for params in SHARED:
        assert_devices_agree(both, params, ["all"])


def test_only_the_cpu_groups_rows_unasked_and_only_into_few_groups(launch_faulty):
    both = launch_faulty("--devices", "cuda:0,cpu", pretend_gpu=True)
    for device, way, causes, grouped in (
        ("cpu", None, 11, True),  # 165 sets of 8 candidates
        ("cpu", None, 12, False),  # 495
        ("cuda", None, 11, False),
        ("cuda", "local", 12, True),
    ):
        params = BRIEF | {"prior": "spike_and_slab", "repartition": way}
        params |= {"causes": causes, "candidates": 8}
        job, _ = fit(both, FEW, params, device=device)
        assert (job["stats"]["repartition_seconds"] > 0) == grouped


def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(daemon, launch):
    if not daemon.gpus():
        pytest.skip("there is no GPU")
    both = launch("--devices", "cuda:0,cpu")
    for params in SHARED:
        assert_devices_agree(both, params, ["cuda", "all"])
    for kind in KINDS:
        first, second = (fit(both, FEW, BRIEF | kind, device="cuda")[1] for _ in range(2))
        assert first == second
