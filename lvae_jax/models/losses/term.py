"""The one interface of a loss: what a term is given, and what it returns.

A term works in two stages. Its `LossHead`, if it has one, runs inside the network and reads the
`ForwardPass` of some rows. The term itself then sees the `Outputs` of the whole batch, however that
was split over devices and micro-batches, and makes one number of them.
"""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.example import Example
from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.base import Bottleneck, Densities, LatentSpace
from lvae_jax.models.decoder import CausalDecoder, Steer
from lvae_jax.models.syntax import SyntaxGroup
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.distributions import DiagonalGaussian, Z
from lvae_jax.nn.quantizing import QuantizationErrors

Logs = dict[str, Array]
Losses = Float[Array, " batch"]

_ABSENT: Any = None


class Outputs(NamedTuple):
    """What one training pass found for each row. A field that a model lacks is None."""

    posterior: DiagonalGaussian = _ABSENT
    """Its mean and its log-variance, whatever its family."""
    z: Float[Array, "batch latent"] = _ABSENT
    kl: Float[Array, "batch latent"] = _ABSENT
    """Beside a syntax group, that of the `semantic` group alone."""
    nll: Losses = _ABSENT
    """Nats a sentence: summed over its tokens and the end token."""
    tokens: Float[Array, " batch"] = _ABSENT
    weights: Float[Array, " batch"] = _ABSENT
    """1 for a sentence, 0 for a row that only fills the batch."""
    by_term: dict[str, Any] = _ABSENT
    """By the kind of its term, what each `LossHead` returned."""
    labels: dict[str, Any] | None = None
    """The batch's, for supervised terms."""
    syntax_kl: Float[Array, "batch syntax"] = _ABSENT
    tree_loss: Losses = _ABSENT
    gaps: QuantizationErrors = _ABSENT
    """Between the encoder's states and the codes or the vector that stand in for them."""
    codes: Any = None
    """What the codebooks chose."""
    head_losses: dict[str, Losses] = _ABSENT
    """By name, the losses of a model that has no decoder to train."""

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        """The mean of `values` over the real sentences."""
        return weighted_mean(values, self.weights)


class Paraphrases(NamedTuple):
    """The `semantic` groups of each sentence and of a paraphrase, or of itself if it has none."""

    means: Float[Array, "batch 2 semantic"]
    drawn: Z
    """The paraphrase's."""
    classes: Int[Array, " batch"]


class ForwardPass(NamedTuple):
    """An autoencoder's training pass, as a `LossHead` sees it.

    Beside a syntax group, the latent of every field but `syntax` is the `semantic` group.
    """

    batch: Batch
    space: LatentSpace
    evidence: DiagonalGaussian
    z: Z
    unfolded: Z
    """What the decoder was given for `z`."""
    nll: Losses
    key: PRNGKeyArray
    decoder: CausalDecoder
    densities: Callable[[Z], Densities]
    steer: Callable[[Z], Steer]
    nll_with: Callable[[Z], Losses]
    """The target's loss under another latent, with this pass's dropout."""
    generate: Callable[[Z, int], Int[Array, "batch seq"]]
    """Decodes greedily, up to the given end token and without a gradient."""
    syntax: Z = _ABSENT
    paraphrases: Paraphrases | None = None


class HeadContext(NamedTuple):
    """What a term needs to know of the model to build its `LossHead`."""

    space: LatentSpace
    """Beside a syntax group, that of the `semantic` group."""
    decoder: Architecture
    end: int
    max_length: int
    syntax: SyntaxGroup = _ABSENT


class LossHead(nnx.Module):
    """A term's own small network, whose weights are trained with the model's."""

    def __call__(self, forward: ForwardPass) -> Any:
        """Returns arrays with a row for each example. They reach the term in `by_term`."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Term(Part, abc.ABC):
    """One named loss with its schedule.

    Define `__call__`. A term that needs more than `Outputs` also defines `per_row` or, if it has
    weights of its own, `build`.

    Example:
        ```python
        @dataclasses.dataclass(frozen=True, kw_only=True)
        class Sparsity(Term):
            kind = "sparsity"

            def __call__(self, outputs, progress):
                size = outputs.average(abs(outputs.z).sum(axis=1))
                return 0.01 * size, {"l1": size}
        ```
    """

    needs_posterior: ClassVar[bool] = False
    needs_syntax_group: ClassVar[bool] = False
    needs_trees: ClassVar[bool] = False
    needs_paraphrases: ClassVar[bool] = False

    @abc.abstractmethod
    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        """Gives its weighted share of the loss, and values to log. `progress` runs from 0 to 1."""

    def per_row(self, forward: ForwardPass) -> Any:
        """What a term without weights takes from the pass, as `LossHead.__call__` does."""
        raise NotImplementedError

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        """Returns its head. It is called only if this method or `per_row` is overridden."""
        return _WeightlessHead(self)

    @property
    def has_head(self) -> bool:
        return type(self).per_row is not Term.per_row or type(self).build is not Term.build

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        """The settings that it needs, if the bottleneck does not have them."""
        return None


class _WeightlessHead(LossHead):
    def __init__(self, term: Term) -> None:
        self.term = term

    def __call__(self, forward: ForwardPass) -> Any:
        return self.term.per_row(forward)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RowLoss(Term):
    """A term whose head gives a loss for each row, which it averages and weighs."""

    weight: float = bounded(1.0, least=0)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        loss = outputs.average(outputs.by_term[self.kind])
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SupervisedTerm(Term):
    """A term that needs a layer of annotation. Training adds that to text which lacks it."""

    layer: ClassVar[str]
    needs_posterior: ClassVar[bool] = True

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """How many labels a sentence has, and how many dimensions of the latent they use."""

    @abc.abstractmethod
    def labels(self, examples: Sequence[Example]) -> Float[np.ndarray, "rows width"]:
        """NaN for what is not known."""

    @abc.abstractmethod
    def given(
        self, labels: Float[Array, "batch width"], outputs: Outputs
    ) -> tuple[Array, Logs]: ...

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        unknown = jnp.full((len(outputs.z), self.width), jnp.nan)
        return self.given(outputs.labels[self.kind] if outputs.labels else unknown, outputs)


def weighted_mean(values: Float[Array, "batch ..."], weights: Float[Array, " batch"]) -> Array:
    return (weights.reshape(-1, *[1] * (values.ndim - 1)) * values).sum(axis=0) / weights.sum()


def log_mean_exp(
    logs: Float[Array, "*draws batch variables"], weights: Float[Array, " batch"]
) -> Float[Array, "*draws variables"]:
    """Over the real rows."""
    return jax.nn.logsumexp(logs, axis=-2, where=weights[:, None] > 0) - jnp.log(weights.sum())
