"""Many softmax regressions on the same features, fitted at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from lvae_jax.metrics.arrays import safe_divide
from lvae_jax.metrics.factors import FactorLabels

MAX_ITERATIONS = 200
_LEAST_PROGRESS = 1e-6
_LARGEST_EXPONENT = 60.0

_Logits = Float[Array, "rows columns"]


class LinearModel(NamedTuple):
    kernel: Float[Array, "features columns"]
    bias: Float[Array, " columns"]

    def __call__(self, features: Float[Array, "rows features"]) -> _Logits:
        return features @ self.kernel + self.bias


def log_softmax(logits: _Logits, labels: FactorLabels) -> _Logits:
    """Within each factor's columns."""
    margins, log_totals = _softmax_parts(logits, labels)
    return margins - log_totals[:, labels.owner]


def correct(logits: _Logits, labels: FactorLabels) -> Bool[Array, "rows factors"]:
    """Whether the true column has the factor's highest logit. The first of equals counts."""
    margins = _margins(logits, labels)
    earlier = jnp.arange(logits.shape[1]) < labels.columns[:, labels.owner]
    beaten = (margins > 0) | ((margins == 0) & earlier)
    return beaten.astype(jnp.float32) @ labels.member.astype(jnp.float32) == 0


def fit(
    features: Float[Array, "rows features"],
    labels: FactorLabels,
    weights: Float[Array, "rows factors"] | float = 1.0,
    penalty: Float[Array, ""] | float = 1.0,
) -> LinearModel:
    """Minimises the summed loss plus penalty / 2 times the squared kernel.

    That is scikit-learn's `LogisticRegression` with C = 1 / penalty, for each factor.
    """
    rows, width = features.shape
    centre = features.mean(axis=0)
    # Two columns share the work of a binary model's one, which would halve its penalty.
    strength = penalty * jnp.where(labels.sizes[labels.owner] == 2, 2.0, 1.0)
    # In this basis the loss curves about equally in all directions, which saves most iterations.
    spread, axes = jnp.linalg.eigh((features - centre).T @ (features - centre))
    scale = jax.lax.rsqrt(jnp.maximum(spread, 1e-6 * spread.max()) / 8 + penalty)
    bias_scale = (rows / 8) ** -0.5
    whitened = jnp.c_[(features - centre) @ (axes * scale), jnp.full(rows, bias_scale, jnp.float32)]

    def loss(model: Float[Array, "features+1 columns"]) -> Array:
        misfit = (weights * _softmax_parts(whitened @ model, labels)[1]).sum()
        return misfit + (strength * (scale[:, None] * model[:-1]) ** 2).sum() / 2

    found = _minimize(loss, jnp.zeros((width + 1, len(labels.member)), jnp.float32))
    kernel = (axes * scale) @ found[:-1]
    return LinearModel(kernel, bias_scale * found[-1] - centre @ kernel)


def _margins(logits: _Logits, labels: FactorLabels) -> _Logits:
    return logits - jnp.take_along_axis(logits, labels.columns, axis=1)[:, labels.owner]


def _softmax_parts(
    logits: _Logits, labels: FactorLabels
) -> tuple[_Logits, Float[Array, "rows factors"]]:
    """Logits less the true column's, which is cheaper to find than the largest; and the loss."""
    margins = _margins(logits, labels)
    capped = jnp.minimum(margins, _LARGEST_EXPONENT)
    member = labels.member.astype(jnp.float32)
    # What the cap takes off is added back, so that a far too confident mistake still has a slope.
    return margins, jnp.log(jnp.exp(capped) @ member) + (margins - capped) @ member


def _minimize(loss: Callable[[Array], Array], start: Array) -> Array:
    search = optax.scale_by_backtracking_linesearch(20, increase_factor=2.5, decrease_factor=0.4)
    solver = optax.lbfgs(linesearch=search)

    def step(carry: tuple[Array, Any, Array, Array]) -> tuple[Array, Any, Array, Array]:
        model, state, count, _ = carry
        value, grad = jax.value_and_grad(loss)(model)
        update, state = solver.update(grad, state, model, value=value, grad=grad, value_fn=loss)
        progress = safe_divide(value - optax.tree.get(state, "value"), value)
        return jnp.where(progress > 0, model + update, model), state, count + 1, progress

    def unfinished(carry: tuple[Array, Any, Array, Array]) -> Array:
        return (carry[2] < MAX_ITERATIONS) & (carry[3] > _LEAST_PROGRESS)

    begun = start, solver.init(start), jnp.int32(0), jnp.float32(1)
    return jax.lax.while_loop(unfinished, step, begun)[0]
