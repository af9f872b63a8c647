"""The one interface of a loss: what a term is given, and what it returns.

A term works in two stages. Its `LossHead`, if it has one, runs inside the network and reads the
`ForwardPass` of some rows. The term itself then sees the `Outputs` of the whole batch, however that
was split over devices and micro-batches, and makes one number of them.
"""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.columns import ColumnKind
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


class PairedSentences(NamedTuple):
    """The sentences of a second text column, as a term finds them in `Outputs.columns`.

    Args:
        z: The posterior mean of each, with a gradient for the encoder.
        ids: The decoder's token ids.
        mask: True for a token, and False for padding.
        weights: 1 where the row has such a sentence, and 0 elsewhere.

    Example:
        ```python
        other = outputs.columns["paraphrase"]
        gaps = other.weights * jnp.square(outputs.z - other.z).sum(axis=1)
        ```
    """

    z: Float[Array, "batch latent"]
    ids: Int[Array, "batch seq"]
    mask: Bool[Array, "batch seq"]
    weights: Float[Array, " batch"]


class Outputs(NamedTuple):
    """The results of one forward pass for each row, from which a `Term` computes its loss.

    A field that does not apply to the model is None.

    Args:
        posterior: The posterior's mean and log-variance.
        z: The latents that were drawn.
        kl: The KL divergence of each row and dimension, in nats.
        nll: Each sentence's -log p(x|z), in nats.
        tokens: How many tokens each sentence has.
        weights: 1 for a real sentence, and 0 for a padding row.
        ids: The decoder's token ids of each sentence, with its end token.
        mask: True for a token in `ids`, and False for padding.
        columns: By name, the data's columns that the terms ask for in `Term.columns`.
        by_term: The result of each `LossHead`, under the `kind` of its term. The remaining fields
            are used only by the terms of particular recipes.

    Example:
        ```python
        elbo = -outputs.average(outputs.nll + outputs.kl.sum(axis=1))
        ```
    """

    posterior: DiagonalGaussian = _ABSENT
    """The posterior's mean and log-variance, whatever its family."""
    z: Float[Array, "batch latent"] = _ABSENT
    kl: Float[Array, "batch latent"] = _ABSENT
    """Beside a syntax group, the KL of the `semantic` group alone."""
    nll: Losses = _ABSENT
    """Nats a sentence: summed over its tokens and the end token."""
    tokens: Float[Array, " batch"] = _ABSENT
    weights: Float[Array, " batch"] = _ABSENT
    """1 for a sentence, 0 for a row that only fills the batch."""
    by_term: dict[str, Any] = _ABSENT
    """By the kind of its term, what each `LossHead` returned."""
    labels: dict[str, Any] | None = None
    """By kind, the labels of each supervised term."""
    syntax_kl: Float[Array, "batch syntax"] = _ABSENT
    tree_loss: Losses = _ABSENT
    gaps: QuantizationErrors = _ABSENT
    """Squared distances from the encoder's states to the codes or the vector that replace them."""
    codes: Any = None
    """What the codebooks chose."""
    head_losses: dict[str, Losses] = _ABSENT
    """By name, the losses of a model that has no decoder to train."""
    ids: Int[Array, "batch seq"] = _ABSENT
    mask: Bool[Array, "batch seq"] = _ABSENT
    columns: dict[str, Any] = _ABSENT

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        """Averages over the real sentences of the batch, ignoring padding rows.

        Args:
            values: An array with one row per row of the batch.

        Returns:
            The mean over the first axis.

        Example:
            ```python
            kl_of_each_dimension = outputs.average(outputs.kl)
            ```
        """
        return weighted_mean(values, self.weights)


class Paraphrases(NamedTuple):
    """The `semantic` groups of each sentence and of a paraphrase, or of itself if it has none."""

    means: Float[Array, "batch 2 semantic"]
    z: Z
    """A draw from the paraphrase's posterior."""
    classes: Int[Array, " batch"]


class ForwardPass(NamedTuple):
    """An autoencoder's forward pass in training, which is the input of a `LossHead`.

    If the model has a syntax group, every field except `syntax` refers to the `semantic` group.

    Args:
        batch: The rows of this pass.
        space: The `LatentSpace`.
        evidence: The posterior's parameters.
        z: The latents that were drawn.
        decoder_input: `z` in the form that the decoder receives.
        nll: Each sentence's -log p(x|z).
        key: A random key for this head alone.
        decoder: The decoder's module.
        densities: A function from latents to their posterior and prior.
        steer: A function from latents to the `Steering` of `decoder`.
        nll_with: A function that computes `nll` with other latents.
        generate: A function that decodes latents greedily.
        syntax: The `syntax` group, if the latent has one.
        paraphrases: The latents of each row's paraphrase, if the model has a syntax group.

    Example:
        ```python
        def per_row(self, forward):
            return forward.nll_with(forward.evidence.mean)
        ```
    """

    batch: Batch
    space: LatentSpace
    evidence: DiagonalGaussian
    z: Z
    decoder_input: Z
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
    """What a term needs to know of the model to build its `LossHead`.

    Args:
        space: The `LatentSpace`, whose `size` is that of `ForwardPass.z`.
        decoder: The decoder's sizes, such as `width` and `vocabulary`.
        end: The id of the decoder's end token.
        max_length: The maximum length of a sentence in tokens.
        syntax: The settings of the syntax group, if there is one.

    Example:
        ```python
        def build(self, context, rngs):
            return LengthHead(context.space.size, rngs)
        ```
    """

    space: LatentSpace
    """Beside a syntax group, the space of the `semantic` group."""
    decoder: Architecture
    end: int
    max_length: int
    syntax: SyntaxGroup = _ABSENT


