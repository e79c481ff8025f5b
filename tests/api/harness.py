"""Starts the real daemon and talks to it. The API tests and the benchmarks share this module.

with Daemon(folder) as daemon:
    job = daemon.train(dataset=daemon.upload(csv_bytes), target="class")
    print(daemon.get(f"/models/{job['result']['model']}").json()["summary"])
"""

import http.client
import json
import os
import select
import signal
import ssl
import subprocess
import time
import urllib.parse
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("EVOLVD_BINARY", ROOT / "build" / "evolvd")).resolve()

Json = dict[str, Any]


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self, status: int = 200) -> Json:
        """The body, once the status has been found to be the one expected."""
        assert self.status == status, f"{self.status}, not {status}: {self.body[:2000]!r}"
        assert self.headers["Content-Type"] == "application/json"
        value: Json = json.loads(self.body)
        return value

    def error(self, status: int, code: str) -> Json:
        error: Json = self.json(status)["error"]
        assert error["code"] == code and error["message"], error
        return error


def encode_form(fields: Mapping[str, Any]) -> tuple[bytes, str]:
    """A multipart body and its type. Bytes go as files, and what is not text as JSON."""
    boundary = uuid.uuid4().hex
    pieces = []
    for name, value in fields.items():
        filename = '; filename="table.csv"' if isinstance(value, bytes) else ""
        if not isinstance(value, bytes):
            value = (value if isinstance(value, str) else json.dumps(value)).encode()
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'
        pieces += [head.encode(), value, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return b"".join(pieces), f"multipart/form-data; boundary={boundary}"


class Client:
    def __init__(self, address: str, token: str | None = None, tls: ssl.SSLContext | None = None):
        self.address = address
        self.token = token
        self.tls = tls

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection(self.address, timeout=600, context=self.tls)
        return http.client.HTTPConnection(self.address, timeout=600)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        form: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **query: Any,
    ) -> Reply:
        """A dict or a list is sent as JSON, and an iterator of bytes in chunks."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        sent.update(headers or {})
        if form is not None:
            body, sent["Content-Type"] = encode_form(form)
        elif isinstance(body, dict | list):
            body, sent["Content-Type"] = json.dumps(body).encode(), "application/json"
        if query:
            path += "?" + urllib.parse.urlencode(query)
        connection = self.connect()
        try:
            connection.request(method, path, body, sent)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **options: Any) -> Reply:
        return self.request("GET", path, **options)

    def post(self, path: str, body: Any = None, **options: Any) -> Reply:
        return self.request("POST", path, body, **options)

    def delete(self, path: str) -> Reply:
        return self.request("DELETE", path)

    def upload(self, table: bytes, **overrides: str) -> str:
        reply = self.post("/datasets", table, **overrides)
        return str(reply.json(200 if reply.status == 200 else 201)["id"])

    def submit(self, **request: Any) -> str:
        return str(self.post("/jobs", request).json(202)["id"])

    def job(self, job_id: str) -> Json:
        return self.get(f"/jobs/{job_id}").json()

    def wait(self, job_id: str, seconds: float = 3600) -> Json:
        """The job once it is done, however it ended."""
        deadline = time.monotonic() + seconds
        while True:
            left = max(0.0, deadline - time.monotonic())
            job = self.get(f"/jobs/{job_id}", wait=min(left, 300)).json()
            if job["done"]:
                return job
            assert left > 0, f"the job is not done after {seconds} s: {job}"

    def succeed(self, job_id: str, seconds: float = 3600) -> Json:
        job = self.wait(job_id, seconds)
        assert job["state"] == "succeeded", job["error"] or job["state"]
        return job

    def train(self, **request: Any) -> Json:
        """Submits a job, and returns it once it has succeeded."""
        return self.succeed(self.submit(**request))

    def gpus(self) -> list[str]:
        devices = self.get("/devices").json()["items"]
        return [device["name"] for device in devices if device["kind"] == "cuda"]


class Daemon(Client):
    """A daemon on a free loopback port, with its data and its log in `folder`.

    `token` and `tls` are what its client side uses; the flags say what it demands.
    """

    binary = BINARY

    def __init__(
        self,
        folder: Path | str,
        *flags: str,
        env: Mapping[str, str] | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
    ):
        super().__init__("", token, tls)
        self.data_dir = Path(folder) / "data"
        self.log_path = Path(folder) / "evolvd.log"
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, **(env or {})}
        self.flags = flags
        self.start()

    def start(self, *more_flags: str) -> None:
        command = [str(self.binary), "serve", "--listen", "127.0.0.1:0", "--data-dir"]
        command += [str(self.data_dir), *self.flags, *more_flags]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=self.env, text=True
            )
        assert self.process.stdout
        with self.process.stdout as output:
            line = output.readline() if select.select([output], [], [], 120)[0] else ""
        if not line.startswith(f"listening on {'https' if self.tls else 'http'}://"):
            self.kill()
            raise RuntimeError(f"evolvd did not start:\n{self.log()}")
        self.address = line.strip().rpartition("/")[2]

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def memory(self, field: str = "VmRSS") -> int:
        """Bytes, from the process's status; VmHWM is the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Fails unless the daemon ends cleanly, which a sanitizer's report prevents."""
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(30)
        finally:
            self.kill()
        assert status == 0, f"evolvd ended with {status}:\n{self.log()[-6000:]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def until(condition: Callable[[], Any], seconds: float = 120) -> Any:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.01)
    return value
