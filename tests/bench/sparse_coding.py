"""Fits planted dictionaries of ten causes through the daemon, each from several seeds.

Every seed has its own table. bench_coding_fit has the large cases.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon
from planted import errors_of, matrix_csv, planted_rows, recovered

CASES: dict[str, dict[str, Any]] = {
    "linear": {},
    "one_try": {"tries": 1},
    "sampling": {"inference": "sampling"},
    "evolution": {"inference": "evolution"},
    "maximum": {"superposition": "maximum"},
    "signed_maximum": {"superposition": "signed_maximum"},
    "occlusion": {"superposition": "occlusion"},
    "spike_and_slab": {"prior": "spike_and_slab"},
    "laplace": {"prior": "laplace"},
    "cauchy": {"prior": "cauchy"},
}


def run_case(daemon: Daemon, name: str, options: argparse.Namespace) -> None:
    params = {"causes": 10} | CASES[name] | options.params
    kinds = {key: params[key] for key in ("prior", "superposition") if key in params}
    stats, summaries = [], []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        dataset = daemon.upload(matrix_csv(planted_rows(options.rows, seed=seed, **kinds)))
        before = daemon.cpu_seconds()
        job = daemon.train(learner="sparse_coding", dataset=dataset, params=params, seed=seed)
        stats.append(job["stats"] | {"cpu_seconds": daemon.cpu_seconds() - before})
        summaries.append(daemon.get(f"/models/{job['result']['model']}").json()["summary"])
    median = statistics.median
    print(
        f"| {name} | {sum(recovered(each) == 10 for each in summaries)} of {options.seeds} "
        f"| {median(errors_of(each).mean() for each in summaries):.3f} "
        f"| {median(each['sigma'] for each in summaries):.2f} "
        f"| {median(each['pi'] or float('nan') for each in summaries):.3f} "
        f"| {median(each['tries'] for each in stats):g} "
        f"| {median(each['fit_seconds'] for each in stats):.2f} "
        f"| {median(each['cpu_seconds'] for each in stats):.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--devices", default="auto", help="as for evolvd serve")
    add("--seeds", type=int, default=10, help="how many")
    add("--first-seed", type=int, default=1)
    add("--rows", type=int, default=1000)
    add("--params", type=json.loads, default={}, help="added to every case's")
    options = parser.parse_args()
    print("| Case | All ten found | Relative error | Sigma | Pi | Tries | Seconds | CPU seconds |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--devices", options.devices) as d:
        for name in options.cases:
            run_case(d, name, options)


if __name__ == "__main__":
    main()
