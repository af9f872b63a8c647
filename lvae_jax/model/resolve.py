"""From a config to a `Blueprint`: finds the backbones, downloading them if need be."""

import dataclasses
from collections.abc import Callable, Iterable

from lvae_jax.backbones.architecture import LSTM, Side
from lvae_jax.backbones.characters import with_characters
from lvae_jax.backbones.descriptions import described
from lvae_jax.backbones.identity import Backbone
from lvae_jax.backbones.locations import canonical_name, is_built_in, is_lstm, locate
from lvae_jax.backbones.sentence_pipeline import has_sentence_pipeline
from lvae_jax.backbones.sentence_settings import max_seq_length, similarity_name
from lvae_jax.backbones.sources import lstm_architecture, open_source, with_own_pooling
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.backbones.tokenizer_sources import learn_tokenizer, with_default_prompt
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.encoders.pooled import Encoder
from lvae_jax.model.blueprint import SIDES, Blueprint
from lvae_jax.model.config import AnyConfig, Config, FeatureConfig, SequenceConfig, TaskConfig
from lvae_jax.model.feature_network import FeatureBlueprint
from lvae_jax.model.sequence_blueprint import SequenceBlueprint
from lvae_jax.model.task import TaskBlueprint
from lvae_jax.nn.device import faster_precision
from lvae_jax.nn.precision import Precision

Found = tuple[Backbone, Tokenizer]


def resolve(config: Config, texts: Iterable[str]) -> Blueprint:
    """A backbone without a tokenizer learns one from `texts`, which may be read again."""

    def find(side: Side) -> Found:
        backbone, tokenizer = _backbone(config, side, texts)
        if config.encoder.round_trip:  # LangVAE's weights were trained with the tokens as they are
            return backbone, tokenizer
        return backbone, with_characters(tokenizer, texts, verbatim=side == "decoder")

    return _assembled(config, find)


def resolve_task(config: TaskConfig, texts: Iterable[str]) -> TaskBlueprint:
    backbone, tokenizer = _backbone(config, "encoder", texts)
    return TaskBlueprint(config, _precision(config), {"encoder": backbone}, {"encoder": tokenizer})


def resolve_published(config: TaskConfig) -> TaskBlueprint:
    """Of an encoder that is used as it is, and so reads as many tokens as its folder says."""
    blueprint = resolve_task(config, ())
    backbone = blueprint.backbones["encoder"]
    if is_built_in(backbone.name):
        return blueprint
    folder, _ = locate(backbone.name, backbone.revision)
    if (name := similarity_name(folder)) != "cosine":
        log.info(f"{backbone.name} was made for the similarity {name!r}; ours is always the cosine")
    positions = backbone.architecture.positions
    length = min(max_seq_length(folder) or positions, positions)
    if (room := length - blueprint.tokenizers["encoder"].markers) < 1:
        raise InputError(f"{backbone.name}: max_seq_length={length} leaves no room for any text")
    return dataclasses.replace(blueprint, config=dataclasses.replace(config, max_length=room))


def resolve_sequence(config: SequenceConfig, texts: Iterable[str]) -> SequenceBlueprint:
    return SequenceBlueprint(config, _precision(config), *_spelling_all(config, texts))


def resolve_features(config: FeatureConfig, texts: Iterable[str]) -> FeatureBlueprint:
    return FeatureBlueprint(config, _precision(config), *_spelling_all(config, texts))


def _spelling_all(
    config: AnyConfig, texts: Iterable[str]
) -> tuple[dict[Side, Backbone], dict[Side, Tokenizer]]:
    found = {side: _backbone(config, side, texts) for side in config.sides}
    # One backbone on both sides must split a sentence alike on both, for decoding in lockstep.
    decoder = found["decoder"][0].name
    return (
        {side: backbone for side, (backbone, _) in found.items()},
        {
            side: with_characters(tokenizer, texts, verbatim=backbone.name == decoder)
            for side, (backbone, tokenizer) in found.items()
        },
    )


def outline(config: Config, texts: Iterable[str]) -> Blueprint:
    """From the backbones' descriptions: sizes without weights, and tokenizers learned anew."""
    return _assembled(config, lambda side: _outlined(config, side, texts))


def outline_sequence(config: SequenceConfig) -> SequenceBlueprint:
    found = {side: _outlined(config, side, []) for side in SIDES}
    backbones, tokenizers = {x: found[x][0] for x in SIDES}, {x: found[x][1] for x in SIDES}
    return SequenceBlueprint(config, _precision(config), backbones, tokenizers)


def _outlined(config: AnyConfig, side: Side, texts: Iterable[str]) -> Found:
    if is_lstm(name := getattr(config, side).backbone):
        backbone, tokenizer = _backbone(config, side, texts)
        most = getattr(config, side).lstm.vocabulary
        architecture = dataclasses.replace(backbone.architecture, vocabulary=most)
    else:
        architecture = described(name, side)
        tokenizer = learn_tokenizer(texts, architecture.vocabulary, side)
    return Backbone(name=name, revision=None, sha256="", architecture=architecture), tokenizer


def _assembled(config: Config, find: Callable[[Side], Found]) -> Blueprint:
    encoder, decoder = config.encoder, config.decoder
    if encoder.shared and canonical_name(encoder.backbone) != canonical_name(decoder.backbone):
        raise InputError(
            f"encoder.shared needs one backbone, not {encoder.backbone} and {decoder.backbone}"
        )
    sides = SIDES[1:] if encoder.shared else SIDES
    found = {side: find(side) for side in sides}
    found.setdefault("encoder", found["decoder"])
    backbones = {side: found[side][0] for side in SIDES}
    if encoder.pooling == "pooler" and not backbones["encoder"].architecture.has_pooler:
        log.info(f"{encoder.backbone} has no pooler, so the mean of its states is used")
    tokenizers = {side: found[side][1] for side in SIDES}
    return Blueprint(config, _precision(config), backbones, tokenizers)


def _precision(config: AnyConfig) -> Precision:
    precision = config.training.precision
    return faster_precision() if precision == "auto" else precision


def _backbone(config: AnyConfig, side: Side, texts: Iterable[str]) -> Found:
    settings = getattr(config, side)
    if is_lstm(settings.backbone):
        tokenizer = learn_tokenizer(texts, settings.lstm.vocabulary, side)
        both_ways = side == "encoder" and settings.bidirectional
        architecture = lstm_architecture(settings.lstm, tokenizer.size, side, both_ways)
        return Backbone(name=LSTM, revision=None, sha256="", architecture=architecture), tokenizer
    source = open_source(settings.backbone, side)
    architecture = source.architecture()
    own_pooling = isinstance(settings, Encoder) and settings.pooling == "own"
    if isinstance(settings, Encoder):
        architecture = with_own_pooling(source, architecture, own_pooling)
    tokenizer = source.tokenizer(texts)
    if own_pooling and source.folder and has_sentence_pipeline(source.folder):
        tokenizer = with_default_prompt(tokenizer, source.folder)
    backbone = Backbone(
        name=source.name,
        revision=source.revision,
        architecture=architecture,
        sha256=source.content_hash(),
    )
    return backbone, tokenizer
