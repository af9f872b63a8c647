"""A recipe's real training step, with shapes in place of its weights and its data."""

from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.models.config import AnyConfig, Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Fitted, Frozen
from lvae_jax.training.example_batches import example_batch, example_spec
from lvae_jax.training.optimizer import optimizer_of
from lvae_jax.training.step import State, make_step


class AbstractStep(NamedTuple):
    step: Any
    arguments: tuple[Any, ...]
    rows: int
    length: int
    vocabulary: int


def abstract_step(
    config: AnyConfig, base: Config, layout: Layout, execution: Execution
) -> AbstractStep:
    """For the longest sentences that `max_length` allows. `auto` precision means bfloat16.

    `base` is the autoencoder under a flow or a sampler that names none.
    """
    if config.sides and config.training.precision == "auto":
        config = config.with_training(precision="bfloat16")
    spec = example_spec(config, [], base.with_training(precision="float32"), described=True)
    lengths = {side: _longest(spec, side) for side in config.sides}
    tokens = {
        side: Tokens(np.zeros((1, x), np.int32), np.ones((1, x), bool))
        for side, x in lengths.items()
    }
    one = Batch(tokens.get("encoder"), tokens.get("decoder"), np.ones(1, np.float32))
    rows = layout.rows_for(config.training.batch_size, execution.micro_batches)
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((rows, *x.shape[1:]), x.dtype, sharding=layout.by_rows),
        example_batch(spec, one),
    )
    module, optimizer = spec.module, optimizer_of(spec)
    trained: dict[str, Any] = module.shapes(nnx.Param)
    state = layout.shaped_like(State(trained, jax.eval_shape(optimizer.init, trained)))
    when = (jax.ShapeDtypeStruct((), x, sharding=layout.replicated) for x in (np.int32, np.float32))
    return AbstractStep(
        make_step(spec, optimizer, layout, execution),
        (state, layout.shaped_like(module.shapes(Frozen, Fitted)), batch, *when),
        rows,
        lengths.get("decoder", lengths.get("encoder", 0)),
        spec.backbones["decoder"].architecture.vocabulary if "decoder" in lengths else 0,
    )


def _longest(spec: ModelSpec, side: Side) -> int:
    if side == "encoder" and not isinstance(spec.config, Config):
        return spec.most_states
    length = spec.max_length(side)  # which, for an encoder that round-trips, is all its positions
    length = min(length, spec.config.max_length) if side == "encoder" else length
    return length + spec.tokenizers[side].markers
