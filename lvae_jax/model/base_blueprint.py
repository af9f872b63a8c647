"""A config resolved against its backbones, whatever kind of model it describes."""

import abc
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic

from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.backbones.identity import Backbone
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.tokens import TokenRows
from lvae_jax.model.config import AnyConfig, OverConfig
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.weights import M, Skeleton

_WIDE = 256
_ADDED = re.compile("/(lora|adapter)_")


@dataclasses.dataclass(frozen=True)
class BaseBlueprint(abc.ABC, Generic[M]):
    config: AnyConfig
    precision: Precision
    backbones: Mapping[Side, Backbone]
    tokenizers: Mapping[Side, Tokenizer]
    copies: Mapping[str, Path] = dataclasses.field(default_factory=dict)
    """By SHA-256, the backbones that came with the model's folder."""

    def __post_init__(self) -> None:
        # XLA does not check an index against its table, so this must be settled here.
        for side, backbone in self.backbones.items():
            tokenizer, rows = self.tokenizers[side], backbone.architecture.vocabulary
            if (size := max(tokenizer.size, (tokenizer.start or 0) + 1)) > rows:
                raise InputError(
                    f"{backbone.name}: the tokenizer has {size} ids, but the model only {rows}"
                )
            if self.max_length(side) < 1:
                raise InputError(f"{backbone.name}: the {side} has no position left for any text")

    @abc.abstractmethod
    def max_length(self, side: Side) -> int:
        """The config's limit, or less if the backbone has fewer positions."""

    @abc.abstractmethod
    def _build(self, rngs: nnx.Rngs) -> M: ...

    @property
    def wide_sides(self) -> list[Side]:
        """The transformers whose products cost enough that saving some is worth more shapes."""
        networks = {side: backbone.architecture for side, backbone in self.backbones.items()}
        return [side for side, x in networks.items() if x.width >= _WIDE and not x.recurrent]

    def describe(self, side: Side) -> str:
        backbone, settings = self.backbones[side], getattr(self.config, side)
        whole = backbone.architecture
        if getattr(settings, "shared", False):
            return "encoder: the decoder's network"
        if whole.recurrent:
            return f"{side}: a new LSTM of {whole.layers} x {whole.head_width} cells"
        layers = f"{settings.shortened(whole).layers} of {whole.layers} layers"
        pooling = f", pooling {whole.sentence_pipeline}" if whole.sentence_pipeline else ""
        return f"{side}: {backbone.name}, {layers}, tuning {settings.tuning}{pooling}"

    def report_cut(self, rows: Mapping[Side, TokenRows]) -> int:
        """Warns about the sentences that lost their end on any side, and counts them."""
        cut = functools.reduce(lambda a, b: a | b, (tokens.cut for tokens in rows.values()))
        if count := int(cut.sum()):
            self.warn_of_cut(count, len(cut), int(cut.argmax()), list(rows))
        return count

    def warn_of_cut(self, count: int, total: int, first: int, sides: Sequence[Side]) -> None:
        assert not isinstance(self.config, OverConfig)
        limit = min(self.config.max_length, *map(self.max_length, sides))
        log.warning(
            f"{count:,} of {total:,} sentences are longer than the limit of {limit} tokens "
            f"(max_length) and were truncated; the first is sentence {first + 1:,}"
        )

    @functools.cached_property
    def skeleton(self) -> Skeleton[M]:
        return Skeleton.of(self._build)

    @functools.cached_property
    def pretrained_names(self) -> frozenset[str]:
        """The weights whose first values come from a backbone."""
        pretrained = (side for side, x in self.backbones.items() if not x.architecture.recurrent)
        prefixes = tuple(f"{side}/backbone/" for side in pretrained)
        names = self.skeleton.variables
        return frozenset(n for n in names if n.startswith(prefixes) and not _ADDED.search(n))
