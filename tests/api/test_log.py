"""The log: JSON lines about requests and jobs, which no caller can forge or stall."""

import json
import os
import re
import socket
import subprocess
from datetime import datetime

from harness import BINARY, Client, until
from tables import QUICK, bands, to_csv

TABLE = to_csv(bands(100, seed=31))
AWKWARD = 'a"b\\c\n{"level":"error"}\r\x1b[2J\x7f\x85\u2028\u202e é 😀'


def lines(daemon, **wanted):
    text = daemon.log_path.read_bytes().decode().rpartition("\n")[0]
    found = [json.loads(line) for line in text.splitlines()]
    assert all(line.isprintable() for line in text.split("\n"))
    for line in found:
        assert datetime.fromisoformat(line["time"]).tzinfo and line["event"] and line["message"]
    return [line for line in found if wanted.items() <= line.items()]


def connect(daemon):
    host, _, port = daemon.address.rpartition(":")
    return socket.create_connection((host, int(port)))


def test_a_job_can_be_followed_from_its_request_to_its_model(launch):
    daemon = launch()
    form = {"data": TABLE, "target": "class", "params": QUICK["ova"], "name": AWKWARD}
    job = daemon.post("/jobs", form=form, headers={"X-Request-Id": "r-1"}).json(202)["id"]
    model = daemon.succeed(job)["result"]["model"]
    until(lambda: lines(daemon, state="succeeded"))
    changes = lines(daemon, event="job", job=job, kind="train", name=AWKWARD)
    assert [line["state"] for line in changes] == ["queued", "running", "succeeded"]
    assert changes[2]["model"] == model and changes[2]["run_seconds"] > 0
    (request,) = lines(daemon, event="request", method="POST", path="/jobs", status=202)
    assert (request["job"], request["request_id"], request["client"]) == (job, "r-1", "127.0.0.1")
    assert request["received_bytes"] > len(TABLE) and request["seconds"] > 0

    daemon.request("PUT", "/aliases/churn", {"model": model}).json(201)
    daemon.post("/models/churn/predict", TABLE).json()
    assert lines(daemon, event="alias", alias="churn", model=model)
    assert lines(daemon, route="/models/*/predict", path="/models/churn/predict", model=model)


def test_a_failed_job_is_a_warning_with_its_cause(daemon):
    request = {"target": "class", "test": 0.5, "cross_validation": 90}
    job = daemon.wait(daemon.submit(dataset=daemon.upload(TABLE), **request))
    (line,) = until(lambda: lines(daemon, job=job["id"], state="failed", level="warning"))
    assert line["error"] == job["error"]["code"] and job["error"]["message"] in line["message"]


def test_a_stop_and_a_cancellation_are_changes_too(launch, endless):
    daemon = launch()
    job = endless(daemon)
    for starts in (1, 2):
        until(lambda starts=starts: len(lines(daemon, state="running")) == starts)
        if starts == 1:
            daemon.stop()
            daemon.start()
    daemon.post(f"/jobs/{job}/cancel").json()
    states = [line["state"] for line in lines(daemon, event="job")]
    assert states == ["queued", "running", "queued", "running", "cancelled"]


def test_no_token_is_logged_wherever_it_is_sent(launch, tmp_path):
    token = "s3cret-0123456789abcdef"
    (tmp_path / "tokens").write_text(token)
    daemon = launch("--token-file", str(tmp_path / "tokens"), "--log-level=debug", token=token)
    Client(daemon.address, f"{token}-mistyped").get("/jobs").error(401, "unauthorized")
    Client(daemon.address).get("/metrics", access_token=token).error(401, "unauthorized")
    daemon.get("/jobs", state=token).error(422, "invalid_parameter")
    daemon.post("/jobs", {token: token}).error(422, "unknown_parameter")
    daemon.get("/healthz", headers={"Cookie": token}).json()
    requests = lines(daemon, event="request")
    assert [line["status"] for line in requests] == [401, 401, 422, 422, 200]
    assert requests[0]["error"] == "unauthorized" and requests[-1]["level"] == "debug"
    assert "s3cret" not in daemon.log()


def test_raw_bytes_long_text_and_clients_that_leave_keep_to_their_lines(launch):
    daemon = launch()
    with connect(daemon) as client:
        path = b'/\xff"\\\x1b' + b"\x01" * 5000
        client.sendall(b"GET %s HTTP/1.0\r\nX-Request-Id: %s\r\n\r\n" % (path, "é".encode() * 999))
        assert client.recv(12).endswith(b"404")
    (line,) = lines(daemon, status=404)
    assert re.fullmatch('/\\?"\\\\\x1b\x01+\\.{3}', line["path"]) and "route" not in line
    assert line["request_id"] == "é" * 100 + "..."
    with connect(daemon) as client:
        head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
        client.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert b" 100 " in client.recv(100)
    until(lambda: lines(daemon, path="/datasets", status=499))


def test_the_level_and_the_format_can_be_chosen(launch):
    quiet, plain = launch("--log-level", "warning"), launch("--log-format", "text")
    for daemon in (quiet, plain):
        daemon.get("/healthz").json()
        daemon.get("/jobs").json()
    assert not lines(quiet, level="info")
    assert re.search(r"^\S+Z info: GET /jobs 200$", plain.log(), re.M)
    assert "healthz" not in plain.log()


def test_a_log_that_nobody_reads_does_not_stop_the_daemon(tmp_path):
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
    with subprocess.Popen(command, **pipes) as process:
        try:
            client = Client(process.stdout.readline().decode().strip().rpartition("/")[2])
            for _ in range(50):
                client.get("/jobs").json()
            metrics = client.get("/metrics").body.decode()
            dropped = int(re.search(r"^evolvd_log_dropped_lines_total (\d+)", metrics, re.M)[1])
            os.read(process.stderr.fileno(), 1 << 16)
            client.get("/jobs").json()
            notice = json.loads(process.stderr.readline())
            assert notice["event"] == "log_gap" and notice["lines"] == dropped > 0
        finally:
            process.terminate()
