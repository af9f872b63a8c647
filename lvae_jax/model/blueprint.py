"""A config resolved against its backbones: all that is needed to build a model but its weights."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from flax import nnx

from lvae_jax.backbones.architecture import Architecture, Side
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.base.settings import Settings
from lvae_jax.data.tokens import TokenRows
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.config import Config
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.weights import Skeleton

SIDES: tuple[Side, Side] = ("encoder", "decoder")

_WIDE = 256


@dataclasses.dataclass(frozen=True, kw_only=True)
class Backbone(Settings):
    """Which pretrained weights a model was built on."""

    name: str
    revision: str | None
    sha256: str
    architecture: Architecture


@dataclasses.dataclass(frozen=True)
class Blueprint:
    config: Config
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

    def max_length(self, side: Side) -> int:
        """The config's limit, or less if the backbone has fewer positions."""
        first = self.config.decoder.first_position if side == "decoder" else 0
        room = self.backbones[side].architecture.positions - self.tokenizers[side].markers - first
        if side == "encoder" and self.config.encoder.round_trip:
            return room
        return min(self.config.max_length, room)

    @property
    def wide_sides(self) -> list[Side]:
        """The transformers whose products cost enough that saving some is worth more shapes."""
        networks = {side: backbone.architecture for side, backbone in self.backbones.items()}
        return [side for side, x in networks.items() if x.width >= _WIDE and not x.recurrent]

    def describe(self, side: Side) -> str:
        backbone, settings = self.backbones[side], getattr(self.config, side)
        whole = backbone.architecture
        if side == "encoder" and settings.shared:
            return "encoder: the decoder's network"
        if whole.recurrent:
            return f"{side}: a new LSTM of {whole.layers} x {whole.head_width} cells"
        layers = f"{settings.shortened(whole).layers} of {whole.layers} layers"
        pooling = f", pooling {whole.sentence_pipeline}" if whole.sentence_pipeline else ""
        return f"{side}: {backbone.name}, {layers}, tuning {settings.tuning}{pooling}"

    def tokenize(self, texts: Sequence[str], side: Side) -> TokenRows:
        if side == "decoder" or not self.config.encoder.round_trip:
            return self.tokenizers[side].encode(texts, self.max_length(side))
        left, cut = self.tokenizers["decoder"].round_trip(texts, self.max_length("decoder"))
        rows = self.tokenizers[side].encode(left, self.max_length(side))
        return dataclasses.replace(rows, cut=rows.cut | cut)

    def report_cut(self, rows: Mapping[Side, TokenRows]) -> int:
        """Warns about the sentences that lost their end on any side, and counts them."""
        cut = functools.reduce(lambda a, b: a | b, (tokens.cut for tokens in rows.values()))
        if count := int(cut.sum()):
            self.warn_of_cut(count, len(cut), int(cut.argmax()), list(rows))
        return count

    def warn_of_cut(self, count: int, total: int, first: int, sides: Sequence[Side]) -> None:
        limit = min(self.config.max_length, *map(self.max_length, sides))
        log.warning(
            f"{count:,} of {total:,} sentences are longer than the limit of {limit} tokens "
            f"(max_length) and were truncated; the first is sentence {first + 1:,}"
        )

    @functools.cached_property
    def skeleton(self) -> Skeleton[Autoencoder]:
        return Skeleton.of(self._build)

    def _build(self, rngs: nnx.Rngs) -> Autoencoder:
        config, start = self.config, self.tokenizers["decoder"].start
        assert start is not None
        # The order of building decides which random numbers each part starts from.
        encoder = None
        if not config.encoder.shared:
            architecture = self.backbones["encoder"].architecture
            encoder = config.encoder.build(architecture, self.precision, rngs)
        decoder = config.decoder.build(
            self.backbones["decoder"].architecture, start, self.precision, rngs
        )
        encoder = encoder or PooledEncoder(config.encoder, decoder.backbone, rngs)
        states, steered = len(encoder.states), decoder.backbone.architecture
        latent = config.bottleneck.latent_size(states)
        injections = {
            part.kind: part.build(latent, steered, self.precision, rngs)
            for part in config.injections
        }
        bottleneck = config.bottleneck.build(encoder.width, states, rngs)
        return Autoencoder(encoder, bottleneck, injections, decoder)

    @functools.cached_property
    def pretrained_names(self) -> frozenset[str]:
        """The weights whose first values come from a backbone."""
        pretrained = (side for side in SIDES if not self.backbones[side].architecture.recurrent)
        prefixes = tuple(f"{side}/backbone/" for side in pretrained)
        names = self.skeleton.variables
        return frozenset(n for n in names if n.startswith(prefixes) and "/lora_" not in n)
