"""These tests open ports and load cloud libraries, so they run only where all is loopback."""

import os
from pathlib import Path

import pytest

from tests.isolated.processes import TEXTS, Process


@pytest.fixture(scope="session", autouse=True)
def _isolated():
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        pytest.exit("there is a route to a network; run these with `make test-isolated`", 1)


@pytest.fixture
def start(tmp_path):
    """Runs a function in a process of its own, with further environment variables."""
    started = []

    def begin(work, *arguments, **environment):
        variables = {**os.environ, **{name: str(x) for name, x in environment.items()}}
        started.append(Process(work, arguments, variables, tmp_path / f"process{len(started)}"))
        return started[-1]

    yield begin
    for process in started:
        process.kill()


@pytest.fixture
def text(tmp_path):
    (path := tmp_path / "text.txt").write_text("\n".join(TEXTS))
    return path
