"""An AutoClass model whose classes are given, and what it should say, in the user's own units."""

import math
import random
from statistics import NormalDist, fmean, pvariance

COLOURS = ["red", "<b>green</b>", "=blue"]
ERRORS = {"size": 0.01, "pay": 0.001, "a": 0.01, "b": 0.01, "c": 0.01}
LEVELS = {"colour": [*COLOURS, None], "doors": [2, 4.5]}
PAY_ZERO = 100
BLOCK = ["a", "b", "c"]


def draw_class(kind, count, seed):
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        a = draw.gauss(kind, 1)
        b = (1 - 2 * kind) * a + draw.gauss(0, 0.4)
        pay = PAY_ZERO + draw.lognormvariate(6 + kind, 0.4)
        rows.append(
            {
                "size": draw.gauss(50 + 30 * kind, 6),
                "pay": pay if draw.random() > 0.1 + 0.3 * kind else None,
                "colour": draw.choices(LEVELS["colour"], [[8, 1, 1, 1], [1, 1, 8, 1]][kind])[0],
                "doors": draw.choices(LEVELS["doors"], [1 + 2 * kind, 2])[0],
                "a": a,
                "b": b,
                "c": 10 * b + draw.gauss(0, 5),
                "serial": 7,
            }
        )
    return rows


CLASSES = [draw_class(0, 120, 1), draw_class(1, 80, 2)]
ROWS = CLASSES[0] + CLASSES[1]


def scaled(name, value):
    return math.log(value - PAY_ZERO) if name == "pay" else value


def known(rows, name):
    return [scaled(name, row[name]) for row in rows if row[name] is not None]


CENTRES = {name: fmean(known(ROWS, name)) for name in ERRORS}
RANGES = {name: max(known(ROWS, name)) - min(known(ROWS, name)) for name in ERRORS}
PAY_KNOWN = (len(known(ROWS, "pay")) + 0.5) / (len(ROWS) + 1)


def sums_of(rows):
    cells = {
        name: [(value - CENTRES[name]) / RANGES[name] for value in known(rows, name)]
        for name in ERRORS
    }

    def products(one, other):
        return sum(x * y for x, y in zip(cells[one], cells[other], strict=True))

    sums = [len(rows)]
    for name in ("size", "pay"):
        sums += [len(cells[name]), sum(cells[name]), products(name, name)]
    for name, levels in LEVELS.items():
        sums += [sum(row[name] == level for row in rows) for level in levels]
    sums += [sum(cells[name]) for name in BLOCK]
    return sums + [products(BLOCK[i], BLOCK[j]) for i in range(3) for j in range(i + 1)]


def document():
    """The json form. Its lighter class is listed first."""
    reals = [
        {
            "column": name,
            "centre": CENTRES[name],
            "scale": RANGES[name],
            "error": error / RANGES[name],
            "least": (min(known(ROWS, name)) - CENTRES[name]) / RANGES[name],
        }
        | ({"zero_point": PAY_ZERO, "known_share": PAY_KNOWN} if name == "pay" else {})
        for name, error in ERRORS.items()
    ]
    category = {"type": "category", "levels": COLOURS}
    return {
        "format": "evolvd-model",
        "format_version": 1,
        "learner": "autoclass",
        "task": "clustering",
        "classes": ["1", "2"],
        "columns": [
            {"name": name} | (category if name == "colour" else {"type": "number"})
            for name in ROWS[0]
        ],
        "request": {"learner": "autoclass", "dataset": "none"},
        "version": "0.3.0",
        "metrics": {"validation": {"source": "training", "rows": 200, "optimistic": True}},
        "fitted": {
            "version": 1,
            "reals": reals,
            "blocks": [3],
            "discretes": [
                {"column": "colour", "values": [0, 1, 2], "missing": True},
                {"column": "doors", "values": LEVELS["doors"], "missing": False},
            ],
            "ignored": {"serial": "has only one value"},
            "classifications": [
                {"log_score": -6000, "sums": [sums_of(rows) for rows in reversed(CLASSES)]},
                {"log_score": -6400, "sums": [sums_of(ROWS)]},
            ],
            "score_curve": [
                {"classes": 1, "log_score": -6400, "tries": 1},
                {"classes": 2, "log_score": -6000, "tries": 5},
                {"classes": 3, "log_score": -6030, "tries": 2},
            ],
            "ranks": [[-1, 0.1], [0, 0.5], [2, 0.99]],
        },
    }