class LossHead(nnx.Module):
    """A term's own small network, whose weights are trained and saved with the model's.

    Example:
        ```python
        class LengthHead(LossHead):
            def __init__(self, latent, rngs):
                self.length = nnx.Linear(latent, 1, rngs=rngs)

            def __call__(self, forward):
                wanted = forward.batch.target.mask.sum(axis=1)
                return (self.length(forward.z)[:, 0] - wanted) ** 2
        ```
    """

    def __call__(self, forward: ForwardPass) -> Any:
        """Computes the values that the term needs for each row.

        Args:
            forward: The pass over those rows, which may be only a part of the batch.

        Returns:
            An array, or a pytree of arrays, with a row for each example. The term finds it in
            `outputs.by_term[kind]`.

        Example:
            ```python
            errors = head(forward)
            ```
        """
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Term(Part, abc.ABC):
    """One term of the loss, with its name and its schedule.

    A subclass defines `__call__`. If the term needs more than `Outputs`, also define `per_row`. If
    it has trainable weights, define `build` instead of `per_row`.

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

    @property
    def columns(self) -> Mapping[str, ColumnKind]:
        """The columns of the data that the term needs in `Outputs.columns`, each with its kind.

        A `"class"` column becomes integers in the labels' sorted order, with -1 for a missing
        value. Use a tuple of labels as the kind to set that order yourself. A `"number"` column
        becomes floats, with NaN for a missing value. A `"text"` column becomes `PairedSentences`.
        """
        return {}

    @abc.abstractmethod
    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        """Computes this term's contribution to the loss.

        Args:
            outputs: The results of the forward pass for the whole batch.
            progress: The fraction of the run that is complete, from 0 to 1.

        Returns:
            The weighted loss, and values to log by name.

        Example:
            ```python
            loss, logs = term(outputs, 0.5)
            ```
        """

    def per_row(self, forward: ForwardPass) -> Any:
        """Reads the forward pass, for a term that needs no weights of its own.

        Args:
            forward: As for `LossHead.__call__`.

        Returns:
            Arrays with a row for each example, which reach `outputs.by_term[kind]`.

        Example:
            ```python
            def per_row(self, forward):
                return forward.nll_with(forward.evidence.mean)
            ```
        """
        raise NotImplementedError

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        """Builds the term's network. It is called only if you override it or `per_row`.

        Args:
            context: The sizes of the model.
            rngs: The random streams for the initial weights.

        Returns:
            A `LossHead`.

        Example:
            ```python
            def build(self, context, rngs):
                return LengthHead(context.space.size, rngs)
            ```
        """
        return _WeightlessHead(self)

    @property
    def has_head(self) -> bool:
        return type(self).per_row is not Term.per_row or type(self).build is not Term.build

    def unmet_requirement(self, bottleneck: Bottleneck) -> str | None:
        """Names the settings that the term needs, or returns None if the bottleneck suits it."""
        return None


def columns_of(terms: Sequence[Term]) -> dict[str, ColumnKind]:
    found: dict[str, ColumnKind] = {}
    for term in terms:
        for name, kind in term.columns.items():
            if not (isinstance(kind, tuple) or kind in ("class", "number", "text")):
                raise InputError(
                    f"terms.{term.kind}: the column {name} must be read as 'class', 'number', "
                    f"'text' or a tuple of labels, not {kind!r}"
                )
            if found.setdefault(name, kind) != kind:
                raise InputError(f"terms: the column {name} is read as {found[name]} and as {kind}")
    return found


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
        """Each example's labels, with NaN for what is not known."""

    @abc.abstractmethod
    def loss_for_labels(
        self, labels: Float[Array, "batch width"], outputs: Outputs
    ) -> tuple[Array, Logs]: ...

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        unknown = jnp.full((len(outputs.z), self.width), jnp.nan)
        return self.loss_for_labels(
            outputs.labels[self.kind] if outputs.labels else unknown, outputs
        )


def weighted_mean(values: Float[Array, "batch ..."], weights: Float[Array, " batch"]) -> Array:
    return (weights.reshape(-1, *[1] * (values.ndim - 1)) * values).sum(axis=0) / weights.sum()


def log_mean_exp(
    logs: Float[Array, "*draws batch variables"], weights: Float[Array, " batch"]
) -> Float[Array, "*draws variables"]:
    """log mean exp over the batch axis, leaving out the rows of weight 0."""
    return jax.nn.logsumexp(logs, axis=-2, where=weights[:, None] > 0) - jnp.log(weights.sum())
