"""Schemathesis sends requests that it makes from the served openapi.json, valid and not.

EVOLVD_SCHEMATHESIS replaces the options of the short, seeded run, as in '--max-time 600'.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tables import QUICK, bands, to_csv

pytest.importorskip("schemathesis")

HERE = Path(__file__).parent
SHORT_RUN = "--seed 1 --max-examples 4 --phases fuzzing"


def store_items(daemon):
    rows = [
        row | {"w": 1 + index % 9, "colour": ["red", "green", ""][index % 3]}
        for index, row in enumerate(bands(90, noise=0.2))
    ]
    dataset = daemon.upload(to_csv(rows))
    point = {"name": "careful", "positive": "low", "max_fpr": 0.1}
    request = {"dataset": dataset, "target": "class", "validation": 0.3}
    jobs = [
        daemon.train(**request, params=params, operating_points=[point])
        for params in QUICK.values()
    ]
    models = [job["result"]["model"] for job in jobs]
    jobs.append(daemon.train(kind="predict", model=models[0], dataset=dataset))
    return {
        "datasets": [dataset],
        "jobs": [job["id"] for job in jobs],
        "models": models,
        "point": point["name"],
        "exported": daemon.get(f"/models/{models[0]}/export").json(),
    }


def test_generated_requests_get_the_documented_replies(launch, tmp_path):
    daemon = launch("--devices", "cpu", "--max-memory", "512M")
    (tmp_path / "items.json").write_text(json.dumps(store_items(daemon)))
    env = os.environ | {
        "EVOLVD_ITEMS": str(tmp_path / "items.json"),
        "SCHEMATHESIS_HOOKS": str(HERE / "schemathesis_hooks.py"),
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file"]
    command += [HERE / "schemathesis.toml", "run", f"http://{daemon.address}/openapi.json"]
    command += shlex.split(os.environ.get("EVOLVD_SCHEMATHESIS", SHORT_RUN))
    status = subprocess.run(command, cwd=tmp_path, env=env).returncode
    assert status == 0, "see the output of Schemathesis"
    jobs = daemon.get("/jobs", limit=1000).json()["items"]
    assert not [job for job in jobs if job["error"] and job["error"]["code"] == "internal_error"]
