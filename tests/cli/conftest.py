import json

import pytest

import lvae_jax as lvae


@pytest.fixture(autouse=True)
def _load_the_run_once(request, monkeypatch):
    """Commands get the session's `model` for `run`, since loading it takes most of their time."""
    if "run" not in request.fixturenames:
        return
    load, run, model = lvae.load, *map(request.getfixturevalue, ("run", "model"))

    def shared(path, **options):
        is_plain = str(path) == str(run) and not any(options.values())
        return model if is_plain else load(path, **options)

    monkeypatch.setattr(lvae, "load", shared)


@pytest.fixture
def result(cli):
    """The JSON value of a command that must succeed."""

    def call(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return call
