"""A recipe's real training step, with shapes in place of its weights and its data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.data.tokens import Tokens
from lvae_jax.data.trees import TreeRows
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.config import Config, SequenceConfig
from lvae_jax.model.resolve import outline, outline_sequence
from lvae_jax.model.sequence_blueprint import SequenceBlueprint
from lvae_jax.model.split import Partners
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.weights import Fitted, Frozen
from lvae_jax.parallel.mesh import Layout
from lvae_jax.semantics.trees import Tree
from lvae_jax.syntax.group import SyntaxGroup
from lvae_jax.training.optimizer import optimizer_of
from lvae_jax.training.step import State, make_step


class AbstractStep(NamedTuple):
    step: Any
    arguments: tuple[Any, ...]
    rows: int
    length: int
    vocabulary: int


def abstract_step(
    config: Config | SequenceConfig, layout: Layout, execution: Execution
) -> AbstractStep:
    """For the longest sentences that `max_length` allows. `auto` precision means bfloat16."""
    training = config.training
    precision = "bfloat16" if training.precision == "auto" else training.precision
    rows = layout.rows_for(training.batch_size, execution.micro_batches)

    def by_rows(dtype: type, *shape: int) -> Any:
        return jax.ShapeDtypeStruct((rows, *shape), dtype, sharding=layout.by_rows)

    blueprint: Blueprint | SequenceBlueprint
    if isinstance(config, Config):
        blueprint = outline(config.with_training(precision=precision), [])
        batch = _autoencoder_batch(blueprint, by_rows)
    else:
        blueprint = outline_sequence(config.with_training(precision=precision))
        longest = blueprint.max_length("decoder") + blueprint.tokenizers["decoder"].markers
        source, target = (_tokens(x, by_rows) for x in (blueprint.most_states, longest))
        batch = Batch(source, target, by_rows(np.float32))
    skeleton, optimizer = blueprint.skeleton, optimizer_of(blueprint)
    trained: dict[str, Any] = skeleton.shapes(nnx.Param)
    state = layout.shaped_like(State(trained, jax.eval_shape(optimizer.init, trained)))
    when = (jax.ShapeDtypeStruct((), x, sharding=layout.replicated) for x in (np.int32, np.float32))
    return AbstractStep(
        make_step(skeleton, config.terms, optimizer, training, layout, execution),
        (state, layout.shaped_like(skeleton.shapes(Frozen, Fitted)), batch, *when),
        rows,
        batch.target.ids.shape[1],
        blueprint.backbones["decoder"].architecture.vocabulary,
    )


def _tokens(length: int, by_rows: Callable[..., Any]) -> Tokens:
    return Tokens(by_rows(np.int32, length), by_rows(bool, length))


def _autoencoder_batch(blueprint: Blueprint, by_rows: Callable[..., Any]) -> Batch:
    config, network = blueprint.config, blueprint.skeleton.abstract

    def tokens(side: Side) -> Tokens:
        length = min(blueprint.max_length(side), config.max_length)
        return _tokens(length + blueprint.tokenizers[side].markers, by_rows)

    features = by_rows(np.float32, network.encoder.pooled_width)
    source = features if network.reads_features else tokens("encoder")
    tags = by_rows(np.int32, blueprint.max_length("decoder")) if blueprint.tag_reader else None
    if blueprint.prompted:
        tags = by_rows(np.int32, blueprint.prompt_ids([]).shape[1])
    batch = Batch(source, tokens("decoder"), by_rows(np.float32), tags=tags)
    if isinstance(syntax := config.syntax, SyntaxGroup):
        one = TreeRows.of([Tree("S", ())], (), 1).padded(np.zeros(1, int), syntax.max_nodes)
        trees = jax.tree.map(lambda x: by_rows(np.int32, *x.shape[1:]), one)
        batch = batch._replace(partners=Partners(source, source, trees, source, by_rows(np.int32)))
    return batch
