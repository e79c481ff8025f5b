"""Real replies conform to api/openapi.json, and have no member that it does not name.

Each tour uses one part of the API through a client that checks every exchange. A new route needs a
call in one of them.
"""

import functools
import gzip

import pytest
from coding_models import as_rows, draw_bars
from events import history
from harness import Daemon
from openapi import OPERATIONS, SCHEMAS, Conforming, resolved, validate
from planted import bars
from table_files import to_arff, to_json_lines, to_xlsx
from tables import ENDLESS, QUICK, bands, to_csv, without

ROWS = bands(150, noise=0.2)
STRATEGIES = {**QUICK, "ecoc_filtered": QUICK["ecoc"] | {"strategy": "ecoc_filtered"}}


def messy(rows):
    """With a date, amounts, a category, gaps, an infinity and an id."""
    more = [
        {
            "id": index,
            "day": f"{13 + index % 15}/{1 + index % 12}/2024",
            "price": f"${1000 + 37 * index % 900:,}.50",
            "colour": ["red", "green", "Red", ""][index % 4],
            "rate": "inf" if index == 3 else "" if index % 5 == 0 else index % 7,
        }
        for index in range(len(rows))
    ]
    return [extra | row for extra, row in zip(more, rows, strict=True)]


def train(client, rows=ROWS, **request):
    request = {"target": "class", "params": QUICK["ova"], **request}
    job = client.train(dataset=client.upload(to_csv(rows)), **request)
    return f"/models/{job['result']['model']}"


def datasets(client):
    rows = messy(bands(60, seed=2))
    tables = [to_csv(rows), gzip.compress(to_csv(rows)), to_json_lines(rows), to_xlsx(rows)]
    for table in [
        *tables,
        to_arff(ROWS),
        b"1 1:0.5 3:2\n0 2:1\n",
        b"a,b\n,1\n,2\n",
        {"rows": rows},
    ]:
        stored = client.post("/datasets", table).json(201)
    client.post("/datasets", form={"data": tables[0]}).json(200)
    overrides = {"delimiter": ";", "decimal": "comma", "header": "true", "encoding": "latin1"}
    overrides |= {"missing": "-9", "types": "a:category", "date_order": "dmy", "comment": "#"}
    overrides |= {"skip": 1, "skip_last": 1, "format": "csv"}
    client.post("/datasets", b"title\na;b\n# so\n1;2,5\n2;-9\nend\n", **overrides).json(201)
    assert client.get("/datasets", limit=3).json()["next"]
    client.get(f"/datasets/{stored['id']}").json()
    assert client.delete(f"/datasets/{stored['id']}").status == 204
    client.post("/datasets", b"a,b\n1,2\n3,4,5\n6,7\n").error(422, "bad_table")


def jobs(client):
    dataset = client.upload(to_csv(ROWS))
    running = client.submit(dataset=dataset, target="class", params=ENDLESS)
    client.get("/jobs").json()
    client.delete(f"/jobs/{running}").error(409, "conflict")
    client.post(f"/jobs/{running}/cancel").json()
    assert client.delete(f"/jobs/{running}").status == 204
    client.post("/jobs", {"dataset": dataset, "target": "klass"}).json(422)
    form = {"data": to_csv(messy(ROWS)), "target": "class", "params": QUICK["ova"]}
    job = client.succeed(client.post("/jobs", form=form).json(202)["id"])
    assert job["warnings"]
    client.succeed(client.submit(**job["request"]))


def events(client):
    schemas = {
        kind["properties"]["event"]["const"]: kind["properties"]["data"]["contentSchema"]
        for kind in SCHEMAS["Event"]["oneOf"]
    }
    job = client.train(rows=ROWS, target="class", params=QUICK["ova"])["id"]
    sent = history(client, job)
    assert {event.type for event in sent} == set(schemas)
    for event in sent:
        validate(event.data, schemas[event.type])
    assert client.get(f"/jobs/{job}/events").status == 200
    assert client.get(f"/jobs/{job}/events", after=sent[-1].id).status == 204


def predict_in_every_way(client, model, rows, **options):
    options |= {"keep": "z", "explain": "true"}
    assert client.post(f"{model}/predict", to_csv(rows), **options).json()["metrics"]
    client.post(f"{model}/predict", {"rows": without(rows, "class"), "keep": ["z"]}).json()
    assert client.post(f"{model}/predict", to_csv(rows), format="csv").status == 200
    job = client.succeed(client.submit(kind="predict", model=model.split("/")[2], rows=rows))
    client.get(f"/jobs/{job['id']}/predictions").json()
    assert client.get(f"/jobs/{job['id']}/predictions", format="csv").status == 200


