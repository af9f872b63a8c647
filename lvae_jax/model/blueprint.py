"""All that is needed to build an autoencoder but its weights."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from flax import nnx
from jaxtyping import Int

from lvae_jax.backbones.architecture import Architecture, Side
from lvae_jax.base.errors import InputError
from lvae_jax.bottlenecks.attributed import Attributed
from lvae_jax.bottlenecks.bottleneck import LatentSpace
from lvae_jax.bottlenecks.ordered import Ordered, OrderedSpace
from lvae_jax.bottlenecks.role_groups import RoleGroups
from lvae_jax.bottlenecks.semantic import FORMS, Semantic, SemanticSpace
from lvae_jax.bottlenecks.two_groups import TwoGroups
from lvae_jax.conditions.condition import Conditioner, OnTags, Sizes
from lvae_jax.conditions.given import Given
from lvae_jax.conditions.prompted import Prompted
from lvae_jax.data.tags import PAST_END, TagReader, WordTags, tag_rows
from lvae_jax.data.tokens import TokenRows
from lvae_jax.decoders.causal import CausalDecoder
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.injections.injection import Injector
from lvae_jax.injections.pointer import Pointer
from lvae_jax.injections.remainder import Remainder, Telling
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.base_blueprint import BaseBlueprint, Unreadable
from lvae_jax.model.config import Config
from lvae_jax.model.grouped import GroupedAutoencoder
from lvae_jax.model.ordered import OrderedAutoencoder, as_tags
from lvae_jax.model.semantic import SemanticAutoencoder
from lvae_jax.model.split import SplitAutoencoder
from lvae_jax.nn.word_starts import WordStarts
from lvae_jax.objectives.term import Supervised
from lvae_jax.reviewers.review import Reviewed, Vocabulary
from lvae_jax.syntax.group import Sizes as SyntaxSizes
from lvae_jax.syntax.group import SyntaxGroup
from lvae_jax.syntax.terms import Separating

SIDES: tuple[Side, Side] = ("encoder", "decoder")


def tag_reader_of(config: Config) -> TagReader | None:
    """The part that needs a tag for each word in training."""
    parts = config.bottleneck, config.condition
    return next((part for part in parts if isinstance(part, RoleGroups | OnTags)), None)


@dataclasses.dataclass(frozen=True)
class Blueprint(BaseBlueprint[Autoencoder]):
    config: Config

    def max_length(self, side: Side) -> int:
        first = self.config.decoder.first_position if side == "decoder" else 0
        room = self.backbones[side].architecture.positions - self.tokenizers[side].markers - first
        if side == "encoder" and self.config.encoder.round_trip:
            return room
        return min(self.config.max_length, room)

    def token_limit(self, side: Side) -> int:
        if side == "decoder" and self.config.encoder.round_trip:  # LangVAE counts the markers too
            markers = self.tokenizers[side].backend.num_special_tokens_to_add(False)
            return self.max_length(side) - int(markers)
        return self.max_length(side)

    def needs_every_character(self, side: Side) -> bool:
        """An ordered code and a wording are written from the decoder's tokens."""
        return side == "decoder" or not isinstance(self.config.bottleneck, Ordered | Semantic)

    def tokenize(self, texts: Sequence[str], side: Side) -> TokenRows:
        if side == "decoder" or not self.config.encoder.round_trip:
            return self.tokenizers[side].encode(texts, self.max_length(side))
        left, cut = self.tokenizers["decoder"].round_trip(texts, self.max_length("decoder"))
        rows = self.tokenizers[side].encode(left, self.max_length(side))
        return dataclasses.replace(rows, cut=rows.cut | cut)

    @property
    def tag_reader(self) -> TagReader | None:
        return tag_reader_of(self.config)

    @property
    def encodes_tags(self) -> bool:
        return isinstance(self.tag_reader, RoleGroups | Given)

    @property
    def tree_reader(self) -> SyntaxGroup | None:
        """The part that needs a sentence's tree to encode it."""
        syntax = self.config.syntax
        return syntax if isinstance(syntax, SyntaxGroup) and syntax.reads_trees else None

    def tag_ids(self, sentences: Sequence[WordTags]) -> Int[np.ndarray, "rows words"]:
        assert self.tag_reader is not None
        return tag_rows(self.tag_reader, sentences, self.max_length("decoder"))

    def spelled(self, texts: Sequence[str]) -> Int[np.ndarray, "rows tokens"] | None:
        """For an ordered code or a wording, the decoder's tokens in the form of tags."""
        if not isinstance(self.config.bottleneck, Ordered | Semantic):
            return None
        length = self.max_length("decoder") + self.tokenizers["decoder"].markers
        tokens = self.tokenize(texts, "decoder").padded(np.arange(len(texts)), length)
        return np.asarray(as_tags(tokens))

    @property
    def prompted(self) -> Prompted | None:
        return self.config.condition if isinstance(self.config.condition, Prompted) else None

    @property
    def _prompt_limit(self) -> int:
        assert self.prompted is not None
        return min(self.prompted.length, self.backbones["decoder"].architecture.positions - 1)

    def unreadable_prompts(self, prompts: Sequence[str]) -> dict[int, Unreadable]:
        """By row, the prompts that do not fit whole."""
        counts, lost = self.tokenizers["decoder"].coverage(prompts)
        found = {row: Unreadable.unspelled(prompts[row], x, "decoder") for row, x in lost.items()}
        for row in np.flatnonzero(counts > self._prompt_limit).tolist():
            found[row] = Unreadable.long(prompts[row], counts[row], self._prompt_limit, "prompt")
        return found

    def prompt_ids(self, prompts: Sequence[str]) -> Int[np.ndarray, "rows tokens"]:
        """Each begins with the start token, but an empty one is `PAST_END` throughout."""
        self.refuse_or_warn(self.unreadable_prompts(prompts), len(prompts), "prompt")
        tokenizer, most = self.tokenizers["decoder"], self._prompt_limit
        rows = np.full((len(prompts), most + 1), PAST_END, np.int32)
        for row, ids in zip(rows, tokenizer.pieces(prompts), strict=True):
            row[: len(ids) + bool(ids)] = np.array([tokenizer.start, *ids[:most]]) + 1
        return rows

    @functools.cached_property
    def _word_starts(self) -> WordStarts | None:
        return WordStarts(self.tokenizers["decoder"].word_starts()) if self.tag_reader else None

    def _build(self, rngs: nnx.Rngs) -> Autoencoder:
        network, end = self._joined(rngs), self.tokenizers["decoder"].end
        assert end is not None
        whole, vocabulary = network.bottleneck, network.decoder.backbone.architecture.vocabulary
        space = whole.semantic if isinstance(whole, TwoGroups) else whole
        for term in self.config.terms:
            if isinstance(term, Reviewed):
                network.reviewers[term.kind] = term.build(space, Vocabulary(vocabulary, end), rngs)
        return network

    def _space(self, encoder: PooledEncoder, rngs: nnx.Rngs) -> LatentSpace:
        if isinstance(bottleneck := self.config.bottleneck, Attributed):
            # A step is planned, and timed, without any labels.
            counts = self.config.attributes.counts or (2,)
            return bottleneck.build_for(counts, encoder.width, rngs)
        return bottleneck.build(encoder.width, len(encoder.states), rngs)

    def _joined(self, rngs: nnx.Rngs) -> Autoencoder:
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
        steered = decoder.backbone.architecture
        latent = config.bottleneck.latent_size(len(encoder.states))
        if isinstance(config.bottleneck, Attributed):
            latent = nnx.eval_shape(lambda: self._space(encoder, nnx.Rngs(0))).width
        for term in config.terms:
            if isinstance(term, Supervised) and term.width > latent:
                raise InputError(
                    f"terms.{term.kind} needs {term.width} dimensions, but the latent has {latent}"
                )
        if isinstance(groups := config.bottleneck, RoleGroups):
            [remainder] = config.injections
            assert isinstance(remainder, Remainder)
            assert self._word_starts is not None
            telling = Telling(remainder.gates, groups.due_size, steered, self.precision, rngs)
            space = groups.build(steered.width, 1, rngs)
            return GroupedAutoencoder(encoder, space, telling, decoder, self._word_starts)
        if isinstance(config.bottleneck, Semantic):
            return self._semantic(config.bottleneck, encoder, decoder, rngs)
        if isinstance(config.syntax, SyntaxGroup):
            return self._split(config.syntax, encoder, decoder, rngs)
        injections = self._injections({"all": slice(0, latent)}, steered, rngs)
        if isinstance(config.bottleneck, Ordered):
            ordered = OrderedSpace(config.bottleneck, encoder.width, steered.width, rngs)
            return OrderedAutoencoder(encoder, ordered, injections, decoder, Conditioner())
        bottleneck = self._space(encoder, rngs)
        sizes = Sizes(encoder.width, latent, self.max_length("decoder"), steered)
        condition = config.condition.build(sizes, self._word_starts, self.precision, rngs)
        return Autoencoder(encoder, bottleneck, injections, decoder, condition)

    def _semantic(
        self, config: Semantic, encoder: PooledEncoder, decoder: CausalDecoder, rngs: nnx.Rngs
    ) -> SemanticAutoencoder:
        steered, end = decoder.backbone.architecture, self.tokenizers["decoder"].end
        assert end is not None
        space = SemanticSpace(config, encoder.width, steered.vocabulary, end)
        injections = self._injections({"all": slice(0, space.width)}, steered, rngs)
        pointer = Pointer(steered.vocabulary, steered.width, len(FORMS), space.width, end, rngs)
        return SemanticAutoencoder(encoder, space, injections, decoder, pointer)

    def _split(
        self, syntax: SyntaxGroup, encoder: PooledEncoder, decoder: CausalDecoder, rngs: nnx.Rngs
    ) -> SplitAutoencoder:
        semantic = self._space(encoder, rngs)
        sizes = SyntaxSizes(
            encoder.width,
            semantic.size,
            self.max_length("decoder"),
            encoder.backbone.architecture,
            steered := decoder.backbone.architecture,
        )
        reader = syntax.build(sizes, rngs)
        of_form = syntax.space.build(reader.width, 1, rngs)
        space = TwoGroups(semantic, of_form, syntax.prior, syntax.width, rngs)
        injections = self._injections({"all": slice(0, space.size), **space.groups}, steered, rngs)
        terms = (term for term in self.config.terms if isinstance(term, Separating))
        judges = {term.kind: term.build(syntax, sizes, rngs) for term in terms}
        return SplitAutoencoder(encoder, reader, space, injections, decoder, judges)

    def _injections(
        self, groups: dict[str, slice], steered: Architecture, rngs: nnx.Rngs
    ) -> dict[str, tuple[Injector, slice]]:
        parts = self.config.injections
        return {part.kind: part.routed(groups, steered, self.precision, rngs) for part in parts}
