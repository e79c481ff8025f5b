"""Ranks that die, are not wanted any more, or cannot be started."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, Daemon, until
from interrupted import OFTEN, has_checkpoint
from ranks import FAULTY_WORKER, WORKER, fitted, needs_mpi, processes_of, request_for

ISOLATE = "unshare --map-root-user --net --mount"
TWO_HOSTS = f"{ISOLATE} {Path(__file__).with_name('two_hosts.sh')} {{ranks}}"
MPIRUN = 'mpirun --allow-run-as-root --oversubscribe -n "$@"'


def stalled(daemon, name, **fields):
    daemon.order("1.stall", "4")
    job = daemon.submit(**request_for(daemon, name, **{"ranks": 2} | fields))
    daemon.await_stall()
    until(lambda: has_checkpoint(daemon, job))
    return job


@needs_mpi
@pytest.mark.parametrize(("name", "victim"), [("ecoc", -1), ("sparse_grid", 0)])
def test_a_job_on_two_hosts_outlives_a_rank(daemon, launch_faulty, name, victim):
    probe = f"{ISOLATE} ip link add one type veth peer name two"
    if subprocess.run(probe.split(), capture_output=True, check=False).returncode:
        pytest.skip("network namespaces cannot be made")
    cluster = launch_faulty(*OFTEN, *FAULTY_WORKER, "--mpi-launcher", TWO_HOSTS)
    job = stalled(cluster, name, ranks=3)
    ranks = processes_of(cluster, WORKER.name)
    networks = {os.readlink(f"/proc/{rank}/ns/net") for rank in [*ranks, "self"]}
    assert (len(ranks), len(networks)) == (3, 3)
    os.kill(ranks[victim], signal.SIGSTOP)
    cluster.release()
    os.kill(ranks[victim], signal.SIGKILL)
    resumed = cluster.succeed(job)
    assert resumed["stats"]["resumed"] and cluster.log().count("lost its ranks") == 1
    assert fitted(cluster, resumed) == fitted(daemon, daemon.train(**request_for(daemon, name)))
    until(lambda: not processes_of(cluster))


@needs_mpi
def test_jobs_take_the_ranks_in_turn_and_a_cancelled_one_leaves_none(launch_faulty):
    daemon = launch_faulty(*OFTEN, *FAULTY_WORKER)
    first = stalled(daemon, "ecoc")
    ranks = set(processes_of(daemon))
    second = daemon.submit(**request_for(daemon, "autoclass", ranks=2, seed=2, priority=5))
    daemon.train(**request_for(daemon, "forest", seed=3))
    assert [daemon.job(job)["state"] for job in (first, second)] == ["running", "queued"]
    assert daemon.post(f"/jobs/{first}/cancel").json()["state"] == "cancelled"
    daemon.succeed(second)
    assert not ranks & set(processes_of(daemon))


@needs_mpi
@pytest.mark.parametrize("ending", [Daemon.kill, Daemon.stop])
def test_no_rank_outlives_the_daemon_and_the_job_goes_on(daemon, launch_faulty, ending):
    victim = launch_faulty(*OFTEN, *FAULTY_WORKER)
    job = stalled(victim, "boosted")
    assert len(processes_of(victim, WORKER.name)) == 2
    ending(victim)
    until(lambda: not processes_of(victim), seconds=20)
    victim.release()
    victim.start()
    resumed = victim.succeed(job)
    expected = fitted(daemon, daemon.train(**request_for(daemon, "boosted")))
    assert resumed["stats"]["resumed"] and fitted(victim, resumed) == expected


@needs_mpi
def test_ranks_that_hang_while_they_start_do_not_outlive_the_daemon(launch_faulty):
    one_never_joins = "mpirun --allow-run-as-root --oversubscribe -x RANKS={ranks} -n 1"
    one_never_joins += f" {WORKER} : -n 1 tail -f"
    daemon = launch_faulty("--mpi-launcher", one_never_joins, "--mpi-worker", "/dev/null")
    daemon.submit(**request_for(daemon, "forest", ranks=2))
    until(lambda: processes_of(daemon, WORKER.name) and processes_of(daemon, "tail"))
    daemon.kill()
    until(lambda: not processes_of(daemon), seconds=20)
    daemon.start()


@needs_mpi
def test_a_ranks_own_error_becomes_the_jobs(launch_faulty):
    daemon = launch_faulty(*FAULTY_WORKER, pretend_gpu=True)
    daemon.order("1.once", "memory")
    request = request_for(daemon, "sparse_grid", ranks=2, device="cuda")
    error = daemon.wait(daemon.submit(**request))["error"]
    assert error["code"] == "out_of_memory" and error["message"].startswith("on rank ")
    until(lambda: not processes_of(daemon))


@needs_mpi
def test_a_fatal_gpu_error_gets_new_ranks_once(launch_faulty):
    daemon = launch_faulty(*FAULTY_WORKER, pretend_gpu=True)
    daemon.order("1", "stray")
    error = daemon.wait(daemon.submit(**request_for(daemon, "ecoc", ranks=2, device="cuda")))[
        "error"
    ]
    assert error["code"] == "device_error" and daemon.log().count("starts 2 ranks") == 2


@pytest.mark.parametrize(
    ("script", "words", "starts"),
    [
        (
            "echo 'no route to host' >&2; exit 1",
            "did not start: the launcher ended, saying: no route",
            2,
        ),
        ("echo 'Welcome to our cluster, and its long banner'; cat >/dev/null", "Welcome to our", 1),
    ],
)
def test_a_launcher_that_fails_is_quoted(launch, tmp_path, script, words, starts):
    (tmp_path / "launcher").write_text(script)
    daemon = launch("--mpi-launcher", f"sh {tmp_path}/launcher {{ranks}}", "--mpi-worker", "w")
    error = daemon.wait(daemon.submit(**request_for(daemon, "forest", ranks=2)))["error"]
    assert error["code"] == "device_unavailable" and words in error["message"]
    assert daemon.log().count("starts 2 ranks") == starts


@needs_mpi
@pytest.mark.parametrize(
    "script",
    [f"{MPIRUN} | grep --text --line-buffered ''", f'mkdir "$0.tried" || {MPIRUN}'],
    ids=["passes on whole lines only", "fails the first time"],
)
def test_a_job_gets_by_with_a_launcher_that(daemon, launch, tmp_path, script):
    (tmp_path / "launcher").write_text(script)
    flags = ("--mpi-launcher", f"sh {tmp_path}/launcher {{ranks}}")
    cluster = launch(*flags, env={"LC_ALL": "C"})
    job = cluster.succeed(cluster.submit(**request_for(cluster, "forest", ranks=2)), seconds=60)
    assert fitted(cluster, job) == fitted(daemon, daemon.train(**request_for(daemon, "forest")))


def test_a_launcher_gets_the_operators_hosts_and_can_be_cancelled_while_it_waits(launch, tmp_path):
    (tmp_path / "launcher").write_text('echo "$$ $*" >&2; exec sleep 1000')
    launcher = f"sh {tmp_path}/launcher --nodes={{hosts}} -n {{ranks}}"
    daemon = launch("--mpi-launcher", launcher, "--mpi-hosts", "a:2,b", "--mpi-worker", "/w x")
    refused = daemon.post("/jobs", request_for(daemon, "forest", ranks=4))
    assert "at most 3" in refused.error(422, "invalid_parameter")["message"]
    job = daemon.submit(**request_for(daemon, "forest", ranks=3, device="cuda:7"))
    until(lambda: " --nodes=a:2,b -n 3 /w x" in daemon.log())
    process = Path("/proc", daemon.log().split("launcher: ")[1].split()[0])
    assert process.exists()
    daemon.post(f"/jobs/{job}/cancel")
    until(lambda: not process.exists(), seconds=20)


def test_a_launcher_with_output_left_to_pass_on_can_end_in_good_order(launch, tmp_path):
    """srun gives its nodes back only once it has written all that its ranks did."""
    on_sigterm = f"head -c 1000000 /dev/zero && touch {tmp_path}/released; exit"
    script = f"trap '{on_sigterm}' TERM; echo ready >&2; sleep 1000 2>&- & wait"
    (tmp_path / "launcher").write_text(script)
    daemon = launch("--mpi-launcher", f"sh {tmp_path}/launcher {{ranks}}", "--mpi-worker", "w")
    job = daemon.submit(**request_for(daemon, "forest", ranks=2))
    until(lambda: "launcher: ready" in daemon.log())
    daemon.post(f"/jobs/{job}/cancel")
    until((tmp_path / "released").exists, seconds=20)


def test_ranks_are_refused_where_mpi_is_not_set_up(launch, tmp_path):
    class Alone(Daemon):
        binary = tmp_path / "evolvd"

    Alone.binary.write_bytes(BINARY.read_bytes())
    Alone.binary.chmod(0o755)
    libraries = {"LD_LIBRARY_PATH": str(BINARY.parents[1] / "lib")}
    for daemon, words in [
        (launch(kind=Alone, env=libraries), "no evolvd-worker"),
        (launch("--mpi-worker", "w", env={"PATH": str(tmp_path)}), '"mpirun" is not installed'),
    ]:
        reply = daemon.post("/jobs", request_for(daemon, "forest", ranks=2))
        error = reply.error(422, "device_unavailable")
        assert error["field"] == "ranks" and "MPI is not set up" in error["message"]
        assert words in error["message"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--mpi-hosts", "a:0"),
        ("--mpi-hosts", "a,,b"),
        ("--mpi-launcher", "srun"),
        ("--mpi-launcher", "srun -w {hosts} -n {ranks}"),
    ],
)
def test_bad_settings_stop_the_start(launch, flags):
    with pytest.raises(RuntimeError, match=f"{flags[0]} must"):
        launch(*flags)