def classifiers(client):
    rows = messy(ROWS)
    new = [*rows[:8], rows[0] | {"class": "other", "colour": "blue", "x": 50}]
    one_class = client.upload(to_csv([row for row in rows if row["class"] == "low"]))
    for name, params in STRATEGIES.items():
        model = train(client, rows, params=params, name=name, validation=0.25, test=0.2)
        client.get(model).json()
        for query in ({}, {"dataset": one_class}):
            client.get(f"{model}/roc", max_points=8, **query).json()
            client.get(f"{model}/roc", of="subproblems", **query).json()
            client.get(f"{model}/pr", max_points=8, **query).json()
            client.get(f"{model}/calibration", **query).json()
        predict_in_every_way(client, model, new)
        client.get(f"{model}/export").json()
    client.get("/models").json()
    assert client.delete(model).status == 204
    client.get(model).error(404, "not_found")


def regression(client):
    rows = [row | {"class": row["x"] * row["y"] + row["z"] ** 2} for row in ROWS]
    model = train(client, rows, task="regression", validation=0.25, params=QUICK["boosted"])
    fewest = min(size["terms"] for size in client.get(model).json()["summary"]["size_curve"])
    client.post(f"{model}/smaller", {"max_terms": fewest}).json(201)
    client.post(f"{model}/smaller", {"max_terms": 1000}).json(200)
    predict_in_every_way(client, model, rows[:5])
    client.get(f"{model}/export").json()
    flat = [row | {"x": 1, "y": 1, "z": 1} for row in rows]
    client.get(train(client, flat, task="regression", params=QUICK["boosted"])).json()


def forests(client):
    rows = messy(ROWS)
    point = {"name": "listed", "positive": "low", "min_tpr": 0.9}
    amounts = [row | {"class": row["x"] + row["y"]} for row in rows]
    for table, request in [
        (amounts, {"task": "regression", "params": {"trees": 3, "bootstrap": False}}),
        (rows, {"params": {"trees": 5}, "cross_validation": 2, "operating_points": [point]}),
    ]:
        model = train(client, table, learner="forest", **request)
        client.succeed(client.submit(**client.get(model).json()["request"]))
        client.post(f"{model}/predict", to_csv(table[:5])).json()
        client.post("/models", client.get(f"{model}/export").json()).json(201)
    for part in ("roc", "pr", "calibration", "operating-points"):
        client.get(f"{model}/{part}").json()


def sparse_grids(client):
    rows = messy(ROWS)
    amounts = [row | {"class": row["x"] + row["y"]} for row in rows]
    for table, request in [(amounts, {"task": "regression"}), (rows, {"cross_validation": 2})]:
        model = train(client, table, learner="sparse_grid", params={"refinements": 1}, **request)
        client.succeed(client.submit(**client.get(model).json()["request"]))
        client.post("/models", client.get(f"{model}/export").json()).json(201)


def clusterings(client):
    rows = messy(ROWS)
    terms = {"x": "multi_normal", "y": "multi_normal", "price": "log_normal"}
    request = {"learner": "autoclass", "target": None, "params": {"tries": 3, "terms": terms}}
    model = train(client, rows, test=0.2, **request)
    client.succeed(client.submit(**client.get(model).json()["request"]))
    client.post(f"{model}/predict", {"rows": [*rows[:5], {}], "keep": ["z"]}).json()
    job = client.succeed(client.submit(kind="predict", model=model.split("/")[2], rows=rows[:5]))
    client.get(f"/jobs/{job['id']}/predictions").json()
    client.post("/models", client.get(f"{model}/export").json()).json(201)
    client.get("/models").json()
    client.get(f"{model}/roc").json(422)


def codings(client):
    rows = as_rows(draw_bars(bars(2).tolist(), 40)[2])
    for kind in (
        {"prior": "spike_and_slab", "inference": "evolution", "shape": "2x2"},
        {"prior": "laplace"},
        {"superposition": "occlusion"},
    ):
        params = {"causes": 2, "iterations": 3, "tries": 1} | kind
        model = train(client, rows, learner="sparse_coding", target=None, test=0.2, params=params)
        client.get(model).json()
        client.post(f"{model}/predict", {"rows": [rows[0], rows[1] | {"p0": None}]}).json()
        client.post("/models", client.get(f"{model}/export").json()).json(201)


