"""Tables whose names and cells would break careless code, and models written out by hand."""

import random

from tables import to_csv

PAY = 'net "pay" `x` */ \\'
JOB = "job'); DROP TABLE input; --\n#error ??/"
SIZE = "größe 大 $_{%}&#^~\u202e"
TARGET = "class */ '''"
JOBS = ["cook", 'say "hi"', "it's\\", "a,b\nc", "%s%n??/", "日本\\input{x}", "7", "True"]
LABELS = ["no */ \\", "yes'\"\n--", "ünsure %d"]
# It leaves classes out, and is long enough to have a smaller version.
LONG_CODE = [[1, 1, -1, 1, 1, 0] * 2, [-1, 1, 1, 0, -1, 1] * 2, [-1, -1, -1, -1, 0, -1] * 2]


def people(count, seed=1):
    """Every column matters, and so does whether a cell is missing."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        pay, size = round(draw.uniform(-3, 3), 2), draw.randrange(-2, 3)
        job, shift = draw.choice(JOBS), draw.choice(["day", "night"])
        total = pay + size * size / 2 + JOBS.index(job) % 3 - 2 + (shift == "day") / 2
        if draw.random() < 0.15:
            pay, total = draw.choice(["", "NA", "?", "none"]), total - pay + 2
        if draw.random() < 0.1:
            job, total = draw.choice(["", "NA"]), total - 2
        total += draw.gauss(0, 0.5)
        label = LABELS[(total > -0.5) + (total > 1.5)]
        rows.append({PAY: str(pay), JOB: job, SIZE: str(size), "shift": shift, TARGET: label})
        rows[-1] |= {"total": f"{total:.3f}", "w": draw.choice("12")}
    return rows


def strangers():
    """Rows with cells that training never saw, or saw in another spelling."""
    jobs = ["pilot", "7.0", "TRUE", "true", "COOK", "null", "007", "'"]
    pays = ["1e200", "-1e200", "0", "inf", "#DIV/0!", "Missing", "+.5e1", "1e999"]
    rows = people(len(jobs), seed=3)
    return [{**row, JOB: job, PAY: pay} for row, job, pay in zip(rows, jobs, pays, strict=True)]


def train(daemon, params, task="classification", **request):
    target, other = (TARGET, "total") if task == "classification" else ("total", TARGET)
    dataset = daemon.upload(to_csv(people(300)))
    job = daemon.train(
        dataset=dataset, task=task, target=target, ignore=[other], params=params, **request
    )
    return f"/models/{job['result']['model']}"


def written(columns, terms, classes=(), **more):
    """The json form of a boosted model. `terms` has a formula and its weights for each term."""
    roles = {"learner": "gp", "task": "classification" if classes else "regression", "target": "y"}
    return {
        "format": "evolvd-model",
        "format_version": 1,
        **roles,
        "classes": list(classes),
        "columns": columns,
        "request": {**roles, "dataset": "none"},
        "version": "0.1.0",
        "metrics": {"validation": {"source": "training", "rows": 1, "optimistic": True}},
        "fitted": {
            "intercepts": [0.25 * place for place in range(max(1, len(classes)))],
            "terms": [{"formula": formula, "weights": weights} for formula, weights in terms],
            "fills": {column["name"]: -1.5 for column in columns if "levels" not in column},
            "importances": {},
        },
        **more,
    }


def imported(daemon, document):
    return f"/models/{daemon.post('/models', document).json(201)['id']}"


def exported(daemon, model, format, **query):
    reply = daemon.get(f"{model}/export", format=format, **query)
    assert reply.status == 200, reply.body
    return reply.body
