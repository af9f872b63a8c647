"""A config resolved against its backbones: all that is needed to build a model but its weights."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import jax
from flax import nnx

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.sources import Side, Source, open_source
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.base.settings import Settings
from lvae_jax.data.tokens import TokenRows
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.config import Config
from lvae_jax.nn.device import faster_precision
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.weights import Frozen, Skeleton, Weights
from lvae_jax.parallel.mesh import Layout

SIDES: tuple[Side, Side] = ("encoder", "decoder")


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

    @classmethod
    def resolve(cls, config: Config, texts: Sequence[str]) -> "Blueprint":
        """Finds the backbones, downloading them if need be."""
        sources = {side: open_source(getattr(config, side).backbone, side) for side in SIDES}
        backbones = {
            side: Backbone(
                name=source.name,
                revision=source.revision,
                architecture=source.architecture(),
                sha256=source.content_hash(),
            )
            for side, source in sources.items()
        }
        tokenizers = {side: source.tokenizer(texts) for side, source in sources.items()}
        precision = config.training.precision
        return cls(
            config, faster_precision() if precision == "auto" else precision, backbones, tokenizers
        )

    def __post_init__(self) -> None:
        # XLA does not check an index against its table, so this must be settled here.
        for side, backbone in self.backbones.items():
            size, rows = self.tokenizers[side].size, backbone.architecture.vocabulary
            if size > rows:
                raise InputError(
                    f"{backbone.name}: the tokenizer has {size} ids, but the model only {rows}"
                )
            if self.max_length(side) < 1:
                raise InputError(f"{backbone.name}: the {side} has no position left for any text")

    def max_length(self, side: Side) -> int:
        """The config's limit, or less if the backbone has fewer positions."""
        first = self.config.decoder.first_position if side == "decoder" else 0
        room = self.backbones[side].architecture.positions - self.tokenizers[side].markers - first
        return min(self.config.max_length, room)

    def describe(self, side: Side) -> str:
        backbone, settings = self.backbones[side], getattr(self.config, side)
        used, layers = (
            settings.shortened(backbone.architecture).layers,
            backbone.architecture.layers,
        )
        return f"{side}: {backbone.name}, {used} of {layers} layers, tuning {settings.tuning}"

    def tokenize(self, texts: Sequence[str], side: Side) -> TokenRows:
        return self.tokenizers[side].encode(texts, self.max_length(side))

    def report_cut(self, rows: Mapping[Side, TokenRows]) -> int:
        """Warns about the sentences that lost their end on any side, and counts them."""
        cut = functools.reduce(lambda a, b: a | b, (tokens.cut for tokens in rows.values()))
        if count := int(cut.sum()):
            limit = min(self.max_length(side) for side in rows)
            log.warning(
                f"{count:,} of {len(cut):,} sentences are longer than the limit of {limit} tokens "
                f"(max_length) and were truncated; the first is sentence {cut.argmax() + 1:,}"
            )
        return count

    @functools.cached_property
    def skeleton(self) -> Skeleton[Autoencoder]:
        return Skeleton.of(self._build)

    def _build(self, rngs: nnx.Rngs) -> Autoencoder:
        config, start = self.config, self.tokenizers["decoder"].start
        assert start is not None
        encoder = config.encoder.build(self.backbones["encoder"].architecture, self.precision, rngs)
        decoder = config.decoder.build(
            self.backbones["decoder"].architecture, start, self.precision, rngs
        )
        injections = {
            part.kind: part.build(
                config.bottleneck.size, decoder.backbone.architecture, self.precision, rngs
            )
            for part in config.injections
        }
        return Autoencoder(
            encoder, config.bottleneck.build(encoder.width, rngs), injections, decoder
        )

    @functools.cached_property
    def pretrained_names(self) -> frozenset[str]:
        """The weights whose first values come from a backbone."""
        names = self.skeleton.variables
        return frozenset(name for name in names if "/backbone/" in name and "/lora_" not in name)

    def frozen_weights(self, layout: Layout) -> Weights:
        return self._read_pretrained(self.skeleton.shapes(Frozen), layout)

    def initial_trained_weights(self, layout: Layout) -> Weights:
        shapes = self.skeleton.shapes(nnx.Param)
        pretrained = {name: shapes[name] for name in shapes if name in self.pretrained_names}
        new = [name for name in shapes if name not in pretrained]
        drawn = self.skeleton.initial(jax.random.key(self.config.training.seed), new)
        return layout.place_weights(drawn) | self._read_pretrained(pretrained, layout)

    def _read_pretrained(
        self, shapes: Mapping[str, jax.ShapeDtypeStruct], layout: Layout
    ) -> Weights:
        weights = {}
        for side in SIDES:
            prefix = f"{side}/backbone/"
            wanted = {n.removeprefix(prefix): s for n, s in shapes.items() if n.startswith(prefix)}
            if wanted:
                architecture = self.backbones[side].architecture
                for name, array in self._verified_source(side).weights(architecture, wanted):
                    weights[prefix + name] = jax.device_put(array, layout.for_weight(array.shape))
        return weights

    def _verified_source(self, side: Side) -> Source:
        backbone = self.backbones[side]
        source = open_source(backbone.name, side, backbone.revision)
        if source.content_hash() != backbone.sha256:
            raise InputError(
                f"{backbone.name}: these are not the {side} weights that the model was trained "
                f"with (their SHA-256 was {backbone.sha256})"
            )
        return source
