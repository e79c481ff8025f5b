"""Denoises a photograph patch by patch, beside scikit-learn's dictionary learning.

Each method learns from patches of the noisy photograph alone, less their means, and reconstructs
every patch; overlapping pixels are averaged. scikit-learn's pursuit is told the noise's size, which
evolvd finds out. The settings were chosen with --photograph astronaut. It prints Markdown.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from skimage import color, data, metrics
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d
from sklearn.linear_model import orthogonal_mp_gram

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon
from planted import matrix_csv

Matrix: TypeAlias = NDArray[np.float64]
Reconstruct = Callable[[Matrix], Matrix]
Learn = Callable[[Matrix], Reconstruct]

SIDE, CAUSES, TRAINING_PATCHES, PATCHES_AT_ONCE = 8, 128, 20_000, 16_384
COMMON = {"causes": CAUSES, "prior": "spike_and_slab", "iterations": 30, "tries": 1}
OURS: dict[str, dict[str, Any]] = {
    "truncation": {"most_active": 4, "temperature": 1, "start": "rows"},
    "sampling": {"candidates": 32, "temperature": 1, "start": "rows"},
    "evolution": {"iterations": 60},
}


def photograph(name: str) -> Matrix:
    """At half its size, in grey from 0 to 255."""
    image = getattr(data, name)()
    grey = 255 * color.rgb2gray(image) if image.ndim == 3 else image.astype(float)
    height, width = (side // 2 for side in grey.shape)
    blocks = grey[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    return np.asarray(blocks.mean(axis=(1, 3)))


def as_csv(rows: Matrix) -> bytes:
    return matrix_csv(rows, "%.2f")


def by_evolvd(daemon: Daemon, device: str, params: dict[str, Any]) -> Learn:
    def learn(training: Matrix) -> Reconstruct:
        dataset = daemon.upload(as_csv(training))
        job = daemon.train(dataset=dataset, learner="sparse_coding", params=params, device=device)
        route = f"/models/{job['result']['model']}/predict?format=json"
        return lambda rows: np.array(daemon.post(route, as_csv(rows)).json()["reconstruction"])

    return learn


def by_scikit_learn(noise: float, alpha: float, slack: float) -> Learn:
    """The pursuit adds atoms until a patch's error is `slack` times the noise."""

    def learn(training: Matrix) -> Reconstruct:
        learner = MiniBatchDictionaryLearning(CAUSES, alpha=alpha, max_iter=2, random_state=1)
        atoms = learner.fit(training / noise).components_
        enough = training.shape[1] * (slack * noise) ** 2

        def reconstruct(rows: Matrix) -> Matrix:
            squares = (rows**2).sum(axis=1)
            loud = squares > enough
            codes = np.zeros((len(rows), CAUSES))
            if loud.any():
                codes[loud] = orthogonal_mp_gram(
                    atoms @ atoms.T, atoms @ rows[loud].T, tol=enough, norms_squared=squares[loud]
                ).T
            return np.asarray(codes @ atoms)

        return reconstruct

    return learn


def denoise(noisy: Matrix, learn: Learn, clock: Callable[[], float]) -> tuple[Matrix, float, float]:
    """The photograph, and the seconds of learning and of reconstruction."""
    rows = extract_patches_2d(noisy, (SIDE, SIDE)).reshape(-1, SIDE * SIDE)
    means = rows.mean(axis=1, keepdims=True)
    rows = rows - means
    training = np.random.default_rng(2).permutation(rows)[:TRAINING_PATCHES]
    started = clock()
    reconstruct = learn(training)
    learned = clock()
    parts = [
        reconstruct(rows[i : i + PATCHES_AT_ONCE]) for i in range(0, len(rows), PATCHES_AT_ONCE)
    ]
    ended = clock()
    patches = (np.concatenate(parts) + means).reshape(-1, SIDE, SIDE)
    return reconstruct_from_patches_2d(patches, noisy.shape), learned - started, ended - learned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photograph", default="camera", help="a function of skimage.data")
    parser.add_argument("--noise", type=float, default=25)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="", help="run the methods whose names have this text")
    parser.add_argument("--params", type=json.loads, default={}, help="override evolvd's, as JSON")
    parser.add_argument("--alpha", type=float, default=3, help="scikit-learn's, in noise units")
    parser.add_argument("--slack", type=float, default=1.08)
    options = parser.parse_args()
    clean = photograph(options.photograph)
    noisy = np.random.default_rng(1).normal(clean, options.noise)

    def psnr(image: Matrix) -> float:
        return float(metrics.peak_signal_noise_ratio(clean, image, data_range=255))

    print("| Method | PSNR, dB | Learning, CPU s | Reconstruction, CPU s |\n|---|--:|--:|--:|")
    print(f"| The noisy photograph | {psnr(noisy):.2f} | | |")
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        methods = {"scikit-learn": by_scikit_learn(options.noise, options.alpha, options.slack)}
        for name, own in OURS.items():
            params = COMMON | {"inference": name} | own | options.params
            methods[f"evolvd, {name}"] = by_evolvd(daemon, options.device, params)
        for name, learn in methods.items():
            if options.only in name:
                clock = time.process_time if name == "scikit-learn" else daemon.cpu_seconds
                image, *seconds = denoise(noisy, learn, clock)
                times = " | ".join(f"{one:.1f}" for one in seconds)
                print(f"| {name} | {psnr(image.clip(0, 255)):.2f} | {times} |", flush=True)


if __name__ == "__main__":
    main()
