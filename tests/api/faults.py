"""Training on rows, and predicting in both ways that the daemon offers."""

from tables import from_csv, to_csv


def fit(daemon, rows, params, target="class", **request):
    """The finished job. The laws are easy, so a boosted search can be brief."""
    if params["strategy"] == "boosted":
        params = {"population": 50, "generations": 5} | params | {"max_terms": 6}
    return daemon.train(
        dataset=daemon.upload(to_csv(rows)), target=target, params=params, **request
    )


def predict(daemon, job, rows, **options):
    """The predict route's answer, once a predict job has given the same one as JSON and as CSV."""
    table = rows if isinstance(rows, bytes) else to_csv(rows)
    model = job["result"]["model"]
    answer = daemon.post(f"/models/{model}/predict", table, **options).json()
    listed = {name: value.split(",") for name, value in options.items()}
    queued = daemon.train(kind="predict", model=model, dataset=daemon.upload(table), **listed)
    path = f"/jobs/{queued['id']}/predictions"
    assert daemon.get(path).json() == answer
    assert [each for each in queued["warnings"] if each in answer["warnings"]] == answer["warnings"]
    lines = from_csv(daemon.get(path, headers={"Accept": "text/csv"}).body)
    read = str if answer["classes"] else float
    assert [read(line["prediction"]) for line in lines] == answer["predictions"]
    return answer


def refusals(daemon, job, rows, code):
    """The errors of the route and of a job, which is refused or fails."""
    table = to_csv(rows)
    model = job["result"]["model"]
    direct = daemon.post(f"/models/{model}/predict", table).error(422, code)
    reply = daemon.post(
        "/jobs", {"kind": "predict", "model": model, "dataset": daemon.upload(table)}
    )
    queued = daemon.wait(reply.json(202)["id"]) if reply.status == 202 else reply.json(422)
    assert queued["error"]["code"] == code
    return direct, queued["error"]


def warned(answer, code):
    """The warnings with this code, by column."""
    return {each.get("column"): each for each in answer["warnings"] if each["code"] == code}


def changed(rows, **changes):
    """Copies of the rows, with each named cell passed through a function."""
    return [row | {name: change(row[name]) for name, change in changes.items()} for row in rows]
