"""Where a predict job runs, and that the GPU gives the CPU's answers."""

import os
import random

import pytest
from tables import QUICK, to_csv


def mixed(count, seed, classes=4):
    """Numbers and a category, all with gaps, and a class and an amount that depend on them."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        x, y, job = draw.gauss(0, 1), draw.gauss(0, 1), draw.randrange(9 + seed)
        amount = x * y + x + job % 3 + draw.gauss(0, 0.3)
        row = {"x": round(x, 3), "y": round(y, 3), "job": f"job {job}"}
        row = {name: "" if draw.random() < 0.05 else cell for name, cell in row.items()}
        rows.append({**row, "amount": round(amount, 3), "class": f"c{int(amount * 2) % classes}"})
    return rows


def fit(daemon, rows, target, params, **request):
    kept = [{name: row[name] for name in ("x", "y", "job", target)} for row in rows]
    task = "regression" if target == "amount" else "classification"
    job = daemon.train(
        dataset=daemon.upload(to_csv(kept)), target=target, task=task, params=params, **request
    )
    return job["result"]["model"]


def predict(daemon, model, dataset, **request):
    return daemon.succeed(daemon.submit(kind="predict", model=model, dataset=dataset, **request))


def gpus_or_skip(daemon):
    return daemon.gpus() or pytest.skip("no GPU")


@pytest.mark.parametrize("device", ["auto", "all", "cpu", "cuda", "cuda:0"])
def test_a_small_job_takes_a_gpu_only_if_it_asks(daemon, trained, noisy, device):
    allowed = gpus_or_skip(daemon) if device.startswith("cuda") else ["cpu"]
    job = predict(daemon, trained["result"]["model"], noisy, device=device)
    [used] = job["stats"]["devices"]
    assert used in allowed and (":" not in device or used == device) and not job["warnings"]
    assert min(job["stats"][f"{part}_seconds"] for part in ("load", "predict", "store")) > 0


@pytest.mark.parametrize(
    ("strategy", "target"), [*((name, "class") for name in QUICK), ("boosted", "amount")]
)
def test_the_gpu_gives_what_the_cpu_does(daemon, strategy, target):
    gpus_or_skip(daemon)
    model = fit(daemon, mixed(1500, seed=1), target, QUICK[strategy])
    dataset = daemon.upload(to_csv(mixed(3000, seed=2)))
    jobs = [predict(daemon, model, dataset, device=device) for device in ("cpu", "cuda")]
    cpu, gpu = (daemon.get(f"/jobs/{job['id']}/predictions").json() for job in jobs)
    if target == "amount":
        assert gpu["predictions"] == pytest.approx(cpu["predictions"], rel=0, abs=1e-9)
        return
    assert gpu["predictions"] == cpu["predictions"]
    for ours, theirs in zip(gpu["probabilities"], cpu["probabilities"], strict=True):
        assert ours == pytest.approx(theirs, rel=0, abs=1e-9)


def test_a_large_job_moves_to_a_gpu_unless_it_asks_for_the_cpu(daemon):
    gpus = gpus_or_skip(daemon)
    rows = mixed(1000, seed=1, classes=8)
    model = fit(daemon, rows, "class", QUICK["ecoc"])
    nodes = daemon.get(f"/models/{model}").json()["summary"]["nodes"]
    header, lines = to_csv(rows).split(b"\n", 1)
    dataset = daemon.upload(header + b"\n" + lines * (400_000 // nodes + 1))
    auto, cpu = predict(daemon, model, dataset), predict(daemon, model, dataset, device="cpu")
    assert auto["stats"]["devices"][0] in gpus and cpu["stats"]["devices"] == ["cpu"]
    for metric in ("accuracy", "log_loss"):
        expected = cpu["result"]["metrics"][metric]
        assert auto["result"]["metrics"][metric] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("target", ["class", "amount"])
def test_a_forest_gives_the_same_bytes_on_the_gpu(daemon, target):
    gpus = gpus_or_skip(daemon)
    model = fit(daemon, mixed(1500, seed=1), target, {"trees": 20}, learner="forest")
    dataset = daemon.upload(to_csv(mixed(3000, seed=2)))
    auto, gpu = (predict(daemon, model, dataset, device=device) for device in ("auto", "cuda"))
    assert auto["stats"]["devices"] == ["cpu"] and gpu["stats"]["devices"][0] in gpus
    ours, theirs = (daemon.get(f"/jobs/{job['id']}/predictions").body for job in (gpu, auto))
    assert ours == theirs


def test_a_forest_with_much_to_do_moves_to_a_gpu(daemon):
    gpus = gpus_or_skip(daemon)
    rows = mixed(1000, seed=1)
    model = fit(daemon, rows, "amount", {"trees": 1000}, learner="forest")
    header, lines = to_csv(rows).split(b"\n", 1)
    dataset = daemon.upload(header + b"\n" + lines * 3 * len(os.sched_getaffinity(0)))
    assert predict(daemon, model, dataset)["stats"]["devices"][0] in gpus
