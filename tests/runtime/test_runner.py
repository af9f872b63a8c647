"""Packing, retiring rows and turning kernels change the cost of inference and not its result."""

import numpy as np
import pytest

from lvae_jax.models.generation import Decoding
from lvae_jax.nn.precision import TransposedKernel
from lvae_jax.nn.sharding import partition_spec
from lvae_jax.runtime import autoencoder_runner as runners
from lvae_jax.runtime import runner
from lvae_jax.runtime.trained_model import runner_of
from tests.support import SENTENCES

TEXTS = SENTENCES[:13]  # so that three rows only fill the batch


@pytest.fixture
def results(model):
    def of():
        known = runner_of(model)
        runner = runners.AutoencoderRunner(known.spec, known.weights, known.layout)
        source, target = (known.spec.tokenize(TEXTS, side) for side in partition_spec.SIDES)
        z = runner.means(source)
        cut = runner.ids_of_length(z, np.arange(len(z)))
        return z, runner.nll(target, z), runner.decode(z, Decoding()), cut

    return of


def test_a_wide_model_s_shortcuts_give_the_plain_results(results, monkeypatch):
    z, nll, said, cut = results()
    assert said == TEXTS
    assert (cut >= 0).sum(axis=1).tolist() == list(range(13))

    calls, apply = [], runner.applied
    monkeypatch.setattr(runner, "applied", lambda *given: calls.append(given) or apply(*given))
    monkeypatch.setattr(partition_spec, "_WIDE", 1)
    found = results()
    np.testing.assert_allclose(found[0], z, atol=1e-4)
    np.testing.assert_allclose(found[1], nll, atol=1e-4)
    assert found[2] == said
    np.testing.assert_array_equal(found[3], cut)

    means, generation, scoring, _ = calls
    assert means[5].packed_length == scoring[5].packed_length == 128
    assert dict(generation[3])["retiring"]
    assert isinstance(generation[4]["decoder/backbone/blocks/0/up/kernel"], TransposedKernel)


def test_rooms_are_few_and_waste_little():
    rooms = {tokens: runners._room_for(tokens) for tokens in range(513, 4097)}
    assert all(tokens <= room < 1.125 * tokens for tokens, room in rooms.items())
    assert len(set(rooms.values())) == 3 * 8