def cross_validation(client):
    amounts = [row | {"class": row["x"] + row["y"]} for row in ROWS]
    client.get(train(client, cross_validation=2)).json()
    client.get(
        train(
            client,
            amounts,
            task="regression",
            params={"max_terms": 2, "population": 30},
            cross_validation=2,
        )
    ).json()


def operating_points(client):
    listed = {"name": "listed", "positive": "low", "min_tpr": 0.9}
    model = train(client, operating_points=[listed], class_weight={"low": 2})
    points = f"{model}/operating-points"
    for point in [
        {"name": "costs", "positive": "low", "cost_fp": 1, "cost_fn": 5, "prior": 0.1},
        {"name": "never", "positive": "low", "cost_fp": 1, "cost_fn": 0},
        {"name": "fpr", "positive": "low", "max_fpr": 0.1, "dataset": client.upload(to_csv(ROWS))},
        {"name": "matrix", "costs": [[0, 1, 2], [1, 0, 1], [2, 1, 0]]},
    ]:
        client.post(points, point).json(201)
    client.post(points, listed).error(409, "conflict")
    client.get(points).json()
    client.get(f"{points}/costs").json()
    predict_in_every_way(client, model, ROWS[:5], operating_point="costs")
    assert client.delete(f"{points}/costs").status == 204
    numbered = [row | {"class": int(row["class"] == "low")} for row in ROWS]
    train(client, numbered, operating_points=[listed | {"positive": 1}])


def aliases(client):
    model = train(client).rpartition("/")[2]
    client.request("PUT", "/aliases/toured", {"model": model, "if_version": 0}).json(201)
    client.request("PUT", "/aliases/toured", {"model": "toured", "operating_point": None}).json()
    for path in ("/aliases", "/aliases/toured", "/aliases/toured/history", "/models/toured"):
        client.get(path).json()
    assert client.delete("/aliases/toured").status == 204


def exports(client):
    point = {"name": "listed", "positive": "low", "min_tpr": 0.9}
    model = train(client, messy(ROWS), params=QUICK["boosted"], operating_points=[point])
    client.post("/models", client.get(f"{model}/export").json()).json(201)
    parameters = OPERATIONS["GET", "/models/{id}/export"]["parameters"]
    (formats,) = (item["schema"]["enum"] for item in parameters if item["name"] == "format")
    for name in formats:
        assert client.get(f"{model}/export", format=name).status == 200


def discovery(client):
    for path in ("/learners", "/devices", "/healthz", "/readyz", "/metrics", "/openapi.json"):
        assert client.get(path).status == 200


def dashboard(client):
    client.get("/access").json()
    tag = client.get("/").headers["ETag"]
    assert client.get("/", headers={"If-None-Match": tag}).status == 304


TOURS = [
    datasets,
    jobs,
    events,
    classifiers,
    regression,
    forests,
    sparse_grids,
    clusterings,
    codings,
    cross_validation,
    operating_points,
    aliases,
    exports,
    discovery,
    dashboard,
]


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """Takes a tour, once, and gives the successes that it met."""

    @functools.cache
    def successes(tour):
        client = Conforming(daemon.address)
        tour(client)
        return client.seen

    with Daemon(tmp_path_factory.mktemp("tours")) as daemon:
        yield successes


@pytest.mark.parametrize("tour", TOURS, ids=lambda tour: tour.__name__)
def test_replies_conform(take, tour):
    assert take(tour)


def test_the_tours_meet_every_success_that_is_listed(take):
    listed = {
        (*key, int(status))
        for key, operation in OPERATIONS.items()
        for status in operation["responses"]
        if status[0] in "23"
    }
    assert listed == set().union(*map(take, TOURS))


def test_a_member_that_is_unnamed_absent_or_mistyped_is_noticed():
    schema = resolved(OPERATIONS["GET", "/healthz"]["responses"]["200"])["content"]
    good = {"status": "ok", "version": "1"}
    validate(good, schema["application/json"]["schema"])
    for bad in (good | {"uptime": 1}, {"status": "ok"}, good | {"version": 1}):
        with pytest.raises(AssertionError):
            validate(bad, schema["application/json"]["schema"])
