"""A config resolved against its backbones, whatever kind of model it describes."""

import abc
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, Self

import numpy as np
from flax import nnx
from jaxtyping import Int

from lvae_jax.backbones.architecture import Side
from lvae_jax.backbones.identity import Backbone
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.on_disk import row_blocks
from lvae_jax.data.seen import Seen
from lvae_jax.model.config import AnyConfig
from lvae_jax.model.unreadable import UnreadableTextError
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.weights import M, Skeleton

_WIDE = 256
_ADDED = re.compile("/(lora|adapter)_")


class Unreadable(NamedTuple):
    """A text that a model cannot read whole."""

    text: str
    cause: str
    too_long: bool
    """If not, it has a character that a vocabulary lacks."""

    @classmethod
    def long(cls, text: str, count: int, limit: int, noun: str = "sentence") -> Self:
        return cls(text, f"the {noun} has {count:,} tokens, but the limit is {limit:,}", True)

    @classmethod
    def unspelled(cls, text: str, lost: str, side: Side) -> Self:
        return cls(text, f"the {side}'s vocabulary cannot spell {lost[:40]!r}", False)


@dataclasses.dataclass(frozen=True)
class BaseBlueprint(abc.ABC, Generic[M]):
    config: AnyConfig
    precision: Precision
    backbones: Mapping[Side, Backbone]
    tokenizers: Mapping[Side, Tokenizer]
    copies: Mapping[str, Path] = dataclasses.field(default_factory=dict)
    """By SHA-256, the backbones that came with the model's folder."""
    truncates: bool = False
    """It reads what it can of a text that it would otherwise refuse. This is never stored."""
    seen: Seen = dataclasses.field(default=(), repr=False)
    """The record of the rows that it was trained on, which scores leave out."""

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

    def with_truncation(self) -> Self:
        blueprint = dataclasses.replace(self, truncates=True)
        vars(blueprint)["skeleton"] = self.skeleton  # which takes time to build
        return blueprint

    @property
    def text_sides(self) -> tuple[Side, ...]:
        """Those that a sentence must fit."""
        return tuple(self.tokenizers)

    def token_limit(self, side: Side) -> int:
        """The most tokens of a sentence that the side takes without cutting it."""
        return self.max_length(side)

    def needs_every_character(self, side: Side) -> bool:
        """False for a side whose unknown tokens lose nothing, since the other has the text."""
        return True

    @property
    def max_tokens(self) -> int:
        return min(map(self.token_limit, self.text_sides))

    def count_tokens(self, texts: Sequence[str]) -> Int[np.ndarray, " rows"]:
        """Above `max_tokens` exactly for the texts that are too long for some side."""
        counts = np.zeros(len(texts), np.int64)
        for side in self.text_sides:
            spare = self.token_limit(side) - self.max_tokens
            for block in row_blocks(len(texts)):
                own = self.tokenizers[side].count(texts[block]) - spare
                counts[block] = np.maximum(counts[block], own)
        return counts

    def unreadable(self, texts: Sequence[str], *sides: Side) -> dict[int, Unreadable]:
        """By row, the texts that do not fit whole on some of `sides`, by default `text_sides`."""
        found: dict[int, Unreadable] = {}
        for block in row_blocks(len(texts)):
            for side in sides or self.text_sides:
                counts, lost = self.tokenizers[side].coverage(own := texts[block])
                for row, part in lost.items() if self.needs_every_character(side) else ():
                    found.setdefault(block.start + row, Unreadable.unspelled(own[row], part, side))
                for row in np.flatnonzero(counts > (limit := self.token_limit(side))).tolist():
                    found[block.start + row] = Unreadable.long(own[row], counts[row], limit)
        return dict(sorted(found.items()))

    def check_readable(self, texts: Sequence[str], noun: str = "sentence") -> int:
        """`refuse_or_warn` for the texts that are `unreadable`."""
        return self.refuse_or_warn(self.unreadable(texts), len(texts), noun)

    def refuse_or_warn(
        self, found: Mapping[int, Unreadable], total: int, noun: str = "sentence"
    ) -> int:
        """Refuses the first of the rows or, with truncation, warns of them. Returns how many."""
        if not found:
            return 0
        if not self.truncates:
            first = found[row := min(found)]
            loss = "cut it" if first.too_long else "read the rest"
            others = f" ({len(found):,} of {total:,} {noun}s do not fit)" * (len(found) > 1)
            cause = f"{first.cause}{others}; to {loss}, use --truncate or model.with_truncation()"
            raise UnreadableTextError(f"{noun} {row + 1:,}", cause, first.text)
        for too_long, loss in ((True, "were truncated"), (False, "lost characters")):
            if rows := [row for row in sorted(found) if found[row].too_long == too_long]:
                log.warning(
                    f"{len(rows):,} of {total:,} {noun}s {loss}; the first is {noun} "
                    f"{rows[0] + 1:,}: {found[rows[0]].cause}"
                )
        return len(found)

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
