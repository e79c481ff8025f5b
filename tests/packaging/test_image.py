"""The image's entrypoint and health check, run on this machine, and the files that describe it."""

import os
import re
import shutil
import socket
import stat
import subprocess
from contextlib import contextmanager

import pytest
import yaml
from harness import BINARY, ROOT, Client

DEPLOY = ROOT / "deploy"


@pytest.fixture
def env(tmp_path):
    """A container's variables, with a scratch folder for its volume and a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    return {
        "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
        "EVOLVD_VOLUME": str(tmp_path),
        "EVOLVD_SECRET": str(tmp_path / "secret"),
        "EVOLVD_LISTEN": f"127.0.0.1:{port}",
    }


@contextmanager
def container(env, *arguments):
    command = [DEPLOY / "docker/entrypoint", *arguments]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("listening on ")
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def run(script, env, *arguments):
    command = [DEPLOY / "docker" / script, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def status_with(env, token):
    return Client(env["EVOLVD_LISTEN"], token).get("/jobs").status


def test_a_token_is_made_once_kept_private_and_demanded(env, tmp_path, capfd):
    with container(env):
        token = (tmp_path / "token").read_text().strip()
        assert status_with(env, None) == 401
    with container(env, "serve"):
        assert status_with(env, token) == 200
    assert re.fullmatch("[0-9a-f]{64}", token)
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
    log = capfd.readouterr().err
    assert str(tmp_path / "token") in log and token not in log


@pytest.mark.parametrize("way", ["secret", "variable", "flag"])
def test_a_supplied_token_is_used(env, tmp_path, way):
    file = tmp_path / way
    file.write_text("a-token-of-my-own-choosing\n")
    env["EVOLVD_TOKEN_FILE"] = str(file) if way == "variable" else ""
    with container(env, *(["--token-file", file] if way == "flag" else [])):
        assert status_with(env, "a-token-of-my-own-choosing") == 200
        assert status_with(env, None) == 401
    assert not (tmp_path / "token").exists()


@pytest.mark.parametrize(("answer", "status"), [("true", 200), ("false", 401)])
def test_only_a_plain_yes_drops_the_token(env, answer, status):
    with container(env | {"EVOLVD_ALLOW_ANONYMOUS": answer}):
        assert status_with(env, None) == status


def test_health_follows_the_daemon_to_the_address_in_its_flags(env):
    with container(env, "--listen", env.pop("EVOLVD_LISTEN")):
        assert run("health", env).returncode == 0
    assert run("health", env).returncode == 1


def test_a_backup_finds_the_volume(env, tmp_path):
    with container(env):
        assert run("entrypoint", env, "backup", tmp_path / "copy").returncode == 0
    assert (tmp_path / "copy/evolvd.db").exists()


def test_an_unusable_volume_is_named(env, tmp_path):
    ended = run("entrypoint", env | {"EVOLVD_VOLUME": str(tmp_path / "absent")})
    assert ended.returncode == 1 and f"cannot write to {tmp_path}/absent" in ended.stderr


def test_the_compose_service_reserves_a_gpu_and_fails_without_one(env):
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["evolvd"]
    [reserved] = service["deploy"]["resources"]["reservations"]["devices"]
    assert reserved["capabilities"] == ["gpu"]
    ended = run("entrypoint", env | service["environment"] | {"CUDA_VISIBLE_DEVICES": ""})
    assert ended.returncode == 1 and "cuda" in ended.stderr


def test_the_build_context_is_enough_to_configure(tmp_path):
    for name in re.findall("^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    options = ["-GNinja", "-DEVOLVD_TESTS=OFF", "-DEVOLVD_CUDA=OFF"]
    subprocess.run(["cmake", "-S.", "-Bbuild", *options], cwd=tmp_path, check=True)
