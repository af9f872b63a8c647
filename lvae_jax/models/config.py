"""Everything that decides what a run produces."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

# Importing a part is what lets a saved config name it.
import lvae_jax.models.bottlenecks.curved
import lvae_jax.models.bottlenecks.hierarchical
import lvae_jax.models.losses.adversarial
import lvae_jax.models.losses.supervised
import lvae_jax.models.losses.syntax
import lvae_jax.models.word_heads  # noqa: F401
from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.settings import LARGEST_SEED, Part, Settings, bounded, is_none
from lvae_jax.data.annotations import TagReader
from lvae_jax.data.attributes import Attributes
from lvae_jax.data.columns import ColumnKind
from lvae_jax.data.inference import TaskFormat
from lvae_jax.models.bottlenecks.attributes import AttributeBottleneck
from lvae_jax.models.bottlenecks.base import Bottleneck
from lvae_jax.models.bottlenecks.discrete import Joint
from lvae_jax.models.bottlenecks.embedding import SentenceEmbedding
from lvae_jax.models.bottlenecks.gaussian import Gaussian, is_plain_gaussian
from lvae_jax.models.bottlenecks.ordered import Ordered
from lvae_jax.models.bottlenecks.per_token import LayerCodebooks, TokenBottleneck
from lvae_jax.models.bottlenecks.role_groups import RoleGroups
from lvae_jax.models.bottlenecks.semantic import Semantic
from lvae_jax.models.conditions import Condition, GivenTags, PromptCondition, TagCondition
from lvae_jax.models.decoder import Decoder
from lvae_jax.models.encoders import Encoder, PerToken
from lvae_jax.models.heads import CrossEncoderHead, Head, HeadLosses
from lvae_jax.models.injections import Injection, Memory, Remainder
from lvae_jax.models.losses.flow_targets import Target
from lvae_jax.models.losses.kl import KL
from lvae_jax.models.losses.reconstruction import (
    Commitment,
    QuantizationLoss,
    Rebuilding,
    Reconstruction,
)
from lvae_jax.models.losses.term import SupervisedTerm, Term, columns_of
from lvae_jax.models.samplers import Sampler
from lvae_jax.models.syntax import Syntax, SyntaxGroup
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.backbones.pretrained import is_lstm
from lvae_jax.nn.flow import Coupling

BUDGETS = ("steps", "epochs", "minutes")

_FINE_TUNING_RATE, _FINE_TUNING_BATCH = 5e-4, 32
_SEMANTIC_FINE_TUNING_RATE = 2e-4  # chosen on NLI4CT's validation statements, for `english`
_FINE_TUNING = {
    "training.epochs": 4,
    "training.seed": 0,
    "training.precision": "auto",
    "training.scale_batch": True,
    "training.buckets": 2,  # on little data, compiling a shape costs more than its padding
    "training.warmup_steps": 5,
    "training.decay": 0.8,
    "training.patience": None,
    "training.freeze": (),
    "terms.kl.rest": 0,
    "terms.kl.rise": 0,
    "bottleneck.rewrites": 1,
    "bottleneck.unmoved": 0.7,
    "bottleneck.rehearsal": 0.6,
}

_PLAIN = "bottleneck=gaussian and its standard prior"
_ALONE = RoleGroups | Semantic | SentenceEmbedding | Joint | AttributeBottleneck


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training(Settings):
    """The budget, the batches and the optimiser of a run."""

    steps: int | None = bounded(None, least=1)
    epochs: int | None = bounded(None, least=1)
    minutes: float | None = bounded(None, above=0)
    seed: int = bounded(0, least=0, most=LARGEST_SEED)
    batch_size: int = bounded(32, least=1, most=1 << 20)
    scale_batch: bool = True
    """A new run takes `batch_size` for every 8 devices. Changing `batch_size` turns this off."""
    buckets: int = bounded(4, least=1)
    """Padded lengths; each is compiled once."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    optimizer: Literal["adamw", "muon", "custom"] = "adamw"
    """Muon applies to new matrices only. `custom` marks a run that was given an Optax optimiser."""
    learning_rate: float = bounded(1e-3, least=0)
    backbone_rate: float = bounded(1.0, least=0)
    """A factor on the learning rate of fully trained backbones."""
    warmup_steps: int = bounded(0, least=0)
    decay: float = bounded(1.0, least=0, most=1)
    """The last share of the run, over which the rate falls linearly to zero."""
    weight_decay: float = bounded(0.0, least=0)
    clip_norm: float = bounded(1.0, above=0)
    validation_examples: int = bounded(128, least=2)
    patience: int | None = bounded(None, least=1)
    """Stop after this many validations in a row without a new best score."""
    freeze: tuple[str, ...] = ()
    """What is not trained: `encoder`, `decoder`, or the start of some weights' paths."""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name for name in BUDGETS if getattr(self, name) is not None]
        if len(given) != 1:
            raise InputError(
                f"give one of steps, epochs and minutes, not {' and '.join(given) or 'none'}"
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class _TrainableConfig(Settings):
    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Returns a copy with some settings changed.

        Setting one of `training.steps`, `training.epochs` and `training.minutes` clears the others.

        Args:
            changes: The new values by dotted key. A value may be a string, as typed after `--set`.
                To address one part in a list, use its kind, as in `terms.kl.beta`.

        Returns:
            A config of the same class.

        Example:
            ```python
            config = config.with_settings({"bottleneck.size": 32, "terms.kl.beta": 0.5})
            ```
        """
        budgets = [f"training.{name}" for name in BUDGETS]
        if not all(is_none(changes.get(key)) for key in budgets):
            changes = {**dict.fromkeys(budgets), **changes}
        if "training.batch_size" in changes:
            changes = {"training.scale_batch": False, **changes}
        return super().with_settings(changes)

    def with_training(self, **changes: Any) -> Self:
        """Returns a copy with some `training` settings changed.

        Args:
            **changes: The new values, such as `steps` or `learning_rate`. None leaves a setting as
                it is.

        Returns:
            A config of the same class.

        Example:
            ```python
            config = config.with_training(steps=500, batch_size=64)
            ```
        """
        given = {name: value for name, value in changes.items() if value is not None}
        return self.with_settings({f"training.{name}": value for name, value in given.items()})

    def for_fine_tuning(self) -> Self:
        """Returns a copy that is suited to fine-tuning on a small amount of data.

        The copy has a short run and a capped learning rate, and each loss term stays at the weight
        that its schedule ends on. `train` uses this config if you pass `start_from` without one.

        Returns:
            A config of the same class.

        Example:
            ```python
            config = lvae.load("english").config.for_fine_tuning().with_training(epochs=8)
            ```
        """
        own = self.flat()
        changes = {key: value for key, value in _FINE_TUNING.items() if key in own}
        rate = _SEMANTIC_FINE_TUNING_RATE if "bottleneck.rehearsal" in own else _FINE_TUNING_RATE
        changes["training.learning_rate"] = min(own["training.learning_rate"], rate)
        changes["training.batch_size"] = min(own["training.batch_size"], _FINE_TUNING_BATCH)
        if own["training.optimizer"] == "custom":
            changes["training.optimizer"] = "adamw"
        return self.with_settings(changes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(_TrainableConfig):
    """The settings of an autoencoder. A recipe returns one, and `with_settings` changes it.

    Args:
        encoder: The encoder's backbone, its pooling, and which of its weights are trained.
        bottleneck: The latent's size, its posterior and its prior.
        syntax: The encoder of a separate group of dimensions for syntax, if there is one.
        injections: The ways in which the latent is fed into the decoder.
        decoder: The decoder's backbone, and which of its weights are trained.
        condition: Roles or a prompt that the model is given, or learns to predict.
        attributes: The label columns that the model learns to control.
        terms: The loss terms, which are summed.
        max_length: The maximum length of a sentence in tokens.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.langvae().with_settings({"bottleneck.size": 32})
        ```
    """

    sides: ClassVar[tuple[Side, ...]] = ("encoder", "decoder")

    encoder: Encoder
    bottleneck: Bottleneck = dataclasses.field(default_factory=Gaussian)
    syntax: Syntax = dataclasses.field(default_factory=Syntax)
    injections: tuple[Injection, ...] = (Memory(),)
    decoder: Decoder
    condition: Condition = dataclasses.field(default_factory=Condition)
    attributes: Attributes = dataclasses.field(default_factory=Attributes)
    terms: tuple[Term, ...] = (Reconstruction(), KL())
    max_length: int = bounded(64, least=1)
    """Tokens of a sentence on either side, without start and end markers."""
    training: Training = dataclasses.field(default_factory=lambda: Training(epochs=5))

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_kinds("injections", self.injections)
        _check_kinds("terms", self.terms)
        if foreign := [term.kind for term in self.terms if isinstance(term, QuantizationLoss)]:
            raise InputError(f"terms.{foreign[0]} needs a codebook, as in the t5vqvae recipe")
        for term in self.terms:
            if needed := term.unmet_requirement(self.bottleneck):
                raise InputError(f"terms.{term.kind} needs {needed}")
        if self.attributes != Attributes() and not isinstance(self.bottleneck, AttributeBottleneck):
            raise InputError("attributes need bottleneck=coded, labelled or dictionary")
        if isinstance(self.bottleneck, RoleGroups):
            needs = {
                "encoder.shared=true": self.encoder.shared,
                "encoder.whiten=0": not self.encoder.whiten,
                "injections=remainder": [type(x) for x in self.injections] == [Remainder],
                "condition=none": self.condition == Condition(),
                "no encoder.noise": not self.encoder.noise,
            }
            if unmet := [setting for setting, holds in needs.items() if not holds]:
                raise InputError(f"bottleneck=role_groups needs {' and '.join(unmet)}")
        if isinstance(self.bottleneck, Ordered) and (needed := self._needed_for_order()):
            raise InputError(f"bottleneck=ordered needs {needed}")
        if isinstance(self.bottleneck, Semantic | SentenceEmbedding):
            self._check_fixed_encoder()
        self._check_condition()
        self._check_groups()
        needs_more = self.encodes_tags or self.prompted or self.tree_reader
        if needs_more and "text" in self.term_columns.values():
            raise InputError(
                "a loss term reads a column of sentences, so the encoder must read text alone, "
                "with no roles, prompts or trees"
            )

    @property
    def term_columns(self) -> dict[str, ColumnKind]:
        """The data columns that the loss terms read."""
        return columns_of(self.terms)

    @property
    def tag_reader(self) -> TagReader | None:
        """The part that needs a tag for each word in training."""
        parts = self.bottleneck, self.condition
        return next((part for part in parts if isinstance(part, RoleGroups | TagCondition)), None)

    @property
    def encodes_tags(self) -> bool:
        return isinstance(self.tag_reader, RoleGroups | GivenTags)

    @property
    def tree_reader(self) -> SyntaxGroup | None:
        """The part that needs a sentence's tree to encode it."""
        syntax = self.syntax
        return syntax if isinstance(syntax, SyntaxGroup) and syntax.reads_trees else None

    @property
    def trains_on_trees(self) -> bool:
        if not isinstance(syntax := self.syntax, SyntaxGroup):
            return False
        return syntax.reads_trees or syntax.learns_trees or any(x.needs_trees for x in self.terms)

    @property
    def prompted(self) -> PromptCondition | None:
        return self.condition if isinstance(self.condition, PromptCondition) else None

    def _needed_for_order(self) -> str:
        """Names the settings to change: a code of the tokens would undo partners, or noise."""
        needs = {"syntax=none": self.syntax == Syntax(), "no encoder.noise": not self.encoder.noise}
        return " and ".join(setting for setting, holds in needs.items() if not holds)

    def _check_fixed_encoder(self) -> None:
        """These latents hold the encoder's own embedding, so the encoder must never change."""
        encoder = self.encoder
        needs = {
            "encoder.tuning=frozen": encoder.tuning == "frozen" and not is_lstm(encoder.backbone),
            "encoder.shared=false": not encoder.shared,
            "encoder.whiten=0": not encoder.whiten,
            "a pooling other than attention": encoder.pooling != "attention",
            "no terms of a posterior": not any(
                term.has_head or term.columns or isinstance(term, SupervisedTerm)
                for term in self.terms
            ),
            "condition=none": self.condition == Condition(),
        }
        unmet = [setting for setting, holds in needs.items() if not holds]
        if needed := " and ".join(filter(None, [*unmet, self._needed_for_order()])):
            raise InputError(f"bottleneck={self.bottleneck.kind} needs {needed}")

    def _check_condition(self) -> None:
        condition, plain = self.condition, is_plain_gaussian(self.bottleneck)
        if isinstance(condition, GivenTags) and condition.prior == "dependent" and not plain:
            raise InputError(f"condition.prior=dependent needs {_PLAIN}")
        if isinstance(condition, PromptCondition):
            if not plain:
                raise InputError(f"condition=prompt needs {_PLAIN}")
            if is_lstm(self.decoder.backbone) or any(x.kind == "cross" for x in self.injections):
                raise InputError(
                    "condition=prompt needs a transformer as its decoder, and injections must not "
                    "include cross"
                )

    def _check_groups(self) -> None:
        if not isinstance(syntax := self.syntax, SyntaxGroup):
            parts = [
                f"injections.{x.kind}" for x in self.injections if set(x.latent_groups) != {"all"}
            ]
            parts += [f"terms.{x.kind}" for x in self.terms if x.needs_syntax_group]
            if parts:
                raise InputError(f"{parts[0]} needs a syntax group, as in the graph-vae recipe")
        elif self.prompted or getattr(self.condition, "prior", None) == "dependent":
            raise InputError(
                "a syntax group has its own prior, so it cannot go with condition=prompt or "
                "condition.prior=dependent"
            )
        elif odd := [x for x in (self.bottleneck, syntax.space) if isinstance(x, _ALONE)]:
            raise InputError(f"a syntax group cannot go with {odd[0].kind}")
        elif syntax.prior == "syntax_first" and not is_plain_gaussian(self.bottleneck):
            raise InputError(f"syntax.prior=syntax_first needs {_PLAIN}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskConfig(_TrainableConfig):
    """The settings of an encoder that is trained with a task head instead of a decoder.

    Args:
        encoder: The backbone, its pooling, and which of its weights are trained.
        head: The head, which either compares sentences or labels their words.
        max_length: The maximum length of a sentence in tokens.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.sbert().with_settings({"encoder.pooling": "cls"})
        ```
    """

    sides: ClassVar[tuple[Side, ...]] = ("encoder",)
    terms: ClassVar[tuple[Term, ...]] = (HeadLosses(),)

    encoder: Encoder
    head: Head
    max_length: int = bounded(64, least=1)
    """Tokens of a sentence, without start and end markers."""
    training: Training = dataclasses.field(default_factory=lambda: Training(epochs=1))

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("whiten", "shared", "round_trip", "noise"):
            if getattr(self.encoder, name):
                raise InputError(f"encoder.{name} applies to an autoencoder only")
        if self.encoder.tuning == "adapter":  # it is saved whole, and they cannot be added in
            raise InputError("encoder.tuning=adapter applies to an autoencoder only; use lora")

    @property
    def reads_pairs(self) -> bool:
        """Whether the encoder reads two sentences as one text."""
        return isinstance(self.head, CrossEncoderHead)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StackedConfig(_TrainableConfig):
    """A network over the latents of a trained autoencoder."""

    sides: ClassVar[tuple[Side, ...]] = ()
    terms: ClassVar[tuple[Term, ...]] = (HeadLosses(),)

    entry: ClassVar[str]
    """The key under which a model folder's description stores this config."""

    base: str
    """The autoencoder's folder or Hub id. The result holds a copy of it."""
    training: Training = dataclasses.field(default_factory=lambda: Training(epochs=1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.training.precision == "bfloat16":
            raise InputError(
                "training.precision: a flow or a sampler is always float32, so leave the precision "
                "unset"
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowConfig(StackedConfig):
    """The settings of an invertible network over the latents of a trained autoencoder.

    Args:
        base: The autoencoder's folder or Hub id.
        group: The group of the base model's latent that the flow transforms, or `all`. `auto`
            selects `meaning` if the base model has that group, and `all` otherwise.
        flow: The number and the size of the coupling layers.
        target: The distribution that the flow is trained to map each latent to.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.inn(base="runs/vae").with_settings({"flow.blocks": 4})
        ```
    """

    entry: ClassVar[str] = "flow"

    group: str = "all"
    flow: Coupling = dataclasses.field(default_factory=Coupling)
    target: Target

    def group_in(self, groups: Mapping[str, slice]) -> tuple[str, slice]:
        """The name and the columns of what the flow moves, given its base's groups."""
        # Mixing a wording with other numbers would garble it between sentences, as it is a code.
        auto = "meaning" if "meaning" in groups else "all"
        name, known = auto if self.group == "auto" else self.group, {"all": slice(None), **groups}
        if name not in known:
            raise unknown("group", name, known)
        return name, known[name]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SamplerConfig(StackedConfig):
    """The settings of a network that samples and edits a trained autoencoder's latents by label.

    Args:
        base: The autoencoder's folder or Hub id.
        sampler: The method, and the size of its network.
        attributes: The label columns that the sampler learns to control.
        examples: The maximum number of sentences to encode and train on.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.latentops(base="runs/vae").with_settings({"examples": 5000})
        ```
    """

    entry: ClassVar[str] = "sampler"

    sampler: Sampler
    attributes: Attributes = dataclasses.field(default_factory=Attributes)
    examples: int = bounded(20_000, least=1)
    """The most sentences of the data that are encoded."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SequenceConfig(_TrainableConfig):
    """The settings of a `SequenceModel` or a `CodeModel`.

    Args:
        encoder: The backbone that outputs one hidden state per token.
        bottleneck: A codebook, one vector, or nothing between the two backbones.
        decoder: The decoder's backbone, and which of its weights are trained.
        task: Whether the model reconstructs a sentence or generates a conclusion from premises.
        terms: The loss terms, which are summed.
        max_length: The maximum length of each text in tokens.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.t5vqvae().with_settings({"bottleneck.size": 2000})
        ```
    """

    sides: ClassVar[tuple[Side, ...]] = ("encoder", "decoder")

    encoder: PerToken
    bottleneck: TokenBottleneck = dataclasses.field(default_factory=TokenBottleneck)
    decoder: Decoder
    task: TaskFormat = dataclasses.field(default_factory=TaskFormat)
    terms: tuple[Term, ...] = (Reconstruction(),)
    max_length: int = bounded(64, least=1)
    """Tokens of each premise, conclusion or sentence, without start and end markers."""
    training: Training = dataclasses.field(default_factory=lambda: Training(epochs=1))

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_without_posterior(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureConfig(_TrainableConfig):
    """The settings of a language model with codebooks inside its layers.

    Args:
        decoder: The language model, and which of its weights are trained.
        codebooks: The codebooks' size, their places in the network, and the codes used per token.
        terms: The loss terms, which are summed.
        max_length: The maximum length of a sentence in tokens.
        training: The length of the run, the batches and the optimiser.

    Example:
        ```python
        config = lvae.recipes.codebook_features().with_settings({"codebooks.active": 4})
        ```
    """

    sides: ClassVar[tuple[Side, ...]] = ("decoder",)

    decoder: Decoder
    codebooks: LayerCodebooks = dataclasses.field(default_factory=LayerCodebooks)
    terms: tuple[Term, ...] = (Reconstruction(), Rebuilding(), Commitment(weight=3))
    """Codes are chosen by cosine, so only the commitment keeps activations from growing."""
    max_length: int = bounded(64, least=1)
    training: Training = dataclasses.field(default_factory=lambda: Training(epochs=1))

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_without_posterior(self)


def _check_kinds(name: str, parts: Sequence[Part]) -> None:
    kinds = [part.kind for part in parts]
    if not kinds or len(set(kinds)) < len(kinds):
        raise InputError(
            f"{name} needs at least one part and may name each kind once, but it has {kinds}"
        )


def _check_without_posterior(config: SequenceConfig | FeatureConfig) -> None:
    _check_kinds("terms", config.terms)
    terms = config.terms
    if foreign := [
        x.kind
        for x in terms
        if x.needs_posterior or x.needs_syntax_group or x.has_head or x.columns
    ]:
        raise InputError(
            f"terms.{foreign[0]} needs a posterior, and this model has none because it is not "
            "variational; leave that term out"
        )
    for side in config.sides:
        if is_lstm(getattr(config, side).backbone):
            raise InputError(f"{side}.backbone must be a transformer, not lstm")


AnyConfig = Config | TaskConfig | StackedConfig | SequenceConfig | FeatureConfig
