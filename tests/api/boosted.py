"""Training a boosted model on rows, and reading its summary with no help from the daemon."""

import math
import random
import re

from tables import to_csv

TOKEN = re.compile(r'`((?:[^`]|``)*)`|"((?:[^"]|"")*)"|(\d[\d.]*(?:e[-+]?\d+)?)|(\w+)|(\S)')
FUNCTIONS = {
    "min": min,
    "max": max,
    "abs": abs,
    "tanh": math.tanh,
    "sin": math.sin,
    "cos": math.cos,
    "log": lambda a: math.log(abs(a)) if a else 0,
}


def compile_formula(text, fills):
    """A function of a row, following docs/formulas.md; a missing cell is None."""
    text = re.sub(
        TOKEN,
        lambda token: translate(token, text[token.end() :].startswith("(")),
        text,
    )
    code = compile(text, "formula", "eval")

    def evaluate(row):
        class Cell(float):
            """A number in arithmetic, and a column to the functions that need one."""

        def cell(name):
            number = fills.get(name, 0) if row[name] is None or name not in fills else row[name]
            value = Cell(number)
            value.raw = row[name]
            return value

        leaves = {
            "fill": lambda column, value: value if column.raw is None else column,
            "missing": lambda column: column.raw is None,
            "is": lambda column, level: column.raw == level,
            "lookup": lambda column, *pairs: dict(zip(pairs[::2], pairs[1::2], strict=True)).get(
                column.raw, 0
            ),
        }
        return eval(code, {"cell": cell, "call": FUNCTIONS | leaves})

    return evaluate


def translate(token, called):
    column, level, number, word, mark = token.groups()
    if level is not None:
        return repr(level.replace('""', '"'))
    if column is not None:
        return f"cell({column.replace('``', '`')!r})"
    if word:
        return f"call[{word!r}]" if called else f"cell({word!r})"
    return number or {"^": "**", ":": ","}.get(mark, mark)


def draw(count, law, columns=3, seed=1):
    """Rows of standard-normal x0, x1, ...; `law(x, random)` gives y, or a dict of further cells."""
    source = random.Random(seed)
    rows = []
    for _ in range(count):
        x = [round(source.gauss(0, 1), 3) for _ in range(columns)]
        cells = law(x, source)
        cells = cells if isinstance(cells, dict) else {"y": cells}
        rows.append({f"x{index}": value for index, value in enumerate(x)} | cells)
    return rows


class Model:
    def __init__(self, daemon, rows, params=None, **request):
        self.daemon = daemon
        dataset = daemon.upload(to_csv(rows))
        self.job = daemon.train(dataset=dataset, target="y", seed=1, params=params or {}, **request)
        self.path = f"/models/{self.job['result']['model']}"
        self.record = daemon.get(self.path).json()
        self.summary = self.record["summary"]
        self.text = " ; ".join(term["formula"] for term in self.summary["terms"])

    def predict(self, rows, **options):
        return self.daemon.post(f"{self.path}/predict", to_csv(rows), **options).json()

    def chances(self, rows, label=True):
        answer = self.predict(rows)
        return [row[answer["classes"].index(str(label))] for row in answer["probabilities"]]

    def accuracy(self, rows):
        pairs = zip(self.predict(rows)["predictions"], rows, strict=True)
        return sum(guess == str(row["y"]) for guess, row in pairs) / len(rows)

    def rmse(self, rows):
        guesses = self.predict(rows)["predictions"]
        return math.dist(guesses, [row["y"] for row in rows]) / math.sqrt(len(rows))

    def scores_by_hand(self, rows):
        """For each row, each class's score, from the summary alone."""
        terms = self.summary["terms"]
        formulas = [compile_formula(term["formula"], self.summary["fills"]) for term in terms]
        for row in rows:
            scores = self.summary["intercepts"]
            for term, formula in zip(terms, formulas, strict=True):
                value = formula(row)
                scores = [s + w * value for s, w in zip(scores, term["weights"], strict=True)]
            yield scores
