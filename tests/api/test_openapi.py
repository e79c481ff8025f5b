"""api/openapi.json is valid, is served, and agrees with the tables that drive the daemon."""

import re

import pytest
from harness import ROOT, Client
from openapi import OPERATIONS, SCHEMAS, SPEC, TEXT, resolved

needs_sources = pytest.mark.skipif(
    not (ROOT / "api/routes.c").exists(), reason="the sources are not here"
)


def starred(key):
    return key[0], re.sub(r"{\w+}", "*", key[1])


def route_table():
    """The rest of each row of api/routes.c, by its method and path."""
    source = (ROOT / "api/routes.c").read_text()
    table = source.partition("routes[] = {")[2].partition("\n};")[0]
    rows = re.findall(r'{"([A-Z]+)",\s+"([^"]+)",([^}]+)}', table)
    assert len(rows) == table.count("{") > 0
    return {(method, path): rest for method, path, rest in rows}


def test_it_is_valid():
    pytest.importorskip("openapi_spec_validator").validate(SPEC)


def test_every_component_is_used():
    for section in ("schemas", "parameters", "responses", "headers"):
        for name in SPEC["components"][section]:
            assert f'"#/components/{section}/{name}"'.encode() in TEXT


def test_the_daemon_serves_it(daemon):
    reply = daemon.get("/openapi.json")
    assert reply.body == TEXT
    assert reply.json()["info"]["version"] == daemon.get("/healthz").json()["version"]


@needs_sources
def test_it_lists_the_same_operations_as_the_route_table():
    # The dashboard's scripts and styles are no part of the API.
    routes = {route for route in route_table() if not route[1].startswith("/web/")}
    assert {starred(key) for key in OPERATIONS} == routes


@needs_sources
def test_each_operation_has_its_routes_query_and_access():
    header = (ROOT / "api/call.h").read_text()
    overrides = re.search(r"#define EV_OVERRIDE_NAMES((.*\\\n)*.*)", header)[1]
    routes = route_table()
    for key, operation in OPERATIONS.items():
        row = routes[starred(key)].replace("EV_OVERRIDE_NAMES", overrides)
        taken = set(re.findall(r'"(\w+)"', row.replace("LIST_QUERY", '"limit", "cursor"')))
        listed = {item["name"] for item in operation["parameters"] if item["in"] == "query"}
        if "takes_request" in row:
            listed -= set(SCHEMAS["TrainRequest"]["properties"])
        assert listed == taken, key
        assert (operation.get("security") == []) == ("EV_ACCESS_OPEN" in row), key


@needs_sources
def test_it_lists_every_error_code():
    defined = re.findall(r'X\(\w+, "(\w+)"', (ROOT / "include/evolvd/error.h").read_text())
    assert SCHEMAS["Error"]["properties"]["code"]["enum"] == defined


def test_each_operation_needs_the_token_that_it_says(launch, tmp_path):
    (tmp_path / "tokens").write_text("reader read")
    address = launch("--token-file", str(tmp_path / "tokens")).address
    for (method, path), operation in OPERATIONS.items():
        for token, refusal in [(None, 401), ("reader", 403)]:
            reply = Client(address, token).request(method, re.sub(r"{\w+}", "absent", path))
            listed = str(refusal) in operation["responses"]
            assert (reply.status == refusal) == listed, (method, path, token)


def innermost(schema):
    """The schema of a value, or of the items of its lists."""
    return innermost(schema["items"]) if "items" in schema else schema


def assert_described(schema, parameters):
    assert set(schema["properties"]) - {"rows"} == {item["name"] for item in parameters}
    for item in parameters:
        member = schema["properties"][item["name"]]
        if item["name"] == "kind":  # the table allows more than the request does
            continue
        if item["default"] not in (None, [], {}):
            assert member["default"] == item["default"], item
        if item["type"] in ("integer", "number", "matrix"):
            for limit in ("minimum", "maximum"):
                assert innermost(member).get(limit) == item.get(limit), item
        if item["type"] in ("choice", "choices"):
            assert [name for name in innermost(member)["enum"] if name] == item["choices"], item


def test_requests_and_parameters_are_those_of_the_learners(daemon):
    learners = daemon.get("/learners").json()
    assert_described(SCHEMAS["TrainRequest"], learners["request"]["train"])
    assert_described(SCHEMAS["PredictRequest"], learners["request"]["predict"])
    fields = SCHEMAS["TrainRequest"]["properties"]
    assert fields["learner"]["enum"] == [*(item["name"] for item in learners["items"]), None]
    for schema, learner in zip(fields["params"]["anyOf"], learners["items"], strict=True):
        assert_described(resolved(schema), learner["params"])
