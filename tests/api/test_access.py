"""Who may call the daemon: tokens, TLS, pages of other origins, and Host."""

import re
import signal
import socket
import ssl
import subprocess

import pytest
from harness import Client, Daemon, until
from tables import QUICK, bands, to_csv
from test_service import run

FULL, READ = "full-0123456789abcdef", "read-0123456789abcdef"
OPEN = ("/healthz", "/readyz", "/access", "/")
FRIEND = "https://app.example"
TABLE = to_csv(bands(60, seed=301))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(f"\ufeff# ours\r\n{FULL}\r\n\r\n  {READ}\tread # charts")
    flags = ["--token-file", str(folder / "tokens"), "--allow-origins", f"http://a:1, {FRIEND}"]
    with Daemon(folder, *flags, token=FULL) as running:
        yield running
    assert "0123456789" not in running.log()


@pytest.fixture(scope="module")
def routes(guarded):
    """(method, path) for every route that the daemon describes, so that no new one is missed."""
    paths = guarded.get("/openapi.json").json()["paths"]
    return [
        (method.upper(), re.sub(r"\{\w+\}", "a", path))
        for path, operations in paths.items()
        for method in operations
        if method != "parameters" and path not in OPEN and not path.startswith("/web/")
    ]


def test_only_the_probes_need_no_token(guarded, routes):
    stranger = Client(guarded.address)
    assert stranger.get("/healthz").status == stranger.get("/readyz").status == 200
    others = [("GET", path) for path in ("/absent", "/healthz/../jobs")]
    for method, path in [*routes, *others, ("PUT", "/jobs"), ("GET", f"/jobs?token={FULL}")]:
        reply = stranger.request(method, path)
        reply.error(401, "unauthorized")
        assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    assert stranger.request("HEAD", "/jobs").status == 401


def test_a_token_must_match_whole(guarded):
    wrong = [FULL[:-1], FULL + "0", FULL.upper(), "", "read", "#", f"{READ} read"]
    for value in (FULL, f"Basic {FULL}", *(f"Bearer {token}" for token in wrong)):
        reply = guarded.get("/jobs", headers={"Authorization": value})
        reply.error(401, "unauthorized")
        assert b"0123" not in reply.body
    assert guarded.get("/jobs", headers={"Authorization": f"bearer  {FULL} "}).status == 200


def test_a_read_only_token_reads_and_predicts(guarded, routes):
    job = guarded.train(rows=bands(60), target="class", params=QUICK["ova"])
    reader = Client(guarded.address, READ)
    before = [reader.get(path).json() for path in ("/datasets", "/jobs", "/models")]
    answer = reader.post(f"/models/{job['result']['model']}/predict", TABLE).json()
    assert len(answer["predictions"]) == 60
    for method, path in routes:
        reply = reader.request(method, path)
        if method == "GET" or path == "/models/a/predict":
            assert reply.status not in (401, 403), path
        else:
            assert "read-only" in reply.error(403, "forbidden")["message"]
    assert [reader.get(path).json() for path in ("/datasets", "/jobs", "/models")] == before


def test_sighup_reads_the_tokens_again(launch, tmp_path):
    file = tmp_path / "tokens"
    file.write_text("first")
    daemon = launch(env={"EVOLVD_TOKEN_FILE": str(file)}, token="first")
    daemon.upload(TABLE)
    file.write_text("second full\n")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.get("/jobs").status == 401)
    file.write_text("third secret\n")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: "earlier tokens stay" in daemon.log())
    statuses = [Client(daemon.address, name).get("/jobs").status for name in ("second", "third")]
    assert statuses == [200, 401] and "secret" not in daemon.log()


@pytest.mark.parametrize(
    ("flags", "text", "mentions"),
    [
        (["--listen", "0.0.0.0:0"], "", "needs --token-file"),
        (["--listen", ":0", "--allow-anonymous=false"], "", "--allow-anonymous"),
        (["--token-file", "FILE"], "# none\n", "no token"),
        (["--token-file", "FILE"], "good\nread secret\n", "line 2"),
        (["--token-file", "FILE"], "secret\0", "ASCII"),
        (["--token-file", "FILE.absent"], "", "No such file"),
        (["--tls-cert", "FILE"], "", "go together"),
        (["--tls-cert", "FILE", "--tls-key", "FILE"], "secret", "PEM"),
        (["--allow-origins", "https://app.example/"], "", "no path"),
        (["--allow-origins", "null"], "", "SCHEME://HOST"),
    ],
)
def test_unsafe_settings_stop_the_start(tmp_path, flags, text, mentions):
    (tmp_path / "file").write_text(text)
    flags = [flag.replace("FILE", str(tmp_path / "file")) for flag in flags]
    result = run("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data", *flags)
    assert result.returncode == 1 and mentions in result.stderr and "secret" not in result.stderr


