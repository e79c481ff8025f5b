"""Trains evolvd over HTTP on the public tables, and prints its test figures as Markdown.

The tables are NAME.train.csv.gz and NAME.test.csv.gz in $EVOLVD_DATA/data. Only --peers needs more
than the standard library.
"""

import argparse
import csv
import gzip
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path

from results import AVERAGED, DATA, REGRESSION, TABLES, Result, report, table_file, target_of

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Client, Daemon, Json


@dataclass(frozen=True)
class Setting:
    name: str
    tables: tuple[str, ...]
    params: Json = field(default_factory=dict)
    terms_per_class: int | None = None


PRESETS = {
    "default": [
        Setting("default", (*AVERAGED, *REGRESSION)),
        Setting("compact", AVERAGED, {"max_nodes": 15}, terms_per_class=4),
    ],
    "paper": [
        Setting(f"{strategy}, {decoder}", tables, {"strategy": strategy, "decoder": decoder})
        for strategy, tables in (
            ("ova", ("letter", "satellite", "shuttle", "kddcup99")),
            ("ecoc_filtered", ("satellite", "pendigits")),
        )
        for decoder in ("refit", "hamming")
    ],
    "search": [
        Setting(
            f"{strategy}, {search}",
            ("satellite", "pendigits"),
            {"strategy": strategy, "search": search},
        )
        for strategy in ("ova", "ecoc_filtered")
        for search in ("shared", "separate")
    ],
    "none": [],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--preset", choices=PRESETS, default="default", help="none leaves only the peers")
    add("--only", nargs="+", metavar="SETTING", help="of the preset, such as default or compact")
    add("--tables", nargs="+", choices=TABLES, metavar="TABLE", help="instead of the preset's")
    add("--seeds", nargs="+", type=int, default=[1, 2, 3], metavar="SEED", help="default: 1 2 3")
    add("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    add("--params", type=json.loads, default={}, help="a JSON object that overrides the preset's")
    add("--tuning", action="store_true", help="score a fifth of each training file, not its test")
    add("--url", help="a running daemon, instead of starting $EVOLVD_BINARY")
    add("--peers", action="store_true", help="also fit scikit-learn and LightGBM")
    add("--json", type=Path, metavar="FILE", help="write each fit's figures here as it ends")
    arguments = parser.parse_args()
    names = [setting.name for setting in PRESETS[arguments.preset]]
    if not set(arguments.only or ()) <= set(names):
        parser.error(f"--only takes some of {names}")
    if not isinstance(arguments.params, dict):
        parser.error("--params takes a JSON object")
    if not DATA.is_dir():
        parser.error(f"there is no folder {DATA}; set EVOLVD_DATA to the one above the tables")
    if arguments.peers and not all(map(find_spec, ("lightgbm", "pandas", "sklearn"))):
        print("No peers: they need lightgbm, pandas and scikit-learn.", file=sys.stderr)
        arguments.peers = False
    return arguments


def count_classes(table: str) -> int:
    with gzip.open(table_file(table, "train"), "rt") as lines:
        return len({row[target_of(table)] for row in csv.DictReader(lines)})


def fit(client: Client, table: str, name: str, request: Json) -> Result:
    job = client.train(**request)
    test = job["result"]["metrics"]["test"]
    summary = client.get(f"/models/{job['result']['model']}").json()["summary"]
    terms = summary.get("terms", summary.get("subproblems"))
    weights = [weight for term in terms for weight in term.get("weights", ())]
    return Result(
        table,
        name,
        request["seed"],
        job["stats"]["fit_seconds"],
        device=", ".join(job["stats"]["devices"]),
        accuracy=test.get("accuracy"),
        rmse=test.get("rmse"),
        log_loss=test.get("log_loss"),
        terms=len(terms),
        nodes=summary["nodes"],
        weights=sum(weight != 0 for weight in weights) if weights else None,
    )


def fit_setting(
    client: Client, table: str, setting: Setting, arguments: argparse.Namespace
) -> Iterator[Result]:
    params = dict(setting.params)
    if setting.terms_per_class:
        params["max_terms"] = setting.terms_per_class * count_classes(table)
    request = {
        "dataset": client.upload(table_file(table, "train").read_bytes()),
        "test": 0.2 if arguments.tuning else client.upload(table_file(table, "test").read_bytes()),
        "target": target_of(table),
        "task": "regression" if table in REGRESSION else "classification",
        "device": arguments.device,
        "params": params | arguments.params,
    }
    for seed in arguments.seeds:
        yield fit(client, table, setting.name, request | {"seed": seed})


def fit_all(settings: list[Setting], arguments: argparse.Namespace) -> Iterator[Result]:
    with ExitStack() as stack:
        if settings and arguments.url:
            client = Client(arguments.url.removeprefix("http://").rstrip("/"))
        elif settings:
            client = stack.enter_context(Daemon(stack.enter_context(tempfile.TemporaryDirectory())))
        for setting in settings:
            for table in arguments.tables or setting.tables:
                if table not in REGRESSION or table in setting.tables:
                    yield from fit_setting(client, table, setting, arguments)
    if arguments.peers:
        from peers import fit_peers

        used = [t for t in TABLES if not settings or any(t in s.tables for s in settings)]
        for table in arguments.tables or used:
            yield from fit_peers(table)


def main() -> None:
    arguments = parse_arguments()
    settings = [
        s for s in PRESETS[arguments.preset] if not arguments.only or s.name in arguments.only
    ]
    results: list[Result] = []
    try:
        for result in fit_all(settings, arguments):
            results.append(result)
            print(result.line(), file=sys.stderr, flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps([asdict(r) for r in results], indent=1))
    finally:
        # A long run that is cut short still shows what it measured.
        print(report(results, [setting.name for setting in settings]))


if __name__ == "__main__":
    main()
