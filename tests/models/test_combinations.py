"""Parts that are written apart work together in one autoencoder."""

import dataclasses

import jax
import numpy as np
from flax import nnx

import lvae_jax as lvae
from lvae_jax.parts import LossHead, Term
from tests.support import SENTENCES, records, role_rows, small_config
from tests.syntaxes import EXAMPLES, small_split


def weights_with_gradient(config, data):
    model = lvae.init(config, data)
    f, params, batch = model.functional, model.params, next(iter(lvae.batches(model, data)))

    def loss(trainable):
        return f.loss(params._replace(trainable=trainable), batch, jax.random.key(0), 1.0)[0]

    value, gradient = jax.device_get(jax.jit(jax.value_and_grad(loss))(params.trainable))
    assert np.isfinite(value)
    assert all(np.isfinite(x).all() for x in gradient.values())
    return {name for name, x in gradient.items() if x.any()}


# They get a gradient only from real roles: the first through the posterior, the second the decoder.
OF_ROLES = {"condition/to_features/kernel", "condition/readout/kernel"}


def test_an_ordered_code_takes_given_roles():
    config = small_config(bottleneck="ordered", condition="given")
    found = weights_with_gradient(config, role_rows())
    assert found >= {"bottleneck/token/kernel", "bottleneck/mean/kernel", *OF_ROLES}


def test_a_syntax_group_takes_given_roles():
    config = small_split(lvae.recipes.graph_vae, condition="given", syntax__layers=1)
    found = weights_with_gradient(config, EXAMPLES)
    groups = {f"bottleneck/{group}/mean/kernel" for group in ("semantic", "syntax")}
    assert found >= {"syntax/network/labels/table", *groups, *OF_ROLES}


class LengthHead(LossHead):
    def __init__(self, latent, rngs):
        self.length = nnx.Linear(latent, 1, rngs=rngs)

    def __call__(self, forward):
        z = jax.lax.stop_gradient(forward.z)  # so that only the head can lower this loss
        return (self.length(z)[:, 0] - forward.batch.target.mask.sum(axis=1)) ** 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class Length(Term):
    kind = "length-of-a-test"

    def build(self, context, rngs):
        return LengthHead(context.space.size, rngs)

    def __call__(self, outputs, progress):
        error = outputs.average(outputs.by_term[self.kind])
        return error, {"length_error": error}


def test_a_term_of_ones_own_trains_and_stores_its_head(tmp_path):
    config = small_config(terms=["reconstruction", Length()], training__learning_rate=0.2)
    lvae.train(config, SENTENCES, tmp_path / "run", steps=60, checkpoint_every=60)
    errors = [record["length_error"] for record in records(tmp_path / "run")]
    assert errors[-1] < errors[0] / 2
    stored = lvae.load(tmp_path / "run").params.trainable
    assert stored[f"reviewers/{Length.kind}/length/bias"] > 0.5  # it starts at 0
