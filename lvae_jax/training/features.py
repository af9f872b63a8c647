"""An encoder's pooled features, computed once and kept on disk."""

import hashlib
import json

import numpy as np
from jaxtyping import Float

from lvae_jax.base.files import cache_dir, replacing
from lvae_jax.data.tokens import TokenRows
from lvae_jax.model.runner import Runner

_CACHE_VERSION = 1


def pooled_features(runner: Runner, tokens: TokenRows) -> Float[np.ndarray, "rows pooled"]:
    """Of the encoder as it was pretrained. The array is mapped from the cache, not held."""
    path = cache_dir("features") / f"{_key(runner, tokens)}.npy"
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError):  # not there yet, or damaged
        pass
    encoder = runner.blueprint.skeleton.abstract.encoder
    with replacing(path) as temporary:
        shape = (len(tokens), encoder.pooled_width)
        features = np.lib.format.open_memmap(temporary, "w+", np.float32, shape)
        for rows, pooled in runner.pooled(tokens):
            features[rows] = pooled
        features.flush()
    return np.lib.format.open_memmap(path, mode="r")


def _key(runner: Runner, tokens: TokenRows) -> str:
    blueprint, encoder = runner.blueprint, runner.blueprint.config.encoder
    facts = [
        _CACHE_VERSION,
        blueprint.backbones["encoder"].sha256,
        blueprint.skeleton.abstract.encoder.backbone.architecture.to_json(),
        blueprint.precision,
        encoder.pooling,
        encoder.states,
        len(tokens),
    ]
    digest = hashlib.sha256(json.dumps(facts).encode())
    digest.update(tokens.lengths.tobytes())
    digest.update(tokens.ids.tobytes())
    return digest.hexdigest()
