import shutil

import pytest
from harness import Daemon
from playwright.sync_api import expect, sync_playwright
from samples import customers
from tables import to_csv
from visitor import PATIENCE_MS, Visitor

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium")
    assert path, "Chromium is not installed; run deploy/packages browser"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("shared"), "--devices=cpu") as running:
        yield running


@pytest.fixture(scope="session")
def shared_page(browser):
    """One tab serves all the tests, since starting one costs more than most of them."""
    return browser.new_page(locale="en-GB", timezone_id="UTC", reduced_motion="reduce")


@pytest.fixture
def user(shared_page, daemon):
    with Visitor(shared_page, daemon) as visitor:
        yield visitor


@pytest.fixture(scope="session")
def train_churn(daemon):
    dataset = daemon.upload(to_csv(customers(2000)))

    def train(name, **params):
        request = {"target": "outcome", "ignore": ["customer_id"], "validation": 0.25, "test": 0.2}
        request["cross_validation"] = 2
        job = daemon.train(dataset=dataset, name=name, params=params, **request)
        return daemon.get(f"/models/{job['result']['model']}").json()

    return train


@pytest.fixture(scope="session")
def churn(train_churn):
    return train_churn("Who leaves", max_terms=5, max_nodes=15)


@pytest.fixture(scope="session")
def rival(train_churn):
    return train_churn("One formula", strategy="ova", population=100, generations=10)
