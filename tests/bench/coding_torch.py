"""Times the Bernoulli E-step of `bench_coding bernoulli ROWS FILE` in PyTorch.

It is the same Gram form, in single precision, with all subsets scored by one matrix product. As in
bench_coding, the rows are on the device, and the parameters and results on the host.

Usage: python3 tests/bench/coding_torch.py FILE
"""

import itertools
import math
import statistics
import sys
import time
from typing import Any

import numpy as np
import torch


class Problem:
    def __init__(self, path: str, device: str) -> None:
        with open(path, "rb") as file:
            *sizes, self.variance, self.free_energy = np.fromfile(file, np.float64, 7).tolist()
            rows, dimensions, causes, self.candidates, most_active = map(int, sizes)
            dictionary = np.fromfile(file, np.float64, causes * dimensions)
            self.dictionary = torch.from_numpy(dictionary).view(causes, dimensions)
            self.activation = torch.from_numpy(np.fromfile(file, np.float64, causes))
            self.sums = np.fromfile(file, np.float64, 2 + causes * (1 + dimensions + causes))[2:]
            self.rows = torch.from_numpy(np.fromfile(file, np.float32)).view(rows, -1).to(device)
        self.squares = self.rows.square().sum(1)
        places = range(self.candidates)
        subsets = [
            [float(place in subset) for place in places]
            for size in range(2, most_active + 1)
            for subset in itertools.combinations(places, size)
        ]
        self.subsets = torch.tensor(subsets, device=device)
        self.pairs = (self.subsets[:, :, None] * self.subsets[:, None, :]).flatten(1)

    def expect(self) -> tuple[Any, Any]:
        """Returns the sums, laid out as evolvd's are, and each row's evidence."""
        dictionary = self.dictionary.float().to(self.rows.device)
        odds = self.activation.logit().float().to(self.rows.device)
        causes, dimensions = dictionary.shape
        gram = dictionary @ dictionary.T
        products = self.rows @ dictionary.T
        chosen = (products * gram.diagonal().rsqrt()).topk(self.candidates, sorted=False).indices
        cells = (chosen[:, :, None] * causes + chosen[:, None, :]).flatten(1)
        gains = torch.add(odds, products, alpha=1 / self.variance)
        couplings = (gram * (-0.5 / self.variance)).flatten()
        singles = gains + couplings[:: causes + 1]
        subsets = torch.addmm(
            gains.gather(1, chosen) @ self.subsets.T, couplings[cells], self.pairs.T
        )
        joints = torch.cat([singles.new_zeros(len(singles), 1), singles, subsets], 1)
        posterior = joints.softmax(1)
        evidence = joints.amax(1) - posterior.amax(1).log() - self.squares / (2 * self.variance)
        alone, together = posterior[:, 1 : 1 + causes], posterior[:, 1 + causes :]
        codes = alone.scatter_add(1, chosen, together @ self.subsets)
        second = alone.sum(0).diag().flatten()
        second.index_add_(0, cells.flatten(), (together @ self.pairs).flatten())
        sums = torch.cat([codes.sum(0), (codes.T @ self.rows).flatten(), second])
        constant = float((-self.activation).log1p().sum())
        constant -= dimensions / 2 * math.log(2 * math.pi * self.variance)
        return sums.cpu().numpy(), (evidence + constant).cpu().numpy()


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    problem = Problem(sys.argv[1], device)
    sums, evidence = problem.expect()
    energy = evidence.mean(dtype=np.float64)
    if not math.isclose(energy, problem.free_energy, rel_tol=1e-6):
        sys.exit(f"The free energy is {energy:.5f}, and evolvd's is {problem.free_energy:.5f}.")
    apart = np.linalg.norm(sums - problem.sums) / np.linalg.norm(problem.sums)
    if not apart < 1e-3:
        sys.exit(f"The sums differ from evolvd's by {apart:.1e}.")
    seconds = []
    for _ in range(21):
        start = time.perf_counter()
        problem.expect()
        seconds.append(time.perf_counter() - start)
    print(
        f"PyTorch {torch.__version__}, {device}: {1e3 * statistics.median(seconds):.2f} ms "
        f"(free energy {energy:.5f}, sums {apart:.1e} from evolvd's)"
    )


if __name__ == "__main__":
    main()
