"""A folder of windows, a server, and the two ways to push one to the other."""

import itertools
import os

import pytest

from harness import SAMPLER
from harness.java import Process
from ingest_server import IngestServer

# A proxy of the machine's must not come between the tests and their own server.
DIRECT = {"no_proxy": "*"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "windows").mkdir()
    return tmp_path / "windows"


@pytest.fixture
def stopped_server():
    with IngestServer() as server:
        yield server


@pytest.fixture
def server(stopped_server):
    return stopped_server.start()


@pytest.fixture
def once(sampler, folder, stopped_server):
    def run(*args, url=None, status=0, env=None):
        command = ["push", folder, "--url", url or stopped_server.url, "--once", *args]
        return sampler(*command, status=status, env={**os.environ, **DIRECT, **(env or {})})

    return run


@pytest.fixture
def follow(folder, stopped_server, tmp_path):
    started, numbers = [], itertools.count()

    def start(*args):
        command = [*map(str, [SAMPLER, "push", folder, "--url", stopped_server.url, *args])]
        started.append(Process(command, tmp_path, tmp_path / f"push-{next(numbers)}", DIRECT))
        return started[-1]

    yield start
    for process in started:
        process.kill()
