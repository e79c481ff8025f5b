"""The command line, the settings, and the routes that describe the daemon."""

import re
import subprocess

import pytest
from harness import BINARY, ROOT
from tables import bands


def run(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=120)


def test_probes_and_discovery(daemon):
    version = daemon.get("/healthz").json()["version"]
    assert run("--version").stdout.startswith(f"evolvd {version} ")
    assert daemon.get("/readyz").json()["status"] == "ok"
    assert daemon.request("HEAD", "/healthz").status == 200
    learner = daemon.get("/learners").json()["items"][0]
    assert learner["name"] == "gp" and "population" in [row["name"] for row in learner["params"]]
    devices = daemon.get("/devices").json()
    assert devices["items"][-1]["name"] == "cpu"
    assert devices["cuda"]["usable"] == bool(daemon.gpus()) != bool(devices["cuda"]["reason"])


def test_an_absent_gpu_is_an_error_not_a_fallback(launch):
    daemon = launch("--devices", "cpu")
    reply = daemon.post("/jobs", {"rows": bands(50), "target": "class", "device": "cuda"})
    assert "--devices cpu" in reply.error(422, "device_unavailable")["message"]


def test_a_flag_wins_over_its_variable(launch):
    for flags, expected in (((), 3), (("--workers=2",), 2)):
        daemon = launch(*flags, env={"EVOLVD_WORKERS": "3"})
        assert daemon.get("/devices").json()["items"][0]["workers"] == expected


@pytest.mark.parametrize(
    ("flags", "status", "mentions"),
    [
        (["--wokers", "2"], 2, "did you mean --workers?"),
        (["--workers", "1.5"], 2, "whole number"),
        (["--workers"], 2, "needs a value"),
        (["--log-level", "loud"], 2, "debug, info, warning or error"),
        (["--log-format", "xml"], 2, "auto, json or text"),
        (["--listen", "8080"], 1, "HOST:PORT"),
        (["--devices", "cuda:31"], 1, "cuda:31"),
    ],
)
def test_bad_settings_are_named(tmp_path, flags, status, mentions):
    result = run("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, *flags)
    assert result.returncode == status and mentions in result.stderr


def test_a_directory_and_a_port_have_one_daemon(daemon, tmp_path):
    second = run("serve", "--listen", "127.0.0.1:0", "--data-dir", daemon.data_dir)
    assert second.returncode == 1 and "another evolvd" in second.stderr
    second = run("serve", "--listen", daemon.address, "--data-dir", tmp_path)
    assert second.returncode == 1 and "in use" in second.stderr
    assert daemon.get("/readyz").status == 200


def test_the_docs_list_every_setting():
    flags = re.findall(r"^  (--\S+) (\S+)  \(EVOLVD_\w+\)\n +(.+)$", run("--help").stdout, re.M)
    page = (ROOT / "docs/operations.md").read_text()
    assert flags and re.findall(r"^\| `(--\S+)` \| `(\S+)` \| (.+) \|$", page, re.M) == flags


def test_a_strategys_listed_defaults_are_those_that_a_job_gets(daemon, noisy):
    variants = daemon.get("/learners").json()["items"][0]["variants"]
    assert list(variants["defaults"]) == ["boosted", "ova", "ecoc", "ecoc_filtered"]
    for strategy, defaults in variants["defaults"].items():
        chosen = {variants["parameter"]: strategy}
        job = daemon.submit(dataset=noisy, target="class", params=chosen)
        params = daemon.post(f"/jobs/{job}/cancel").json()["request"]["params"]
        assert {name for name in params if params[name] is not None} <= {*defaults, *chosen}
        assert all(value in (None, params[name]) for name, value in defaults.items())
