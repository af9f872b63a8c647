"""Decoding of a semantic latent, checked by encoding the result.

A greedy decoder can skip a clause, and between sentences it settles for a vague one. Both show
when its sentence is encoded again, so other candidates are then drawn and compared.
"""

import numpy as np
from jaxtyping import Bool, Float

from lvae_jax.models.bottlenecks.semantic import SemanticSpace
from lvae_jax.models.generation import Decoding
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.text_rows import TextRows, tokenized_rows

_DRAWS, _DRAWING = 7, Decoding(temperature=0.65)
# In nats a token, chosen on the validation cases of `lvae meaning`.
_MEANING_WEIGHT, _FORM_WEIGHT, _TOKEN_WEIGHT = 6.0, 0.5, 0.3
_SAME = 0.25  # a squared distance, to which one wrong token or form adds at least 1


def decode_reranked(runner: AutoencoderRunner, z: Latents, seed: int, text: TextRows) -> list[str]:
    """The greedy sentence if it has z's form and wording, or else the best of several candidates.

    A candidate that has them wins. The others are ranked by their loss a token, and by how well
    each of their groups agrees with z's. Every row makes the same draws, so none depends on its
    batch.
    """
    texts = runner.decode(z, Decoding(), text=text)
    is_same, _ = _agreement(runner, texts, z)
    if not len(rows := np.flatnonzero(~is_same)):
        return texts
    repeated, draws = np.repeat(rows, _DRAWS), np.tile(np.arange(_DRAWS), len(rows))
    expected = np.array([len(texts[row]) for row in repeated])
    drawn = runner.decode(z[repeated], _DRAWING, seed, expected=expected, draws=draws)
    found = [*((row, texts[row]) for row in rows), *zip(repeated, drawn, strict=True)]
    owners, candidates = map(list, zip(*dict.fromkeys(found), strict=True))
    is_same, agreement = _agreement(runner, candidates, z[owners])
    targets = runner.spec.tokenize(candidates, "decoder")
    scores = np.where(
        is_same,
        np.inf,
        agreement - runner.nll(TextRows(target=targets), z[owners]) / targets.lengths,
    )
    for index in np.argsort(-scores, kind="stable")[::-1]:  # so that a row's best is written last
        texts[owners[index]] = candidates[index]
    return texts


def _agreement(
    runner: AutoencoderRunner, texts: list[str], z: Latents
) -> tuple[Bool[np.ndarray, " rows"], Float[np.ndarray, " rows"]]:
    """Whether each text has its row's form and wording, and a score of how near it comes."""
    spec = runner.spec
    space = spec.module.abstract.bottleneck
    assert isinstance(space, SemanticSpace)
    own = runner.means(tokenized_rows(spec, texts))
    both = np.array([own, z], np.float64) / space.unit
    meanings, forms, wordings = (both[..., span] for span in space.groups.values())
    forms, wordings = forms / space.config.form_length, wordings / space.config.token_length
    form_gap, wording_gap = (np.square(x[0] - x[1]).sum(axis=1) for x in (forms, wordings))
    lengths = np.maximum(np.linalg.norm(meanings, axis=-1), 1e-6)
    cosine = meanings.prod(axis=0).sum(axis=1) / lengths.prod(axis=0)
    shared_tokens = wordings[..., : space.code.bag_size].prod(axis=0).sum(axis=1)
    score = _MEANING_WEIGHT * cosine - _FORM_WEIGHT * form_gap + _TOKEN_WEIGHT * shared_tokens
    return form_gap + wording_gap < _SAME, score
