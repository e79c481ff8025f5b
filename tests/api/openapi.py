"""api/openapi.json, and a client that holds every exchange to it."""

import json
import re

import pytest
from harness import ROOT, Client

jsonschema = pytest.importorskip("jsonschema")

TEXT = (ROOT / "api/openapi.json").read_bytes()
SPEC = json.loads(TEXT)
SCHEMAS = SPEC["components"]["schemas"]


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return resolved(SPEC["components"][section][name])


def with_parameters(operation, item):
    listed = item.get("parameters", []) + operation.get("parameters", [])
    return {**operation, "parameters": [resolved(parameter) for parameter in listed]}


OPERATIONS = {
    (method.upper(), path): with_parameters(operation, item)
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def closed(node):
    """Clients must allow for new members, but the daemon may send none that is not named."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    shut = {"additionalProperties": False} if "properties" in node else {}
    return shut | {key: closed(value) for key, value in node.items()}


COMPONENTS = closed(SPEC["components"])


def validate(value, schema):
    kind = jsonschema.Draft202012Validator
    whole = closed(schema) | {"components": COMPONENTS}
    errors = list(kind(whole, format_checker=kind.FORMAT_CHECKER).iter_errors(value))
    causes = [cause for error in errors for cause in error.context or [error]]
    assert not causes, [f"{cause.json_path}: {cause.message[-200:]}" for cause in causes]


def operation_of(method, path):
    for key in OPERATIONS:
        pattern = re.sub(r"{\w+}", "[^/]+", key[1])
        if key[0] == method and re.fullmatch(pattern, path.partition("?")[0]):
            return key
    raise AssertionError(f"{method} {path} is not in openapi.json")


def check_reply(operation, reply):
    responses = operation["responses"]
    assert str(reply.status) in responses, f"{reply.status} is not listed: {reply.body[:500]}"
    response = resolved(responses[str(reply.status)])
    for name, header in response.get("headers", {}).items():
        assert name in reply.headers or not resolved(header).get("required"), name
    if "content" not in response:
        assert reply.body == b""
        return
    media_type = reply.headers.get_content_type()
    schema = response["content"][media_type]["schema"]
    if media_type == "application/json":
        validate(json.loads(reply.body), schema)


class Conforming(Client):
    """Checks each reply, and each JSON request that succeeds. `seen` has the successes."""

    def __init__(self, address):
        super().__init__(address)
        self.seen = set()

    def request(self, method, path, body=None, **options):
        reply = super().request(method, path, body, **options)
        key = operation_of(method, path)
        operation = OPERATIONS[key]
        check_reply(operation, reply)
        if reply.status < 400:
            self.seen.add((*key, reply.status))
        if reply.status < 400 and isinstance(body, dict):
            validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        return reply
