"""A run's text as tokens and, once an encoder has read them, as features. Both stay on disk."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.files import cache_dir, replacing
from lvae_jax.base.notices import Tally
from lvae_jax.data.on_disk import DiskArray, DiskTexts, DiskTokens, row_blocks
from lvae_jax.data.tokens import TokenRows
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.feature_network import FeatureBlueprint
from lvae_jax.model.runner import Runner
from lvae_jax.parallel import hosts

_CACHE_VERSION = 2


def tokenized(blueprint: Blueprint | FeatureBlueprint, texts: DiskTexts) -> dict[Side, DiskTokens]:
    sides = blueprint.config.sides
    blocks = ({side: blueprint.tokenize(x, side) for side in sides} for x in texts.blocks())
    return stored_tokens(sides, blocks, len(texts))


def stored_tokens(
    sides: Sequence[Side], blocks: Iterable[Mapping[Side, TokenRows]], count: int
) -> dict[Side, DiskTokens]:
    tokens, tally = {side: DiskTokens() for side in sides}, Tally("tokenised", count)
    for rows in blocks:
        for side in sides:
            tokens[side].append(rows[side])
        tally.add(len(rows["decoder"]))
    return tokens


def pooled_features(runner: Runner, tokens: DiskTokens) -> DiskArray:
    """Of the encoder as it is before training. They are kept in the cache for other runs."""
    shape = len(tokens), runner.blueprint.skeleton.abstract.encoder.pooled_width
    tally = Tally("encoded", len(tokens))
    blocks = (runner.pooled(tokens[block], tally) for block in row_blocks(len(tokens)))
    return cached_rows(_key(runner, tokens), np.float32, shape, blocks)


def cached_rows(
    key: str, dtype: DTypeLike, shape: tuple[int, int], blocks: Iterable[np.ndarray]
) -> DiskArray:
    """`blocks` is read only if the cache has no whole array under `key`."""
    path, found = cache_dir("features") / f"{key}.{np.dtype(dtype).name}", None
    with contextlib.suppress(OSError):
        found = DiskArray(dtype, shape[1:], path)
    # The hosts encode together, so all must unless none needs to.
    if all(hosts.exchanged(found is not None and len(found) == shape[0], "finding features")):
        assert found is not None
        return found
    with replacing(path) as temporary, temporary.open("wb") as file:
        for block in blocks:
            block.astype(dtype, copy=False).tofile(file)
    return DiskArray(dtype, shape[1:], path)


def encoder_facts(blueprint: BaseBlueprint[Any]) -> list[Any]:
    """All but the text that decides what an untrained encoder gives."""
    encoder = blueprint.skeleton.abstract.encoder
    settings = encoder.config.to_json()
    # The same files may lie elsewhere, and the others do not touch an untrained encoder's output.
    for name in ("backbone", "whiten", "noise", "adapter_size"):
        settings.pop(name, None)
    return [
        _CACHE_VERSION,
        blueprint.backbones["encoder"].sha256,
        encoder.backbone.architecture.to_json(),
        blueprint.precision,
        settings,
        None if encoder.is_fixed else blueprint.config.training.seed,
    ]


def _key(runner: Runner, tokens: DiskTokens) -> str:
    digest = hashlib.sha256(json.dumps(encoder_facts(runner.blueprint)).encode())
    for name in sorted(name for name in runner.weights if name.startswith("encoder/stages/")):
        digest.update(np.asarray(runner.layout.fetch(runner.weights[name])).tobytes())
    for block in row_blocks(len(tokens)):
        rows = tokens[block]
        digest.update(rows.lengths.tobytes() + rows.ids.tobytes())
    return digest.hexdigest()
