"""Tables that a sparse coding model made, and how much of its dictionary a fit finds."""

import io
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def bars(side: int = 5, amplitude: float = 10.0) -> Array:
    """The horizontal bars of a square image, and then the vertical ones."""
    lines = np.repeat(np.eye(side)[:, :, None], side, axis=2)
    return amplitude * np.concatenate([lines, lines.transpose(0, 2, 1)]).reshape(2 * side, -1)


def dictionary_for(prior: str = "bernoulli", superposition: str = "linear") -> Array:
    """Ten causes of 25 cells. Bars that can hide each other differ, so that the winner shows."""
    if prior != "bernoulli":
        return np.random.default_rng(0).normal(0, 5, (10, 25))
    scales = {
        "occlusion": np.linspace(0.8, 2, 10)[[0, 7, 4, 1, 8, 5, 2, 9, 6, 3]],
        "signed_maximum": np.linspace(0.8, 1.7, 10) * np.resize([1, -1], 10),
    }
    return bars() * scales.get(superposition, np.ones(10))[:, None]


def draw_codes(random: np.random.Generator, prior: str, shape: tuple[int, int], pi: float) -> Array:
    active = random.random(shape) < pi
    return {
        "bernoulli": active * 1.0,
        "spike_and_slab": active * random.normal(size=shape),
        "laplace": random.laplace(size=shape),
        "cauchy": random.standard_cauchy(shape),
    }[prior]


def planted_rows(
    rows: int = 1000,
    prior: str = "bernoulli",
    superposition: str = "linear",
    seed: int = 1,
    pi: float = 0.2,
    sigma: float = 2.0,
) -> Array:
    random = np.random.default_rng(seed)
    dictionary = dictionary_for(prior, superposition)
    codes = draw_codes(random, prior, (rows, len(dictionary)), pi)
    layers = codes[:, :, None] * dictionary
    if superposition == "linear":
        clean = layers.sum(axis=1)
    else:
        depths = random.random(codes.shape)[:, :, None] + 1
        claims = (layers != 0) * depths if superposition == "occlusion" else np.abs(layers)
        clean = np.take_along_axis(layers, claims.argmax(axis=1)[:, None], axis=1)[:, 0]
    return clean + random.normal(0, sigma, clean.shape)


def matrix_csv(cells: Array, number_format: str = "%.6g") -> bytes:
    """NaN is a missing cell."""
    text = io.BytesIO()
    header = ",".join(f"x{i}" for i in range(cells.shape[1]))
    np.savetxt(text, cells, number_format, ",", header=header, comments="")
    return text.getvalue().replace(b"nan", b"")


def errors_of(summary: dict[str, Any]) -> Array:
    """For each planted cause, the nearest one's mean absolute error over its own mean magnitude."""
    truth = dictionary_for(summary["prior"], summary["superposition"])
    found = np.array(summary["dictionary"])
    if summary["prior"] != "bernoulli":
        found = np.concatenate([found, -found])
    return np.abs(truth[:, None] - found).mean(axis=2).min(axis=1) / np.abs(truth).mean(axis=1)


def recovered(summary: dict[str, Any]) -> int:
    """A bar with one wrong cell is off by 0.2, beside what the noise adds."""
    return int((errors_of(summary) < 0.2).sum())
