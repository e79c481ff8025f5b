import gzip
import hashlib

import pytest
from harness import encode_form
from tables import bands, to_csv


def test_upload_describes_the_table(daemon):
    table = b"size,colour\n1.5,red\n,green\n3,red\n"
    reply = daemon.post("/datasets", table)
    dataset = reply.json(201)
    assert reply.headers["Location"] == f"/datasets/{dataset['id']}"
    assert (dataset["rows"], dataset["sha256"]) == (3, hashlib.sha256(table).hexdigest())
    columns = [(column["name"], column["type"], column["missing"]) for column in dataset["columns"]]
    assert columns == [("size", "number", 1), ("colour", "category", 0)]
    assert daemon.get(reply.headers["Location"]).json() == dataset
    assert daemon.get("/datasets", sha256=dataset["sha256"]).json()["items"] == [dataset]


def test_the_same_bytes_and_overrides_are_one_dataset(daemon):
    table = to_csv(bands(20, seed=101))
    first = daemon.post("/datasets", table).json(201)
    assert daemon.post("/datasets", table, headers={"Content-Type": "image/png"}).json(200) == first
    assert daemon.post("/datasets", form={"data": table}).json(200) == first
    other = daemon.post("/datasets", table, header="false").json(201)
    assert other["id"] != first["id"] and other["rows"] == 21
    assert daemon.post("/datasets", form={"data": table, "header": "false"}).json(200) == other


def test_large_bodies_arrive_whole_however_they_are_sent(daemon):
    table = to_csv(bands(40000, seed=102))
    chunks = (table[at : at + 70001] for at in range(0, len(table), 70001))
    dataset = daemon.post("/datasets", chunks).json(201)
    assert dataset["sha256"] == hashlib.sha256(table).hexdigest()
    assert daemon.post("/datasets", form={"data": table}).json(200) == dataset
    assert daemon.post("/datasets", gzip.compress(table)).json(201)["rows"] == 40000


@pytest.mark.parametrize("table", [b"", b"a,b\n", b'a,b\n1,"open\n', bytes(range(256))])
def test_unreadable_tables_are_refused(daemon, table):
    daemon.post("/datasets", table).error(422, "bad_table")


def test_a_form_cut_anywhere_is_refused(daemon):
    body, kind = encode_form({"header": "true", "data": b"a,b\n1,2\n"})
    for size in range(len(body) - len("\r\n")):
        reply = daemon.post("/datasets", body[:size], headers={"Content-Type": kind})
        reply.error(400, "malformed_request")
    daemon.post("/datasets", body, headers={"Content-Type": "multipart/form-data"}).error(
        400, "malformed_request"
    )
    quoted = kind.replace("boundary=", 'charset=utf-8; BOUNDARY="') + '"'
    assert daemon.post("/datasets", body, headers={"Content-Type": quoted}).json(201)["rows"] == 1


def test_a_form_needs_its_table(daemon):
    error = daemon.post("/datasets", form={"header": "true"}).error(422, "invalid_parameter")
    assert error["field"] == "data"
    error = daemon.post("/datasets", form={"dtaa": b"a\n1\n"}).error(422, "unknown_parameter")
    assert '"data"' in error["hint"]


def test_limits_on_bodies(launch):
    daemon = launch("--max-body-bytes", "300K", "--max-json-bytes", "1K")
    table = to_csv(bands(20000))
    daemon.post("/datasets", table).error(413, "too_large")
    daemon.post("/datasets", iter([table])).error(413, "too_large")
    waiting = {"Expect": "100-continue", "Content-Length": str(10**12)}
    daemon.post("/datasets", headers=waiting).error(413, "too_large")
    daemon.post("/jobs", {"rows": bands(100), "target": "class"}).error(413, "too_large")
    assert not list((daemon.data_dir / "drafts").iterdir())
    assert daemon.post("/datasets", to_csv(bands(100))).status == 201


def test_lists_page_newest_first(launch):
    daemon = launch()
    ids = [daemon.upload(f"a,b\n{number},2\n".encode()) for number in range(5)]
    first = daemon.get("/datasets", limit=2).json()
    assert [item["id"] for item in first["items"]] == [ids[4], ids[3]]
    daemon.upload(b"a,b\nnewer,2\n")
    assert daemon.delete(f"/datasets/{ids[3]}").status == 204
    rest = daemon.get("/datasets", limit=3, cursor=first["next"]).json()
    assert [item["id"] for item in rest["items"]] == ids[2::-1] and rest["next"] is None
    daemon.get(f"/datasets/{ids[3]}").error(404, "not_found")
    daemon.delete(f"/datasets/{ids[3]}").error(404, "not_found")
    assert not (daemon.data_dir / "datasets" / ids[3]).exists()
