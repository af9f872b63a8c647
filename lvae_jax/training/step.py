"""The one training step, for one device or many. It takes a module and terms, not a VAE."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from lvae_jax.model.config import Training
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.weights import Skeleton, Weights
from lvae_jax.objectives.term import Logs, Supervised, Term
from lvae_jax.parallel.mesh import Layout
from lvae_jax.training.micro_batches import in_parts
from lvae_jax.training.optimizer import learning_rate


class State(NamedTuple):
    trained: Weights
    optimizer: optax.OptState


@runtime_checkable
class SelfUpdating(Protocol):
    def after_step(self, outputs: Any) -> tuple[Weights, Logs]:
        """The weights that it sets by its own rule, from the whole batch on all devices."""


Step = Callable[[State, Weights, Any, Any, Any], tuple[State, Logs]]
"""(state, the weights that stay fixed, batch, step, progress). The state is donated."""


def first_state(trained: Weights, optimizer: optax.GradientTransformation, layout: Layout) -> State:
    places = layout.for_weights(jax.eval_shape(optimizer.init, trained))
    return State(trained, jax.jit(optimizer.init, out_shardings=places)(trained))


def make_step(
    skeleton: Skeleton[Any],
    terms: Sequence[Term],
    optimizer: optax.GradientTransformation,
    training: Training,
    layout: Layout,
    execution: Execution,
) -> Step:
    execution = execution.settled(sum(x.size for x in skeleton.shapes().values()), layout.platform)

    def loss(trained: Weights, fixed: Weights, batch: Any, step: Array, progress: Array) -> Any:
        # The seed's own key draws the first weights; this stream is the noise's.
        noise = jax.random.fold_in(jax.random.key(training.seed), 2**31)

        def network(rows: Any, key: Array) -> Any:
            module = skeleton.fill(trained | fixed)
            module.set_attributes(execution=execution, raise_if_not_found=False)
            return module(rows, key)

        outputs = in_parts(network, batch, jax.random.fold_in(noise, step), execution.micro_batches)

        def share(term: Term) -> tuple[Array, Logs]:
            if isinstance(term, Supervised) and batch.labels:
                return term.given(batch.labels[term.kind], outputs)
            return term(outputs, progress)

        values, logs = zip(*map(share, terms), strict=True)
        return sum(values), ({name: x for log in logs for name, x in log.items()}, outputs)

    def train_step(
        state: State, fixed: Weights, batch: Any, step: Array, progress: Array
    ) -> tuple[State, Logs]:
        with layout.in_use():
            (total, (logs, outputs)), grads = jax.value_and_grad(loss, has_aux=True)(
                state.trained, fixed, batch, step, progress
            )
        grads = jax.lax.with_sharding_constraint(grads, layout.for_weights(grads))
        updates, moments = optimizer.update(grads, state.optimizer, state.trained)
        rate = learning_rate(training, step, progress)
        trained = jax.tree.map(lambda old, update: old + rate * update, state.trained, updates)
        if isinstance(module := skeleton.fill(trained | fixed), SelfUpdating):
            renewed, facts = module.after_step(outputs)
            trained, logs = trained | renewed, logs | facts
        state = State(trained, moments)
        return jax.lax.with_sharding_constraint(state, layout.for_weights(state)), {
            "loss": total,
            **logs,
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
