"""Tables of points in the unit cube, for sparse grids."""

import math
import random
from collections.abc import Iterable, Sequence


def uniform(count: int, dimensions: int, seed: int) -> list[list[float]]:
    draw = random.Random(seed).randrange
    return [[draw(10**6) / 10**6 for _ in range(dimensions)] for _ in range(count)]


def table_of(places: Sequence[Sequence[float]], answers: Iterable[float]) -> bytes:
    lines = [",".join([*(f"x{axis}" for axis in range(len(places[0]))), "y"])]
    for place, answer in zip(places, answers, strict=True):
        lines.append(",".join(map(str, [*place, answer])))
    return "".join(f"{line}\n" for line in lines).encode()


def checkerboard(count: int, dimensions: int, seed: int) -> bytes:
    places = uniform(count, dimensions, seed)
    sides = [math.prod(1 if int(3 * x) % 2 else -1 for x in place) for place in places]
    return table_of(places, sides)


def friedman(count: int, seed: int) -> bytes:
    """Friedman's first function of five inputs, with noise of deviation 1."""
    places = uniform(count, 5, seed)
    noise = random.Random(-seed - 1000).gauss
    return table_of(
        places,
        [
            10 * math.sin(math.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + noise(0, 1)
            for a, b, c, d, e in places
        ],
    )
