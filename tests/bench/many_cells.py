"""Uploads a table of more than 2^31 cells, and trains on it.

The cells are one-letter categories, so the text takes 4.3 GB of disk and the table 8.6 GB of
memory. Each column that varies adds 4 bytes a row to the fit; the others are constant. The class
follows the last two columns. With too low a --max-memory, it shows the refusal instead.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import Daemon

COLUMNS = 200
BLOCK_ROWS = 2000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=float, default=2**31, help="the table has more than this")
    parser.add_argument("--varying", type=int, default=4, help=f"from 2 to {COLUMNS} columns")
    parser.add_argument("--ignore-constant", action="store_true", help="a quicker, smaller job")
    parser.add_argument("--max-memory", default="12G")
    parser.add_argument("--strategy", default="boosted", choices=["boosted", "ova", "ecoc"])
    parser.add_argument("--device", default="cpu")
    return parser.parse_args()


def make_block(varying: int, seed: int) -> bytes:
    draw = random.Random(seed)
    lines = []
    for _ in range(BLOCK_ROWS):
        cells = ["a"] * (COLUMNS - varying) + draw.choices("ab", k=varying)
        lines.append(",".join([*cells, "yes" if cells[-2:] == ["b", "b"] else "no"]) + "\n")
    return "".join(lines).encode()


def make_table(varying: int, blocks: int, seed: int) -> Iterator[bytes]:
    yield (",".join(f"c{at}" for at in range(COLUMNS)) + ",class\n").encode()
    block = make_block(varying, seed)
    for _ in range(blocks):
        yield block


def report(daemon: Daemon, start: float, what: str) -> None:
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    peak = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
    seconds = time.perf_counter() - start
    print(
        f"{seconds:6.1f} s, peak {peak * 1024 / 1e9:5.2f} GB with mapped files: {what}", flush=True
    )


def run(daemon: Daemon, arguments: argparse.Namespace) -> None:
    blocks = int(arguments.cells) // (COLUMNS * BLOCK_ROWS) + 1
    start = time.perf_counter()
    reply = daemon.post("/datasets", make_table(arguments.varying, blocks, seed=1))
    if reply.status in (413, 503):
        report(daemon, start, f"refused: {reply.json(reply.status)['error']['message']}")
        return
    dataset = reply.json(201)
    assert dataset["rows"] == blocks * BLOCK_ROWS
    report(daemon, start, f"uploaded {dataset['rows'] * len(dataset['columns']):,} cells")

    search = {"max_terms": 4} if arguments.strategy == "boosted" else {"generations": 5}
    params = {"strategy": arguments.strategy, "population": 100, **search}
    request = {"target": "class", "validation": 0.01, "device": arguments.device, "params": params}
    if arguments.ignore_constant:
        request["ignore"] = [each["name"] for each in dataset["columns"] if each["constant"]]
    job = daemon.wait(daemon.submit(dataset=dataset["id"], **request))
    if job["error"]:
        assert job["error"]["code"] in ("out_of_memory", "too_large"), job["error"]
        report(daemon, start, f"the job failed: {job['error']['message']}")
        return
    fresh = make_table(arguments.varying, 1, seed=2)
    scored = daemon.post(f"/models/{job['result']['model']}/predict", fresh).json()
    report(daemon, start, f"trained; accuracy on new rows {scored['metrics']['accuracy']}")
    assert scored["metrics"]["accuracy"] == 1


def main() -> None:
    arguments = parse_arguments()
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, "--max-memory", arguments.max_memory) as daemon,
    ):
        run(daemon, arguments)
        assert daemon.get("/healthz").status == 200


if __name__ == "__main__":
    main()
