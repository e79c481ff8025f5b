"""Kills a busy daemon at random, and fails if anything acknowledged is lost or changed.

tests/api/killing.py describes the clients and the checks.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from killing import Ordeal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--effort", type=int, default=8, help="scales the length of the jobs")
    parser.add_argument("--life", type=float, default=0.8, help="the most seconds before a kill")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ordeal = Ordeal(Path(folder), arguments.seed, arguments.effort)
        tally = ordeal.run(arguments.kills, arguments.life)
    for name, count in sorted(tally.items()):
        print(f"{count:6}  {name}")
    print("Nothing was lost.")


if __name__ == "__main__":
    main()
