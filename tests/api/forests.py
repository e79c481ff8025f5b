"""What the tests of forests share."""

from tables import bands, to_csv

ROWS = bands(400, noise=0.2)
MIXED = [
    row | {"z": "" if index % 7 == 0 else row["z"], "colour": f"c{index % 5}"}
    for index, row in enumerate(ROWS)
]


def request_for(daemon, rows=ROWS, params=None, **request):
    dataset = daemon.upload(rows if isinstance(rows, bytes) else to_csv(rows))
    params = {"trees": 30} | (params or {})
    return {"learner": "forest", "dataset": dataset, "target": "class", "params": params} | request


def grow(daemon, *table_and_params, **request):
    return daemon.train(**request_for(daemon, *table_and_params, **request))


def path_of(job):
    return f"/models/{job['result']['model']}"


def stored(daemon, job):
    document = daemon.get(f"{path_of(job)}/export").json()
    return [document[part] for part in ("fitted", "metrics", "held_out")]
