"""Seeded tables with known laws, and the requests that the tests train with."""

import csv
import io
import random

CLASSES = ["high", "low", "middle"]

# Small searches: the tests are about the daemon, and the laws are easy.
QUICK = {
    "ova": {"strategy": "ova", "population": 100, "generations": 10},
    "ecoc": {"strategy": "ecoc", "population": 100, "generations": 10},
    "boosted": {"strategy": "boosted", "max_terms": 12},
}
ENDLESS = {"strategy": "ova", "population": 200, "generations": 100000, "patience": 0}


def to_csv(rows, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter, lineterminator="\r\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def from_csv(body):
    return list(csv.DictReader(io.StringIO(body.decode(), newline="")))


def bands(count, seed=1, noise=0.0):
    """The class is the band that x + y falls in; z is noise. `noise` blurs the bands' edges."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        x, y, z = (round(draw.uniform(-1, 1), 3) for _ in range(3))
        total = x + y + draw.gauss(0, noise)
        label = "high" if total > 0.4 else "low" if total < -0.4 else "middle"
        rows.append({"x": x, "y": y, "z": z, "class": label})
    return rows


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def accuracy(predictions, rows, target="class"):
    hits = [guess == row[target] for guess, row in zip(predictions, rows, strict=True)]
    return sum(hits) / len(hits)
