"""Requests that are too large, too many or too slow."""

import contextlib
import http.client
import math
import re
import select
import socket
import time

import pytest
from harness import ROOT, Reply, until
from interrupted import BRIEF, FaultyDaemon, sql
from tables import QUICK, bands, from_csv, to_csv
from test_service import run

TABLE = to_csv(bands(60, seed=401))


def head(line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def upload_head(size, path="/datasets"):
    return head(f"POST {path}", f"Content-Length: {size}")


def reply_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def is_readable(client):
    return bool(select.select([client], [], [], 0)[0])


def is_busy(reply):
    return reply.status == 503 and reply.error(503, "busy") and reply.headers["Retry-After"] == "1"


def quick_model(daemon, rows=None):
    job = daemon.train(rows=rows or bands(60), target="class", params=QUICK["ova"])
    return job["result"]["model"]


@pytest.fixture
def dial():
    """Opens raw connections that have sent some bytes, and closes them afterwards."""
    with contextlib.ExitStack() as opened:

        def connect(daemon, sent=b""):
            host, port = daemon.address.split(":")
            client = opened.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            client.settimeout(60)
            client.connect((host, int(port)))
            client.sendall(sent)
            return client

        yield connect


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    flags = "--max-connections 8 --max-body-bytes 1M --max-spool-bytes 1M --max-json-bytes 16K"
    flags += " --max-queued-jobs 2 --max-running-jobs 1 --devices cpu --workers 1"
    with FaultyDaemon(tmp_path_factory.mktemp("tight"), *flags.split()) as running:
        yield running


def test_a_refusal_comes_before_the_body(tight, launch, tmp_path, dial):
    (tmp_path / "tokens").write_text("a-token-that-is-never-sent")
    guarded = launch("--token-file", str(tmp_path / "tokens"))
    both = head("POST /datasets", "Content-Length: 5", "Transfer-Encoding: chunked")
    for daemon, request, status, code in (
        (tight, upload_head(2**40), 413, "too_large"),
        (tight, both, 400, "malformed_request"),
        (guarded, upload_head(2**30), 401, "unauthorized"),
        (guarded, head("POST /jobs", "Transfer-Encoding: chunked"), 401, "unauthorized"),
        (guarded, head("GET /healthz", f"Content-Length: {2**30}"), 413, "too_large"),
    ):
        reply_on(dial(daemon, request)).error(status, code)
    # This client reads only once it has sent everything.
    guarded.post("/datasets", bytes(40 << 20)).error(401, "unauthorized")
    assert not list((guarded.data_dir / "drafts").iterdir())


def test_json_is_measured_before_it_is_parsed(daemon, tight):
    def nested(depth):
        return '{"a":' * depth + "1" + "}" * depth

    daemon.post("/jobs", nested(64).encode()).error(422, "unknown_parameter")
    daemon.post("/jobs", {"a": '\\"' + "[" * 99}).error(422, "unknown_parameter")
    for reply in (
        daemon.post("/jobs", nested(65).encode()),
        daemon.post("/jobs", b'{"rows":' + b"[" * 10**6),
        daemon.post("/jobs", form={"data": TABLE, "params": nested(65)}),
    ):
        assert "64 deep" in reply.error(413, "too_large")["message"]
    for items in (b"{}," * 1100, b"0," * 4200):
        reply = tight.post("/jobs", b'{"rows":[' + items + b"0]}")
        assert "1024 lists and objects, or 4096 values" in reply.error(413, "too_large")["message"]


def test_forms_headers_and_fields(daemon, noisy):
    for form in ({f"f{i}": "1" for i in range(257)}, {"a": "x" * (3 << 20), "b": "x" * (2 << 20)}):
        assert "form" in daemon.post("/jobs", form=form).error(413, "too_large")["message"]
    assert daemon.get("/jobs", headers={"Cookie": "a=" + "x" * 30000}).status == 200
    daemon.get("/jobs", headers={"X-Long": "x" * 66000}).error(431, "headers_too_large")
    daemon.get("/jobs", name="x" * 66000).error(431, "headers_too_large")
    job = {"dataset": noisy, "target": "class"}
    for field, value in (("name", "x" * 65537), ("ignore", ["z"] * 100001)):
        error = daemon.post("/jobs", job | {field: value}).error(422, "invalid_parameter")
        assert error["field"] == field and "too long" in error["message"]
    daemon.post("/jobs", job | {"ignore": ["x" * 1000] * 2200}).error(413, "too_large")


def test_every_number_of_every_learner_has_a_limit(daemon, noisy):
    for learner in daemon.get("/learners").json()["items"]:
        labelled = "classification" in learner["tasks"]
        roles = {"target": "class"} if labelled else {"ignore": ["class"]}
        job = {"dataset": noisy, "learner": learner["name"]} | roles
        for row in learner["params"]:
            if row["type"] in ("integer", "number"):
                reply = daemon.post("/jobs", job | {"params": {row["name"]: row["maximum"] * 2}})
                assert reply.error(422, "invalid_parameter")["field"] == f"params.{row['name']}"


def test_products_of_parameters_and_classes_have_limits(daemon, noisy):
    def labelled(classes):
        return daemon.upload(to_csv([{"x": i, "class": f"c{i % classes}"} for i in range(800)]))

    for dataset, params, field in (
        (noisy, {"strategy": "ova", "population": 100000, "max_nodes": 51}, "params.population"),
        (labelled(200), {"strategy": "ecoc", "members": 328}, "params.members"),
        (labelled(200), {"strategy": "ecoc", "code": [[1] * 328] * 200}, "params.code"),
    ):
        reply = daemon.post("/jobs", {"dataset": dataset, "target": "class", "params": params})
        error = reply.error(422, "invalid_parameter")
        assert error["field"] == field and "at most" in error["message"]
    reply = daemon.post("/jobs", {"dataset": labelled(257), "target": "class"})
    assert "too many classes" in reply.error(422, "bad_target")["message"]


def test_a_full_queue(tight):
    running = tight.block(priority=1)
    queued = tight.submit_stalling(seed=2)
    request = {"data": TABLE, "target": "class", "params": QUICK["ova"]}
    key = {"Idempotency-Key": "last in"}
    last = tight.post("/jobs", form=request, headers=key).json(202)["id"]
    before = tight.get("/datasets").json()
    refused = tight.post("/jobs", form=request | {"data": to_csv(bands(60, seed=402))})
    assert refused.error(429, "queue_full") and int(refused.headers["Retry-After"]) > 0
    assert tight.get("/datasets").json() == before
    assert tight.post("/jobs", form=request, headers=key).json(202)["id"] == last
    tight.post(f"/jobs/{queued}/cancel").json()
    for job in (last, tight.post("/jobs", form=request).json(202)["id"], running):
        tight.post(f"/jobs/{job}/cancel").json()


def test_large_items_make_a_list_page_shorter(launch):
    daemon = launch()
    jobs = [daemon.train(rows=bands(60), target="class", params=BRIEF["ova"])["id"] for _ in "abc"]
    sql(
        daemon,
        "UPDATE jobs SET warnings = json_array(json_object('code', 'long', 'message', ?))",
        "x" * (4 << 20),
    )
    first = daemon.get("/jobs").json()
    rest = daemon.get("/jobs", cursor=first["next"]).json()
    assert rest["items"] and rest["next"] is None
    assert [job["id"] for job in first["items"] + rest["items"]] == jobs[::-1]


def test_uploads_share_the_spool(tight, dial):
    table = b"x\n" + b"1\n" * 300000
    drafts = tight.data_dir / "drafts"
    stalled = dial(tight, upload_head(len(table)) + table[:-2])
    until(lambda: sum(file.stat().st_size for file in drafts.iterdir()) == len(table) - 2)
    assert is_busy(tight.post("/datasets", table)) and is_busy(
        tight.post("/datasets", iter([table]))
    )
    tight.upload(TABLE)
    stalled.close()
    until(lambda: tight.post("/datasets", table).status == 201)
    assert tight.post("/datasets", table).status == 200


def test_waiters_leave_room_and_give_it_back(tight, dial):
    path = f"/jobs/{tight.block(priority=1)}"
    waiters = [dial(tight, head(f"GET {path}?wait=600")) for _ in range(7)]
    refused = until(lambda: [client for client in waiters if is_readable(client)])[0]
    assert is_busy(reply_on(refused))
    assert not tight.get(path).json()["done"]
    request = {"data": TABLE, "target": "class"}
    queued = tight.post("/jobs", form=request, wait=600).json(202)
    assert tight.post(f"/jobs/{queued['id']}/cancel").json()["state"] == "cancelled"
    for client in waiters:
        client.close()
    for _ in range(40):
        dial(tight, head(f"GET {path}?wait=600")).close()
        assert tight.get(path).status == 200
    until(lambda: tight.get(path, wait=0.01).status == 200)
    tight.post(f"{path}/cancel").json()


def test_a_full_house_refuses_and_then_drops_the_slowest(tight, dial):
    starts = [b"", b"GET /jo", head("GET /jobs")[:-2], upload_head(1000) + b"x"]
    started = time.monotonic()
    slow = []
    for start in starts * 2:
        slow.append(dial(tight, head("GET /jobs")))
        assert reply_on(slow[-1]).status == 200
        slow[-1].sendall(start)
    assert is_busy(tight.get("/jobs")) or time.monotonic() - started > 2
    assert tight.get("/healthz").status == 200
    until(lambda: tight.get("/jobs").status == 200, seconds=60)
    assert time.monotonic() - started > 2
    until(lambda: any(map(is_readable, slow)), seconds=60)


def test_slow_requests_do_not_pile_up(launch, dial):
    daemon = launch("--max-pending-requests", "1")
    table = to_csv(bands(500))

    def burst():
        clients = [dial(daemon, upload_head(len(table)) + table[:-1]) for _ in range(16)]
        for client in clients:
            client.sendall(table[-1:])
        replies = [reply_on(client) for client in clients]
        served = [reply for reply in replies if not is_busy(reply)]
        assert served and all(reply.status in (200, 201) for reply in served)
        return len(served) < len(replies)

    until(burst)
    daemon.upload(TABLE)


def test_clients_that_dawdle_are_cut_off_and_block_nobody(launch_faulty, dial):
    daemon = launch_faulty("--idle-seconds", "2", "--workers", "1")
    model = quick_model(daemon)
    wide = b"x,y,z,note\n" + (b"0,0,0," + b"n" * 1000 + b"\n") * 16000
    reader = dial(daemon, upload_head(len(wide), f"/models/{model}/predict?keep=note") + wide)
    until(lambda: is_readable(reader))
    job = daemon.block()
    waiter = dial(daemon, head(f"GET /jobs/{job}?wait=600"))
    dripping = {dial(daemon, start) for start in (b"GET /", head("GET /")[:-2], upload_head(10**6))}

    def drip():
        assert daemon.get("/healthz").status == 200
        for client in list(dripping):
            try:
                client.send(b"x")
            except ConnectionError:
                dripping.remove(client)
        return not dripping

    until(drip, seconds=60)
    patient = dial(daemon)
    until(lambda: is_readable(patient))
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        reply_on(reader)
    assert not is_readable(waiter)
    daemon.post(f"/jobs/{job}/cancel").json()
    assert reply_on(waiter).json()["state"] == "cancelled"


def test_no_path_or_url_in_a_request_is_opened(daemon, noisy, tmp_path):
    model = f"/models/{quick_model(daemon)}"
    file = tmp_path / "private.csv"
    file.write_bytes(to_csv([{**row, "class": "SECRET" + row["class"]} for row in bands(60)]))
    fields = daemon.get("/learners").json()["request"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/table.csv"
        for place in (
            str(file),
            f"../../../../../../../..{file}",
            f"file://{file}",
            f"@{file}",
            url,
        ):
            train = {"dataset": noisy, "target": "class"}
            predict = {"kind": "predict", "dataset": noisy, "model": model.rpartition("/")[2]}
            requests = [train | {name: place} for name in ("dataset", "validation", "test", "rows")]
            requests += [predict | {row["name"]: place} for row in fields["predict"]]
            replies = [
                daemon.post("/jobs", request) for request in requests if "name" not in request
            ]
            replies += [
                daemon.post("/jobs", form={"data": place, "target": "class"}),
                daemon.post("/datasets", url=place),
                daemon.post(f"{model}/predict", place.encode()),
                daemon.post(f"{model}/operating-points", {"name": "a", "dataset": place}),
                daemon.get(f"{model}/roc", dataset=place),
                daemon.get("/datasets/" + place.replace("/", "%2F")),
                daemon.get(place if place[0] == "/" else f"/{place}"),
            ]
            for reply in replies:
                assert reply.status in (400, 404, 422) and b"SECRET" not in reply.body, reply
        daemon.get(url).error(404, "not_found")
        assert not is_readable(listener)
    written = tmp_path / "written.csv"
    part = f'--b\r\nContent-Disposition: form-data; name="data"; filename="{written}"\r\n\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    daemon.post("/datasets", f"{part}named\n1\n\r\n--b--\r\n".encode(), headers=kind).json(201)
    assert not written.exists()


def test_formulas_stay_text_in_a_spreadsheet(daemon):
    labels = {"high": "=1+1", "low": "-1", "middle": "@x"}
    rows = [{**row, "class": labels[row["class"]]} for row in bands(90)]
    model = quick_model(daemon, rows)
    harmless = ["-1.5e-3", "+44", "a=b", 'a,=1\n=2 ",=3', "é" * 40000]
    risky = ['=HYPERLINK("a","b")', "+cmd|x!A1", "-2+3", "@SUM(1)", " =1", "\t=1", "-inf"]
    notes = harmless + risky
    table = to_csv([{**row, "=note": notes[i % len(notes)]} for i, row in enumerate(rows)])
    job = daemon.train(kind="predict", model=model, dataset=daemon.upload(table), keep=["=note"])

    def defused(cell):
        return (
            f"'{cell}" if cell.strip() in {*map(str.strip, risky), "=1+1", "@x", "=note"} else cell
        )

    for fetch in (
        lambda kind: daemon.post(f"/models/{model}/predict", table, keep="=note", format=kind),
        lambda kind: daemon.get(f"/jobs/{job['id']}/predictions", format=kind),
    ):
        plain, safe = from_csv(fetch("csv").body), fetch("spreadsheet").body
        assert {row["prediction"] for row in plain} == set(labels.values())
        assert [row["=note"].strip() for row in plain[: len(notes)]] == [*map(str.strip, notes)]
        assert safe.startswith(b"\xef\xbb\xbf")
        assert from_csv(safe[3:]) == [{defused(k): defused(v) for k, v in r.items()} for r in plain]
    daemon.post(f"/models/{model}/predict", b"q\n1\n", format="spreadsheet").json(422)


# The constant behind each row of the documented table that names no flag.
CONSTANTS = {
    "The body of a `GET` or `DELETE`": "MAX_UNUSED_BODY",
    "The URL and the headers": "MAX_HEADER_BYTES",
    "JSON depth": "MAX_JSON_DEPTH",
    "A form's parts": "MAX_PARTS",
    "A form's fields together, without its tables": "MAX_FIELD_BYTES",
    "A job's request, without its tables": "MAX_REQUEST_BYTES",
    "A string in a field or parameter": "MAX_STRING_BYTES",
    "Items of a list in a field or parameter": "MAX_LIST_ITEMS",
    "Bytes of `Idempotency-Key`": "MAX_KEY_LENGTH",
    "Columns": "EV_MOST_COLUMNS",
    "Classes": "EV_MAX_CLASSES",
    "`population` times `max_nodes`, for `ova` and `ecoc`": "MAX_POPULATION_NODES",
    "Classes times the members of their code": "MAX_CODE_ENTRIES",
    "`seed_formulas`": "MAX_SEEDS",
    "`operating_points` in one request": "MAX_POINTS_IN_REQUEST",
    "The least rate of a body or a large reply, each second": "MIN_BYTES_PER_SECOND",
}


@pytest.mark.skipif(not (ROOT / "daemon").exists(), reason="the sources are not here")
def test_the_docs_give_the_limits():
    def amount(text):
        digits, unit = re.match(r"([\d,]+) ?([KMG]?)", text).groups()
        return int(digits.replace(",", "")) << 10 * ["", "K", "M", "G"].index(unit)

    page = (ROOT / "docs/security.md").read_text().partition("## Limits")[2]
    rows = re.findall(r"^\| (.+?) \| (.+?) \|(.*?)\|.+\|$", page, re.M)
    defaults = dict(re.findall(r"^  (--\S+) (\d\w*) ", run("--help").stdout, re.M))
    flags = {flag.strip(" `"): limit for _, limit, flag in rows if "--" in flag}
    assert len(flags) >= 7 and all(amount(flags[flag]) == amount(defaults[flag]) for flag in flags)
    folders = ("api", "daemon/learn", "daemon/table", "include")
    source = "".join(f.read_text() for name in folders for f in (ROOT / name).rglob("*.[ch]"))
    stated = {name: limit for name, limit, _ in rows}
    for name, constant in CONSTANTS.items():
        factors = re.search(rf"\b{constant} = ([\d *]+)", source)[1].split("*")
        assert amount(stated[name]) == math.prod(map(int, factors)), name
