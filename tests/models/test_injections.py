"""Addition and fusion, beyond what `test_decoder.py` checks of every injection."""

import jax
import numpy as np
import pytest
from flax import nnx

from lvae_jax.models.injections import Addition, Cue, Fusion, Memory
from lvae_jax.nn.steering import NO_STEERING
from tests.models.test_decoder import DECODERS, TARGETS, Z, steered

GROUPS = {"all": slice(0, 6), "semantic": slice(0, 4), "syntax": slice(4, 6)}
X = np.random.default_rng(0).normal(size=(3, 5, 12)).astype("f")


def steering_of(part, z, decoder="gpt2", jitter=False):
    injector, span = part.build_routed(GROUPS, DECODERS[decoder], "float32", nnx.Rngs(0))
    if jitter:
        random = np.random.default_rng(0)
        nnx.update(
            injector,
            jax.tree.map(lambda x: random.normal(size=x.shape).astype("f"), nnx.state(injector)),
        )
    return injector, injector(Cue(z[:, span], None))


@pytest.mark.parametrize("decoder", ["llama", "lstm"])
def test_a_zero_latent_added_and_any_latent_newly_fused_leave_the_decoder_as_it_is(decoder):
    hidden = jax.jit(
        lambda model, part, z: model.hidden(
            TARGETS, lambda _: part(Cue(z, None)) if part else NO_STEERING
        )
    )
    model = steered(decoder, []).decoder
    for part, z in [(Addition(), 0 * Z), (Fusion(), Z)]:
        found = hidden(model, steering_of(part, z, decoder)[0], z)
        np.testing.assert_allclose(found, hidden(model, None, z), atol=1e-5)


def test_fusion_sums_products_and_does_not_multiply_sums():
    injector, steering = steering_of(Fusion(rank=3), Z, jitter=True)
    own = injector.queries[1]
    left = (X @ own.of_x.kernel[...] + own.of_x.bias[...]).reshape(3, 5, 3, 12)
    right = (Z @ own.of_z.kernel[...] + own.of_z.bias[...]).reshape(3, 1, 3, 12)
    left[:, :, 0] += X
    right[:, :, 0] += 1
    wanted = (left * right).sum(axis=2)
    np.testing.assert_allclose(steering.apply_maps(1, "query", X), wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [Addition, Fusion])
def test_each_group_takes_its_own_route(kind):
    def changed(part, group):
        z = Z.copy()
        z[:, GROUPS[group]] += 1
        before, after = (steering_of(part, own, jitter=True)[1] for own in (Z, z))
        if before.memory:
            return not np.allclose(before.memory[0].keys, after.memory[0].keys)
        names = ("query", "key", "value")
        return [
            x
            for x in names
            if not np.allclose(before.apply_maps(0, x, X), after.apply_maps(0, x, X))
        ]

    both, alone = (kind(reads="syntax", key_values=x) for x in ("semantic", "none"))
    assert (changed(both, "syntax"), changed(both, "semantic")) == (["query"], ["key", "value"])
    assert (changed(alone, "syntax"), changed(alone, "semantic")) == (["query"], [])
    assert [changed(Memory(reads="semantic"), x) for x in ("semantic", "syntax")] == [True, False]
