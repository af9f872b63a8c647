"""The scores of a decoder with codebook features."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from lvae_jax.nn.quantizing import usage
from lvae_jax.runtime.feature_model import FeatureRunner


def feature_scores(runner: FeatureRunner, texts: Sequence[str]) -> dict[str, float]:
    tokens, size = runner.spec.tokenize(texts, "decoder"), runner.spec.config.codebooks.size
    nll, codes = runner.read(tokens)
    counts = [np.bincount(x.ravel(), minlength=size) for x in np.concatenate(codes).swapaxes(0, 1)]
    return {
        "nll": float(nll.mean()),
        "nll_per_token": float(nll.sum() / tokens.lengths.sum()),
        **{name: float(x) for name, x in usage(jnp.asarray(np.array(counts))).items()},
    }