def test_the_opt_out_and_more_hosts(launch):
    daemon = launch("--allow-anonymous", "--listen", "0.0.0.0:0", "--allow-hosts", "evolvd,b.lan")
    daemon.address = daemon.address.replace("0.0.0.0", "127.0.0.1")
    assert "no authentication" in daemon.log()
    for host, status in (("Evolvd:8080", 200), ("b.lan", 200), ("a.b.lan", 403)):
        assert daemon.get("/jobs", headers={"Host": host}).status == status


def test_tls(launch, tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True)
    trust = ssl.create_default_context(cafile=cert)
    daemon = launch("--tls-cert", cert, "--tls-key", key, "--max-body-bytes", "1M", tls=trust)
    dataset = daemon.upload(to_csv(bands(9000)))
    daemon.train(dataset=dataset, target="class", params=QUICK["ova"])
    daemon.post("/datasets", bytes(8 << 20)).error(413, "too_large")
    with pytest.raises(OSError):
        Client(daemon.address).get("/healthz")


def test_host_is_checked_unless_a_token_is_needed(daemon, guarded):
    own = ["localhost", "LOCALHOST.:1", "a.localhost", "[::1]:80", "10.0.0.7", socket.gethostname()]
    for host in own:
        assert daemon.get("/jobs", headers={"Host": host}).status == 200
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "xlocalhost"):
        rebound = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        daemon.get("/jobs", headers=rebound).error(403, "forbidden")
        Client(guarded.address).get("/jobs", headers=rebound).error(401, "unauthorized")
        assert guarded.get("/jobs", headers=rebound).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
        {"Origin": "null", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": FRIEND + ".evil.example"},
        {"Origin": FRIEND.replace("https", "http")},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_foreign_page_can_neither_submit_nor_read(daemon, guarded, headers):
    asking = {"Origin": "http://evil.example", **headers, "Access-Control-Request-Method": "POST"}
    for server in (daemon, guarded):
        before = server.get("/jobs", limit=1).json()
        for reply in (
            server.post("/jobs", form={"data": TABLE, "target": "class"}, headers=headers),
            server.post(
                "/jobs?target=class", TABLE, headers={"Content-Type": "text/plain"} | headers
            ),
            server.get("/jobs", headers=headers),
            server.request("OPTIONS", "/jobs", headers=asking),
        ):
            reply.error(403, "forbidden")
            assert not [name for name in reply.headers if name.startswith("Access-Control")]
        assert server.get("/jobs", limit=1).json() == before


def test_own_pages_and_links_are_served(daemon):
    for headers in (
        {"Origin": f"http://{daemon.address}"},
        {"Sec-Fetch-Site": "none"},
        {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "http://proxy.example", "X-Forwarded-Host": "proxy.example"},
    ):
        assert daemon.get("/jobs", headers=headers).status == 200
    assert daemon.get("/healthz", headers={"Sec-Fetch-Site": "cross-site"}).status == 200


def test_an_allowed_origin_still_needs_its_token(guarded):
    page = {"Origin": FRIEND, "Sec-Fetch-Site": "cross-site"}
    asking = {"Access-Control-Request-Method": "DELETE"}
    asking["Access-Control-Request-Headers"] = "authorization,idempotency-key"
    stranger = Client(guarded.address)
    answer = stranger.request("OPTIONS", "/jobs/a", headers=page | asking)
    assert "DELETE" in answer.headers["Access-Control-Allow-Methods"]
    assert answer.headers["Access-Control-Allow-Headers"] == "authorization,idempotency-key"
    replies = [answer, *(who.post("/datasets", TABLE, headers=page) for who in (stranger, guarded))]
    assert [reply.status for reply in replies] == [204, 401, 201]
    for reply in replies:
        assert reply.headers["Access-Control-Allow-Origin"] == FRIEND
        assert "Location" in reply.headers["Access-Control-Expose-Headers"]
        assert "Access-Control-Allow-Credentials" not in reply.headers


def test_replies_restrain_browsers(daemon):
    for reply in (daemon.get("/jobs"), daemon.get("/<script>")):
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
