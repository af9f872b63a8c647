"""The one training step, for any model and for one device or many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from lvae_jax.models.batch import Batch
from lvae_jax.models.functional import Functional, Params
from lvae_jax.models.losses.term import Logs
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.training.optimizer import learning_rate


class State(NamedTuple):
    trained: Weights
    optimizer: optax.OptState


Step = Callable[[State, Weights, Any, Any, Any], tuple[State, Logs]]
"""(state, the weights that stay fixed, batch, step, progress). The state is donated."""


def first_state(trained: Weights, optimizer: optax.GradientTransformation, layout: Layout) -> State:
    places = layout.for_weights(jax.eval_shape(optimizer.init, trained))
    return State(trained, jax.jit(optimizer.init, out_shardings=places)(trained))


def make_step(
    spec: ModelSpec, optimizer: optax.GradientTransformation, layout: Layout, execution: Execution
) -> Step:
    training, size = spec.config.training, sum(x.size for x in spec.module.shapes().values())
    functional = Functional(spec, layout, execution.settled(size, layout.platform))

    def loss(trained: Weights, fixed: Weights, batch: Batch, step: Array, progress: Array) -> Any:
        # The seed's own key draws the first weights; this stream is the noise's.
        noise = jax.random.fold_in(jax.random.key(training.seed), 2**31)
        outputs = functional.forward(Params(trained, fixed), batch, jax.random.fold_in(noise, step))
        total, logs = functional.loss_of(outputs, progress)
        return total, (logs, outputs)

    def train_step(
        state: State, fixed: Weights, batch: Batch, step: Array, progress: Array
    ) -> tuple[State, Logs]:
        with layout.in_use():  # the backward pass splits its activations too
            (total, (logs, outputs)), grads = jax.value_and_grad(loss, has_aux=True)(
                state.trained, fixed, batch, step, progress
            )
        grads = jax.lax.with_sharding_constraint(grads, layout.for_weights(grads))
        updates, moments = optimizer.update(grads, state.optimizer, state.trained)
        rate = learning_rate(training, step, progress)
        trained = jax.tree.map(lambda old, update: old + rate * update, state.trained, updates)
        params, statistics = functional.update_statistics(Params(trained, fixed), outputs)
        state = State(params.trainable, moments)
        return jax.lax.with_sharding_constraint(state, layout.for_weights(state)), {
            "loss": total,
            **logs,
            **statistics,
            "gradient_norm": optax.tree.norm(grads),
            "learning_rate": rate,
            "sentences": jnp.sum(batch.weights),
        }

    scalar = layout.replicated
    return jax.jit(
        train_step,
        in_shardings=(None, None, layout.by_rows, scalar, scalar),
        out_shardings=(None, scalar),
        donate_argnums=0,
    )
