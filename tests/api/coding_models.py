"""Sparse coding models that are given, and their exact posteriors by summing over every state."""

import itertools
import math
import random

SEARCHES = {
    "truncation": {},
    "sampling": {"sweeps": 4000, "burn_in": 50},
    "evolution": {"states": 32, "generations": 2},
}


def names_of(dictionary):
    return [f"p{i}" for i in range(len(dictionary[0]))]


def document(dictionary, sigma=0.5, pi=0.2, inference="truncation", **fitted):
    """The json form of a model whose search leaves out no state, unless `fitted` says so."""
    causes = len(dictionary)
    search = SEARCHES[inference] | {"candidates": min(causes, 12), "most_active": min(causes, 5)}
    if fitted.get("superposition") == "occlusion":
        fitted = {"masks": [[int(w > 0.25) for w in cause] for cause in dictionary]} | fitted
    return {
        "format": "evolvd-model",
        "format_version": 1,
        "learner": "sparse_coding",
        "task": "coding",
        "classes": [],
        "columns": [{"name": name, "type": "number"} for name in names_of(dictionary)],
        "request": {"learner": "sparse_coding", "dataset": "none"},
        "version": "0.3.0",
        "metrics": {"validation": {"source": "training", "rows": 200, "optimistic": True}},
        "fitted": {"version": 1, "prior": "bernoulli", "superposition": "linear"}
        | {"inference": inference, "dictionary": dictionary, "sigma": sigma, "pi": pi}
        | search
        | fitted,
    }


def as_rows(cells):
    return [{f"p{i}": cell for i, cell in enumerate(row)} for row in cells]


def draw_bars(dictionary, count, pi=0.2, sigma=2, seed=1):
    """The codes, the clean rows and the noisy ones."""
    draw = random.Random(seed)
    codes = [[int(draw.random() < pi) for _ in dictionary] for _ in range(count)]
    clean = [combine(code, dictionary) for code in codes]
    return codes, clean, [[draw.gauss(cell, sigma) for cell in row] for row in clean]


def combine(code, dictionary):
    return [
        sum(x * w for x, w in zip(code, column, strict=True))
        for column in zip(*dictionary, strict=True)
    ]


def density(miss, variance):
    return math.exp(-miss * miss / variance / 2) / math.sqrt(2 * math.pi * variance)


def likelihood(row, clean, sigma):
    return math.prod(
        density(y - f, sigma**2) for y, f in zip(row, clean, strict=True) if y is not None
    )


def slab_state(state, row, dictionary, sigma):
    """The likelihood and the slabs' means, by a Kalman update for each known cell."""
    causes = range(len(state))
    means = [0] * len(state)
    covariance = [[state[i] * (i == j) for j in causes] for i in causes]
    result = 1
    for y, column in zip(row, zip(*dictionary, strict=True), strict=True):
        if y is not None:
            gain = combine(column, covariance)
            variance = sigma**2 + sum(gain[i] * column[i] for i in causes)
            miss = y - sum(means[i] * column[i] for i in causes)
            result *= density(miss, variance)
            means = [means[i] + gain[i] * miss / variance for i in causes]
            covariance = [
                [covariance[i][j] - gain[i] * gain[j] / variance for j in causes] for i in causes
            ]
    return result, means


def binary_states(fitted, row):
    """Each state's probability together with the row, its activations, code and clean row."""
    dictionary, sigma, pi = fitted["dictionary"], fitted["sigma"], fitted["pi"]
    chances = pi if isinstance(pi, list) else [pi] * len(dictionary)
    for state in itertools.product([0, 1], repeat=len(dictionary)):
        prior = math.prod(p if on else 1 - p for p, on in zip(chances, state, strict=True))
        if fitted["prior"] == "spike_and_slab":
            given, code = slab_state(state, row, dictionary, sigma)
            yield prior * given, state, code, combine(code, dictionary)
            continue
        if fitted["superposition"] == "occlusion":
            orders = list(itertools.permutations(itertools.compress(range(len(state)), state)))
            for order in orders:
                clean = [
                    next((dictionary[h][d] for h in order if fitted["masks"][h][d]), 0)
                    for d in range(len(row))
                ]
                yield prior * likelihood(row, clean, sigma) / len(orders), state, state, clean
            continue
        if fitted["superposition"].endswith("maximum"):
            active = itertools.compress(dictionary, state)
            clean = [max(column, key=abs) for column in zip([0] * len(row), *active, strict=True)]
        else:
            clean = combine(state, dictionary)
        yield prior * likelihood(row, clean, sigma), state, state, clean


def grid_states(fitted, row):
    """The same for two causes with heavy tails, by the midpoint rule."""
    weigh = {"laplace": lambda x: math.exp(-abs(x)), "cauchy": lambda x: 1 / (1 + x * x)}
    for code in itertools.product([(i + 0.5) / 4 for i in range(-32, 32)], repeat=2):
        clean = combine(code, fitted["dictionary"])
        prior = math.prod(map(weigh[fitted["prior"]], code))
        yield prior * likelihood(row, clean, fitted["sigma"]), [1, 1], code, clean


def posterior(fitted, row):
    is_binary = fitted["prior"] in ("bernoulli", "spike_and_slab")
    joints, *parts = zip(*(binary_states if is_binary else grid_states)(fitted, row), strict=True)
    shares = normalised(joints)
    means = (combine(shares, part) for part in parts)
    found = dict(zip(["activations", "codes", "reconstruction"], means, strict=True))
    return found | {"free_energies": math.log(sum(joints))}


def normalised(weights):
    total = sum(weights)
    return [weight / total for weight in weights]
