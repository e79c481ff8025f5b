"""`cmake --install`, the .deb and the tarball, each used from outside the build folder."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, ROOT, Daemon
from ranks import needs_mpi, request_for
from tables import QUICK, accuracy, bands, to_csv


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(ROOT / "deploy/pack", BINARY.parent, folder)
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "a prefix"
    output_of("cmake", "--install", BINARY.parent, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def deb(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output_of("dpkg-deb", "--raw-extract", *dist.glob("*.deb"), folder)
    return folder / "usr"


@pytest.fixture(scope="module")
def tarball(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    output_of("tar", "--strip-components=1", "-xf", *dist.glob("*.tar.gz"), cwd=folder)
    return folder


@pytest.fixture(params=["installed", "deb", "tarball"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_it_trains_a_model(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Daemon, "binary", prefix / "bin/evolvd")
    with Daemon(tmp_path) as daemon:
        dataset = daemon.upload(to_csv(bands(300)))
        job = daemon.train(dataset=dataset, target="class", params=QUICK["boosted"])
        rows = bands(200, seed=2)
        reply = daemon.post(f"/models/{job['result']['model']}/predict", {"rows": rows}).json()
    assert accuracy(reply["predictions"], rows) > 0.9


@needs_mpi
def test_it_finds_its_worker_and_trains_on_two_ranks(prefix, tmp_path, monkeypatch):
    monkeypatch.setattr(Daemon, "binary", prefix / "bin/evolvd")
    with Daemon(tmp_path) as daemon:
        job = daemon.train(**request_for(daemon, "forest", ranks=2))
    assert job["result"]["metrics"]["validation"]["accuracy"] > 0.6


def test_it_has_the_docs_and_the_notices(prefix):
    assert set(os.listdir(prefix / "share/doc/evolvd/docs")) == set(os.listdir(ROOT / "docs"))
    notices = (prefix / "share/evolvd/NOTICES").read_text()
    assert "======== libmicrohttpd" in notices and "======== openblas" in notices
    assert ("======== NVIDIA CUDA" in notices) == ("CUDA" in output_of(BINARY, "--version"))


def test_the_manual_has_every_flag(installed):
    manual = (installed / "share/man/man1/evolvd.1").read_text().replace("\\-", "-")
    flags = re.findall(r"^  (--[a-z-]+) ", output_of(BINARY, "--help"), re.MULTILINE)
    assert flags and re.findall(r"^\\fB(--[a-z-]+)\\fR", manual, re.MULTILINE) == flags


def test_each_unit_starts_the_program_where_it_is_installed(installed, deb, tarball):
    for tree, place in [(installed, installed), (deb, "/usr"), (tarball, "/opt/evolvd")]:
        unit = (tree / "lib/systemd/system/evolvd.service").read_text()
        assert f'\nExecStart="{place}/bin/evolvd" serve\n' in unit


def test_systemd_accepts_the_unit(installed):
    unit = installed / "lib/systemd/system/evolvd.service"
    report = output_of("systemd-analyze", "verify", "--man=no", unit, stderr=subprocess.STDOUT)
    assert "evolvd" not in report


def test_the_deb_names_its_libraries_and_matches_its_sums(dist, deb):
    control = (deb / "../DEBIAN/control").read_text()
    assert re.search(r"^Depends: .*libmicrohttpd.*libopenblas", control, re.M)
    assert not re.search(r"^Depends: .*mpi", control, re.M)
    output_of("md5sum", "--check", "DEBIAN/md5sums", cwd=deb.parent)
    assert output_of("sha256sum", "--check", "SHA256SUMS", cwd=dist).count(": OK") == 2


def test_a_deb_for_gpus_recommends_the_cublas_that_it_loads(deb):
    control = (deb / "../DEBIAN/control").read_text()
    loads = b"libcublas.so." in (deb / "bin/evolvd").read_bytes()
    recommended = re.findall(
        r"^Recommends: libcublas-(\d+)-\d+ \| libcublas\.so\.\1 ", control, re.M
    )
    assert len(recommended) == loads == ("CUDA" in output_of(BINARY, "--version"))


def test_the_tarball_needs_only_glibc(tarball):
    libraries = re.findall(r"=> (.+) \(", output_of("ldd", tarball / "bin/evolvd"))
    outside = {
        Path(library).name.partition(".")[0]
        for library in libraries
        if not Path(library).resolve().is_relative_to(tarball)
    }
    assert "libc" in outside and outside <= {"libc", "libm", "libmvec", "libresolv"}


def test_a_release_without_nvcc_is_refused_rather_than_made_for_the_cpu(tmp_path):
    env = os.environ | {"CUDACXX": str(tmp_path / "nvcc")}
    ended = subprocess.run([ROOT / "deploy/release", tmp_path], env=env, capture_output=True)
    assert ended.returncode == 1 and b"--cpu-only" in ended.stderr
