"""The yardsticks for bench_mixture's first case, on a GPU: a step of expectation-maximisation in
PyTorch, as two matrix products over [1, x, x^2], and the time to read the table once."""

import statistics
from collections.abc import Callable
from typing import Any

import torch

ROWS, COLUMNS, CLASSES, REPEATS = 1_000_000, 20, 10, 16


def milliseconds(work: Callable[[], Any]) -> float:
    times = []
    for _ in range(11):
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        began.record()
        for _ in range(REPEATS):
            work()
        ended.record()
        ended.synchronize()
        times.append(began.elapsed_time(ended) / REPEATS)
    return float(statistics.median(times))


def main() -> None:
    torch.manual_seed(1)
    centres = torch.rand(CLASSES, COLUMNS, device="cuda") - 0.5
    cells = centres.repeat(ROWS // CLASSES, 1) + 0.3 * torch.randn(ROWS, COLUMNS, device="cuda")
    features = torch.cat([torch.ones(ROWS, 1, device="cuda"), cells, cells * cells], dim=1)
    start = features.view(-1, CLASSES, 1 + 2 * COLUMNS).sum(0)

    def step() -> Any:
        weight, first, second = start.split([1, COLUMNS, COLUMNS], dim=1)
        mean = first / weight
        variance = second / weight - mean * mean
        base = weight.log() - (variance.log() + mean * mean / variance).sum(1, keepdim=True) / 2
        coefficients = torch.cat([base, mean / variance, -0.5 / variance], dim=1)
        return torch.softmax(features @ coefficients.T, dim=1).T @ features

    assert abs(step()[:, 0].sum().item() / ROWS - 1) < 1e-3
    # A table this small would partly stay in the cache, so the rate is taken from a larger one.
    larger = torch.rand(8 * ROWS * (COLUMNS + 1), device="cuda")
    print(f"A PyTorch step, in float32 and without a score: {milliseconds(step):.3f} ms")
    print(f"Reading the cells and weights once: {milliseconds(larger.sum) / 8:.4f} ms")


if __name__ == "__main__":
    main()
