"""A run's text as tokens and, once an encoder has read them, as features. Both stay on disk."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lvae_jax.base.files import cache_dir, replacing
from lvae_jax.base.notices import Tally
from lvae_jax.data.on_disk import DiskArray, DiskTexts, DiskTokens, row_blocks
from lvae_jax.data.tokens import TokenRows
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.parallel import hosts
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner

_CACHE_VERSION = 2


def tokenized(spec: ModelSpec, texts: DiskTexts) -> dict[Side, DiskTokens]:
    sides = spec.config.sides
    blocks = ({side: spec.tokenize(x, side) for side in sides} for x in texts.blocks())
    return stored_tokens(sides, blocks, len(texts))


def stored_tokens(
    sides: Sequence[Side], blocks: Iterable[Mapping[Side, TokenRows]], count: int
) -> dict[Side, DiskTokens]:
    tokens, tally = {side: DiskTokens() for side in sides}, Tally("tokenised", count)
    for rows in blocks:
        for side in sides:
            tokens[side].append(rows[side])
        tally.add(len(rows[sides[0]]))
    return tokens


def pooled_features(runner: AutoencoderRunner, tokens: DiskTokens) -> DiskArray:
    """Of the encoder as it is before training. They are kept in the cache for other runs."""
    shape = len(tokens), runner.spec.module.abstract.encoder.pooled_width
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


def encoder_facts(spec: ModelSpec) -> list[Any]:
    """All but the text that decides what an untrained encoder gives."""
    encoder = spec.module.abstract.encoder
    settings = encoder.config.to_json()
    # The same files may lie elsewhere, and the others do not touch an untrained encoder's output.
    for name in ("backbone", "whiten", "noise", "adapter_size"):
        settings.pop(name, None)
    return [
        _CACHE_VERSION,
        spec.backbones["encoder"].sha256,
        encoder.backbone.architecture.to_json(),
        spec.precision,
        settings,
        None if encoder.is_fixed else spec.config.training.seed,
    ]


def _key(runner: AutoencoderRunner, tokens: DiskTokens) -> str:
    digest = hashlib.sha256(json.dumps(encoder_facts(runner.spec)).encode())
    for name in sorted(name for name in runner.weights if name.startswith("encoder/stages/")):
        digest.update(np.asarray(runner.layout.fetch(runner.weights[name])).tobytes())
    for block in row_blocks(len(tokens)):
        rows = tokens[block]
        digest.update(rows.lengths.tobytes() + rows.ids.tobytes())
    return digest.hexdigest()
