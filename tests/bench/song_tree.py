"""Fits scikit-learn's decision tree, with its defaults, to the song-shaped table on standard input.

The rows are in random order; the first 80% train and the rest test.
"""

import sys
import time

import pandas as pd
from sklearn.tree import DecisionTreeClassifier


def main() -> None:
    table = pd.read_csv(sys.stdin.buffer)
    labels = table.pop("decade").to_numpy(str)
    inputs = table.to_numpy("float32")
    split = len(labels) * 4 // 5
    start = time.process_time()
    tree = DecisionTreeClassifier(random_state=0).fit(inputs[:split], labels[:split])
    seconds = time.process_time() - start
    accuracy = tree.score(inputs[split:], labels[split:])
    print(f"decision tree: {seconds:.0f} s of one core's time; test accuracy {accuracy:.1%}")


if __name__ == "__main__":
    main()
