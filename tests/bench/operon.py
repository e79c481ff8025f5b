"""Runs `bench_kernels cores`, then times Operon on the same programs and as many normal rows.

It needs numpy and pyoperon, and finds bench_kernels beside $EVOLVD_BINARY. Operon computes each
program's outputs in float and stores them; bench_kernels computes them and finds their AUC.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyoperon

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from harness import BINARY

ROWS = 368_640
FEATURES = 90
ONE_THREAD_PROGRAMS = 128
CHECKED_ROWS = 1000

# Operon's node, and the plain value. It has no guard for a zero divisor or logarithm.
BINARY_OPERATORS = {
    "add": ("Add", np.add),
    "sub": ("Sub", np.subtract),
    "mul": ("Mul", np.multiply),
    "div": ("Div", np.divide),
}
UNARY_OPERATORS = {
    "sin": ("Sin", np.sin),
    "cos": ("Cos", np.cos),
    "log": ("Logabs", lambda a: np.log(np.abs(a))),
    "sqrt": ("Sqrtabs", lambda a: np.sqrt(np.abs(a))),
}


def translate(program: str, dataset: Any, rows: Any) -> tuple[Any, Any]:
    """Operon's tree, which lists second operands first, and the program's value on `rows`."""
    hashes = {variable.Index: variable.Hash for variable in dataset.Variables}
    stack: list[tuple[list[Any], Any]] = []
    for word in program.split():
        if operator := BINARY_OPERATORS.get(word) or UNARY_OPERATORS.get(word):
            operands = [stack.pop() for _ in range(1 + (word in BINARY_OPERATORS))]
            nodes = [node for below, _ in operands for node in below]
            nodes.append(pyoperon.Node(getattr(pyoperon.NodeType, operator[0])))
            stack.append((nodes, operator[1](*(value for _, value in reversed(operands)))))
        elif word.startswith("x"):
            leaf = pyoperon.Node(pyoperon.NodeType.Variable, hashes[int(word[1:])])
            stack.append(([leaf], rows[:, int(word[1:])]))
        else:
            leaf = pyoperon.Node(pyoperon.NodeType.Constant)
            leaf.Value = float(word)
            stack.append(([leaf], np.full(len(rows), float(word))))
    return pyoperon.Tree(stack[0][0]).UpdateNodes(), stack[0][1]


def time_operon(translated: list[tuple[Any, Any]], dataset: Any, threads: int) -> None:
    trees = [tree for tree, _ in translated]
    outputs: Any = np.full(len(trees) * ROWS, np.nan, dtype=np.float32)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        pyoperon.EvaluateTrees(trees, dataset, pyoperon.Range(0, ROWS), outputs, threads)
        times.append(time.perf_counter() - start)
    expected = np.array([values for _, values in translated])
    checked = outputs.reshape(len(trees), ROWS)[:, :CHECKED_ROWS]
    close = np.isclose(checked, expected, rtol=1e-3, atol=1e-3, equal_nan=True).mean()
    assert close > 0.98, f"only {close:.1%} of Operon's outputs are the programs'"
    seconds = statistics.median(times)
    rate = sum(tree.Length for tree in trees) * ROWS / seconds
    name = f"Operon, threads: {threads}"
    print(f"  {name:34} {seconds * 1e3:11.3f} ms {rate / 1e9:10.2f} G node evaluations/s")


def main() -> None:
    bench = str(BINARY.with_name("bench_kernels"))
    subprocess.run([bench, "cores"], check=True)
    programs = subprocess.check_output([bench, "programs"], text=True).splitlines()
    rows = np.random.default_rng(1).standard_normal((FEATURES, ROWS), dtype=np.float32).T
    dataset = pyoperon.Dataset(rows)
    checked = rows[:CHECKED_ROWS].astype(np.float64)
    with np.errstate(all="ignore"):
        translated = [translate(program, dataset, checked) for program in programs]
    time_operon(translated[:ONE_THREAD_PROGRAMS], dataset, 1)
    time_operon(translated, dataset, len(os.sched_getaffinity(0)))
    print(pyoperon.Version())


if __name__ == "__main__":
    main()
