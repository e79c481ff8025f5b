"""AutoClass's score of independent terms, in doubles and the table's own units.

It shares nothing with the daemon, and starts from memberships alone.
"""

import csv
import math
from collections.abc import Callable
from typing import Any

import numpy as np

gamma = np.vectorize(math.lgamma)

# From memberships [row][class] to each class's marginal less its fitted log-likelihood, and to
# each row's log-likelihood in each class.
Term = Callable[[Any], tuple[Any, Any]]


def dirichlet(counts: Any, total: Any) -> tuple[Any, Any]:
    size = len(counts)
    prior = 1 - 1 / size
    logs = np.log((counts + 1 / size) / (total + 1))
    marginal = gamma(size - 1) - size * gamma(prior) - gamma(total + size - 1)
    return marginal + (gamma(counts + prior) - counts * logs).sum(0), logs


def multinomial(cells: list[str]) -> Term:
    marks = np.array([[cell == level for cell in cells] for level in set(cells)], float)

    def fit(members: Any) -> tuple[Any, Any]:
        cost, logs = dirichlet(marks @ members, members.sum(0))
        return cost, marks.T @ logs

    return fit


def log_normal(cells: list[str], term: dict[str, Any]) -> Term:
    known = np.array([cell != "?" for cell in cells])
    x = np.log([float(cell) - term["zero_point"] for cell in cells if cell != "?"])[:, None]
    error, centre = math.log1p(term["rel_error"]), x.mean()
    low, high = 5 * error, (x.max() - x.min()) / 2
    width = max(high, 5 * low / math.sqrt(2.1))

    def fit(members: Any) -> tuple[Any, Any]:
        own, weight = members[known], members.sum(0)
        k = own.sum(0)
        divisor = np.where(k > 0, k, 1)
        mean = np.where(k > 0, (own * x).sum(0) / divisor, centre)
        spread = np.where(k > 0, (own * (x - mean) ** 2).sum(0) / divisor, width**2)
        spread = spread.clip(low**2, high**2)
        mu = mean + spread / ((weight + 1) * width**2) * (centre - mean)
        variance = spread * weight / (weight + 1)
        peak = math.log(error) - np.log(2 * math.pi * variance) / 2
        fitted = k * (peak - (spread + (mean - mu) ** 2) / (2 * variance))
        t = np.maximum(k, 1.575)
        marginal = gamma((t - 1) / 2) - t / 2 * np.log(math.pi * t) - (t - 1) / 2 * np.log(spread)
        marginal += t * math.log(error) - (mean - centre) ** 2 / (2 * width**2)
        marginal -= math.log(2**1.5 * math.log(high / low) * width)
        logs = np.zeros(members.shape)
        logs[known] = peak - (x - mu) ** 2 / (2 * variance)
        if term["model"] == "single_normal_cm":
            q = (k + (len(x) + 0.5) / (len(cells) + 1)) / (weight + 1)
            marginal += gamma(weight - t + 0.5) + gamma(t + 0.5) - gamma(weight + 1)
            marginal = k / t * (marginal - math.log(math.pi))
            fitted += k * np.log(q) + (weight - k) * np.log(1 - q)
            logs += np.log(np.where(known[:, None], q, 1 - q))
        return marginal - fitted, logs

    return fit


def read_terms(table: bytes, wishes: dict[str, Any]) -> list[Term]:
    rows = list(csv.DictReader(table.decode().splitlines()))
    return [
        (log_normal(cells, term) if "rel_error" in term else multinomial(cells))
        for name, term in wishes.items()
        if term["model"] != "ignore" and (cells := [row[name] for row in rows])
    ]


def score_after(cycles: int, terms: list[Term], members: Any) -> float:
    """Of two or more classes, none of which may grow light enough to be dropped."""
    rows, classes = members.shape
    log_likelihood = score = 0.0
    for _ in range(cycles + 1):
        assert members.sum(0).min() > 2.1
        costs, logs = zip(*(term(members) for term in terms), strict=True)
        share_cost, log_shares = dirichlet(members.sum(0), rows)
        score = log_likelihood + share_cost + math.lgamma(classes + 1) + np.sum(costs)
        joint = np.sum(logs, 0) + log_shares
        members = np.exp(joint - joint.max(1, keepdims=True))
        members[members < 1e-5] = 0
        log_likelihood = (joint.max(1) + np.log(members.sum(1))).sum()
        members /= members.sum(1, keepdims=True)
    return float(score)
