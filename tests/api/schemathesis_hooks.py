"""Steers most generated requests past the first 404 or 422, to the code that does the work.

A request stays as valid or invalid as it was: strings are swapped for strings, and only valid
requests lose or gain optional fields. Every choice depends on the request alone.
"""

import json
import os
import zlib
from pathlib import Path

import schemathesis

ITEMS = json.loads(Path(os.environ["EVOLVD_ITEMS"]).read_text())
REAL = {
    "dataset": ITEMS["datasets"],
    "validation": ITEMS["datasets"],
    "test": ITEMS["datasets"],
    "model": ITEMS["models"],
    "target": ["class", "class", "class", "x"],
    "weight": ["w"],
    "group": ["w", "colour"],
    "order_by": ["z"],
    "positive": ["low"],
    "operating_point": [ITEMS["point"]],
    "cursor": ["2"],
    "keep": ["z", "colour"],
    "ignore": ["z", "colour"],
}
REQUIRED = {"kind", "target", "model", "params", "strategy", "name", "max_terms"}
FIT_SECONDS = 0.05


def draw(*values):
    return zlib.crc32(ascii(values).encode())


def swapped(value, real, salt):
    """One string in eight stays as it is."""
    if isinstance(value, list):
        return [swapped(item, real, salt) for item in value]
    chance = draw(value, salt)
    return (
        real[chance // 8 % len(real)] if isinstance(value, str) and value and chance % 8 else value
    )


def use_real_names(fields):
    salt = draw(fields)
    for name in REAL.keys() & fields.keys():
        fields[name] = swapped(fields[name], REAL[name], salt)


def use_real_id(case):
    """The items that the other requests rely on are never deleted."""
    real = ITEMS.get(case.path.split("/")[1])
    given = case.path_parameters
    if not real or "id" not in given:
        return
    if case.method == "DELETE" and "name" not in given:
        given["id"] = "absent" if given["id"] in real else given["id"]
    elif str(given["id"])[:2] != real[0][:2]:
        given["id"] = swapped(given["id"], real, None)
    if case.method == "DELETE" and given.get("name") == ITEMS["point"]:
        given["name"] = "absent"


def thinned(fields):
    """Many fields at once nearly always contradict each other."""
    return {
        name: thinned(value) if name == "params" else value
        for name, value in fields.items()
        if name in REQUIRED or draw(name, fields) % len(fields) < 2
    }


def make_plausible(case):
    if case.path == "/jobs":
        case.query = {}
        case.body = thinned(case.body) | {"dataset": ITEMS["datasets"][0]}
        case.body.pop("rows", None)
    elif case.path.endswith("/operating-points"):
        case.body = thinned(case.body) | ({} if "costs" in case.body else {"positive": "low"})
    elif case.path == "/models":
        changed = sorted(case.body)[draw(case.body) // 4 % len(case.body)]
        case.body = ITEMS["exported"] | {changed: case.body[changed]}
    elif case.path.endswith("/predict"):
        case.query = {}


@schemathesis.hook
def before_call(context, case, kwargs):
    has_json = case.media_type == "application/json" and isinstance(case.body, dict)
    valid = case.meta is not None and case.meta.generation.mode.is_positive
    if has_json and valid and draw(case.body) % 4:
        make_plausible(case)
    if has_json and valid and case.path == "/jobs" and "target" in case.body:
        case.body["time_limit"] = FIT_SECONDS
    use_real_id(case)
    for fields in (case.query, case.body):
        if isinstance(fields, dict):
            use_real_names(fields)