def share(rows):
    return (len(rows) + 1 / len(CLASSES)) / (len(ROWS) + 1)


def normal(rows, name):
    """A single's distribution in a class, and the chance that its cell is known."""
    values, weight = known(rows, name), len(rows)
    variance = pvariance(values)
    pull = variance / ((weight + 1) * (RANGES[name] / 2) ** 2)
    mean = (1 - pull) * fmean(values) + pull * CENTRES[name]
    chance = (len(values) + PAY_KNOWN) / (weight + 1) if name == "pay" else 1
    return NormalDist(mean, math.sqrt(variance * weight / (weight + 1))), chance


def level_share(rows, name, level):
    count = sum(row[name] == level for row in rows)
    return (count + 1 / len(LEVELS[name])) / (len(rows) + 1)


def block_moments(rows):
    means = {name: fmean(known(rows, name)) for name in BLOCK}
    covariance = {
        (i, j): fmean((row[i] - means[i]) * (row[j] - means[j]) for row in rows)
        * (len(rows) + (i == j))
        / (len(rows) - 2)
        for i in BLOCK
        for j in BLOCK
    }
    return means, covariance


def condition_block(rows, row):
    """The known cells' likelihood and all cells' means, by conditioning on one cell at a time."""
    means, covariance = block_moments(rows)
    likelihood = 1
    for k in (name for name in BLOCK if row[name] is not None):
        variance, surprise = covariance[k, k], row[k] - means[k]
        likelihood *= ERRORS[k] * NormalDist(0, math.sqrt(variance)).pdf(surprise)
        means = {i: means[i] + covariance[i, k] / variance * surprise for i in BLOCK}
        covariance = {
            (i, j): value - covariance[i, k] * covariance[k, j] / variance
            for (i, j), value in covariance.items()
        }
    return likelihood, means


def joint(rows, row):
    """The probability of the class and the row together."""
    result = share(rows) * condition_block(rows, row)[0]
    for name in ("size", "pay"):
        distribution, chance = normal(rows, name)
        if row[name] is not None:
            result *= chance * ERRORS[name] * distribution.pdf(scaled(name, row[name]))
        elif chance < 1:
            result *= 1 - chance
    for name, levels in LEVELS.items():
        if row[name] in levels:
            result *= level_share(rows, name, row[name])
        elif row[name] is not None:
            result *= 1 / len(levels) / (len(ROWS) + 1)
    return result


def fill(name, row, memberships):
    def averaged(of_class):
        return sum(w * of_class(rows) for w, rows in zip(memberships, CLASSES, strict=True))

    def chance(level):
        values = [one for one in LEVELS[name] if one is not None]
        return averaged(
            lambda rows: (
                level_share(rows, name, level) / sum(level_share(rows, name, one) for one in values)
            )
        )

    if name in LEVELS:
        return max((level for level in LEVELS[name] if level is not None), key=chance)
    if name in BLOCK:
        return averaged(lambda rows: condition_block(rows, row)[1][name])
    if name not in ERRORS:
        return None
    mean = averaged(lambda rows: normal(rows, name)[0].mean)
    return PAY_ZERO + math.exp(mean) if name == "pay" else mean


def expected(row):
    """Memberships, the log-likelihood, and the filled cells."""
    joints = [joint(rows, row) for rows in CLASSES]
    memberships = [one / sum(joints) for one in joints]
    filled = {name: fill(name, row, memberships) for name, cell in row.items() if cell is None}
    return memberships, math.log(sum(joints)), filled
