"""From a config to a `Blueprint`: finds the backbones, downloading them if need be."""

from collections.abc import Iterable

from lvae_jax.backbones.architecture import LSTM, Side
from lvae_jax.backbones.locations import canonical_name, is_built_in
from lvae_jax.backbones.sources import lstm_architecture, open_source, with_own_pooling
from lvae_jax.backbones.tokenizer import Tokenizer
from lvae_jax.backbones.tokenizer_sources import learn_tokenizer
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.model.blueprint import SIDES, Backbone, Blueprint
from lvae_jax.model.config import Config
from lvae_jax.nn.device import faster_precision


def resolve(config: Config, texts: Iterable[str]) -> Blueprint:
    """A backbone without a tokenizer learns one from `texts`, which may be read twice."""
    encoder, decoder = config.encoder, config.decoder
    if encoder.shared and canonical_name(encoder.backbone) != canonical_name(decoder.backbone):
        raise InputError(
            f"encoder.shared needs one backbone, not {encoder.backbone} and {decoder.backbone}"
        )
    sides = SIDES[1:] if encoder.shared else SIDES
    found = {side: _backbone(config, side, texts) for side in sides}
    found.setdefault("encoder", found["decoder"])
    backbones = {side: found[side][0] for side in SIDES}
    if encoder.pooling == "pooler" and not backbones["encoder"].architecture.has_pooler:
        log.info(f"{encoder.backbone} has no pooler, so the mean of its states is used")
    precision = config.training.precision
    return Blueprint(
        config,
        faster_precision() if precision == "auto" else precision,
        backbones,
        {side: found[side][1] for side in SIDES},
    )


def _backbone(config: Config, side: Side, texts: Iterable[str]) -> tuple[Backbone, Tokenizer]:
    settings = getattr(config, side)
    if settings.backbone == LSTM and is_built_in(LSTM):
        tokenizer = learn_tokenizer(texts, settings.lstm.vocabulary, side)
        both_ways = side == "encoder" and settings.bidirectional
        architecture = lstm_architecture(settings.lstm, tokenizer.size, side, both_ways)
        return Backbone(name=LSTM, revision=None, sha256="", architecture=architecture), tokenizer
    source = open_source(settings.backbone, side)
    architecture = source.architecture()
    if side == "encoder":
        architecture = with_own_pooling(source, architecture, settings.pooling == "own")
    backbone = Backbone(
        name=source.name,
        revision=source.revision,
        architecture=architecture,
        sha256=source.content_hash(),
    )
    return backbone, source.tokenizer(texts)
