import pytest


@pytest.fixture
def unvalidated(monkeypatch):
    """Skips an autoencoder's validation, which has most of the programs of a short run."""
    from lvae_jax.training.tasks.autoencoder import Validator

    monkeypatch.setattr(Validator, "__call__", lambda *arguments: {"nll": 1.0})
