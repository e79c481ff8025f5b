"""A sparse grid's fit by dense matrices and a direct solve."""

import itertools
import math

import numpy as np


def full_grid(levels):
    """Points, each of which is a (level, index) for every dimension."""
    axes = [
        [(level, index) for level in range(1, top + 1) for index in range(1, 2**level, 2)]
        for top in levels
    ]
    return list(itertools.product(*axes))


def regular_grid(dimensions, level):
    points = full_grid([level] * dimensions)
    return [point for point in points if sum(own for own, _ in point) < level + dimensions]


def hat(basis, level, index, x):
    if basis == "modified" and level == 1:
        return 1
    if basis == "modified" and index == 1:
        return max(0, 2 - 2**level * x)
    if basis == "modified" and index == 2**level - 1:
        return max(0, 2**level * x - index + 1)
    return max(0, 1 - abs(2**level * x - index))


def basis_at(basis, points, place):
    return [
        math.prod(hat(basis, *own, x) for own, x in zip(point, place, strict=True))
        for point in points
    ]


def gradient_matrix(basis, points, cells=8):
    """By Gauss's two-point rule, which is exact on the cells of a 2-D grid of up to level 3."""
    nodes = [(cell + 0.5 + side / 12**0.5) / cells for cell in range(cells) for side in (-1, 1)]
    slopes = []
    for x, y in itertools.product(nodes, nodes):
        here = np.array(basis_at(basis, points, (x, y)))
        for near in ((x + 1e-3, y), (x, y + 1e-3)):
            slopes.append((basis_at(basis, points, near) - here) / 1e-3)
    return np.transpose(slopes) @ np.array(slopes) / len(nodes) ** 2


def fit(basis, points, places, targets, strength, penalty="identity", weights=None, hinge=False):
    """The fitted function. For the hinge, rows are left out until that settles."""
    design = np.array([basis_at(basis, points, place) for place in places])
    weights = np.ones(len(places)) if weights is None else np.array(weights)
    matrix = np.eye(len(points)) if penalty == "identity" else gradient_matrix(basis, points)
    counted = weights
    for _ in range(30 if hinge else 1):
        weighed = design.T * counted
        u = np.linalg.solve(weighed @ design + strength * weights.sum() * matrix, weighed @ targets)
        counted = weights * (design @ u * targets < 1)
    return lambda place: basis_at(basis, points, place) @ u, dict(zip(points, u, strict=True))
