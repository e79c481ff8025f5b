"""Tables for AutoClass: drawn from known classes, and those that AutoClass C was run on."""

import csv
import os
import random
from pathlib import Path
from typing import Any

from harness import ROOT

REFERENCE = Path(os.environ.get("EVOLVD_DATA", ROOT.parent / "shared")) / "methods" / "reference"
IRIS_COLUMNS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


def iris_terms(model: str) -> dict[str, Any]:
    terms = {name: {"model": model, "error": 0.05} for name in IRIS_COLUMNS}
    return terms | {"species": {"model": "ignore"}}


def automobile_terms() -> dict[str, Any]:
    terms: dict[str, Any] = {}
    for row in csv.DictReader((REFERENCE / "imports-85-attributes.csv").read_text().splitlines()):
        scalar = {name: float(row[name]) for name in ("zero_point", "rel_error") if row[name]}
        terms[row["column"]] = {"model": row["model"], **scalar}
    return terms


def mixture(classes: int, rows: int, seed: int, missing: float = 0.1) -> list[dict[str, Any]]:
    """Row i is of class i % classes: six normals, two log-normals and four categories."""
    draw = random.Random(seed)
    centres = [[draw.uniform(0, 30) for _ in range(8)] for _ in range(classes)]
    favourites = [[draw.randrange(5) for _ in range(4)] for _ in range(classes)]
    table = []
    for index in range(rows):
        reals = [draw.gauss(centre, 1) for centre in centres[index % classes]]
        row: dict[str, Any] = {f"x{i}": round(value, 3) for i, value in enumerate(reals[:6])}
        row |= {f"size{i}": round(100 * 1.15**value, 2) for i, value in enumerate(reals[6:])}
        for i, level in enumerate(favourites[index % classes]):
            row[f"kind{i}"] = "abcde"[level if draw.random() < 0.8 else draw.randrange(5)]
        table.append({key: "" if draw.random() < missing else cell for key, cell in row.items()})
    return table


def noise(rows: int, columns: int, seed: int) -> list[dict[str, float]]:
    draw = random.Random(seed)
    return [{f"x{i}": round(draw.gauss(0, 1), 4) for i in range(columns)} for _ in range(rows)]
