import functools

import pytest
from harness import Daemon
from interrupted import FaultyDaemon
from tables import ENDLESS, QUICK, bands, to_csv


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon with default settings, for the tests that leave it running and idle."""
    with Daemon(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture
def launch(tmp_path):
    """Starts daemons of a test's own, each with a fresh directory."""
    started = []

    def start(*flags, kind=Daemon, **options):
        started.append(kind(tmp_path / str(len(started)), *flags, **options))
        return started[-1]

    yield start
    try:
        for running in started:
            running.stop()
    finally:
        for running in started:
            running.kill()


@pytest.fixture(scope="session")
def noisy(daemon):
    return daemon.upload(to_csv(bands(600, noise=0.2)))


@pytest.fixture(scope="session", params=QUICK)
def params(request):
    """Quick parameters for each strategy."""
    return QUICK[request.param]


@pytest.fixture(scope="session")
def trained(daemon, noisy, params):
    """A finished job for each strategy."""
    return daemon.train(dataset=noisy, target="class", validation=0.25, test=0.2, params=params)


@pytest.fixture(scope="session")
def model(trained):
    return f"/models/{trained['result']['model']}"


@pytest.fixture
def launch_faulty(launch):
    """The same as `launch`, for daemons whose jobs can be stalled."""
    return functools.partial(launch, kind=FaultyDaemon)


@pytest.fixture
def endless():
    """Submits jobs that run until they are cancelled, and cancels them afterwards."""
    submitted = []

    def submit(client, **request):
        dataset = client.upload(to_csv(bands(2000, seed=9, noise=0.3)))
        job = client.submit(dataset=dataset, target="class", params=ENDLESS, **request)
        submitted.append((client, job))
        return job

    yield submit
    for client, job in submitted:
        client.post(f"/jobs/{job}/cancel")
