"""Decoding of a semantic latent, checked by encoding the result.

A greedy decoder can skip a clause, and between sentences it settles for a vague one. Both show
when its sentence is encoded again, so other candidates are then drawn and compared. All that
they are compared with is read from the vector itself.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float

from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.models.bottlenecks.semantic import SemanticSpace
from lvae_jax.models.functional import Functional
from lvae_jax.models.generation import Decoding
from lvae_jax.nn.wording import Candidates, split_wording
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.text_rows import TextRows, tokenized_rows

_DRAWS, _MIXTURE_DRAWS, _DRAWING = 7, 23, Decoding(temperature=0.65)
# In nats a token, chosen on the validation cases of `lvae meaning`.
_MEANING_WEIGHT, _FORM_WEIGHT, _TOKEN_WEIGHT = 6.0, 0.5, 0.3
_SAME = 0.25  # a squared distance, to which one wrong token or form adds at least 1
_NEARNESS_WEIGHT, _ANY_NEARNESS, _LOSS_WEIGHT = 1.5, 0.1, 0.2
_NEARLY_ALL = 0.85


class SentenceMixture(NamedTuple):
    """Two sentences whose wordings a vector is the weighted mean of. The heavier comes first."""

    texts: tuple[str, str]
    shares: tuple[float, float]

    def is_nearly(self, text: str) -> bool:
        return self.shares[0] >= _NEARLY_ALL and text == self.texts[0]


def decode_reranked(runner: AutoencoderRunner, z: Latents, seed: int, text: TextRows) -> list[str]:
    """The greedy sentence if it has z's form and wording, or else the best of several candidates.

    Every row makes the same draws, so none depends on its batch.
    """
    texts = runner.decode(z, Decoding(), text=text)
    is_same, _ = _agreement(runner, texts, z)
    if not (rows := np.flatnonzero(~is_same).tolist()):
        return texts
    mixtures = dict(zip(rows, _mixtures(runner, z[rows]), strict=True))
    # Close to one end of a path, that end is the right sentence.
    if not (rows := [row for row, x in mixtures.items() if not (x and x.is_nearly(texts[row]))]):
        return texts
    counts = [_MIXTURE_DRAWS if mixtures[row] else _DRAWS for row in rows]
    repeated, draws = np.repeat(rows, counts), np.concatenate(list(map(np.arange, counts)))
    expected = np.array([len(texts[row]) for row in repeated])
    drawn = runner.decode(z[repeated], _DRAWING, seed, expected=expected, draws=draws)
    greedy = [(row, texts[row]) for row in rows]
    found = list(dict.fromkeys([*greedy, *zip(repeated.tolist(), drawn, strict=True)]))
    found.sort(key=lambda pair: mixtures[pair[0]] is None)
    mixed = [(mixture, x) for row, x in found if (mixture := mixtures[row])]
    scores = _mixture_scores(runner, mixed) if mixed else []
    if others := found[len(mixed) :]:
        scores += _scores(runner, [x for _, x in others], z[[row for row, _ in others]])
    for index in np.argsort(-np.array(scores), kind="stable")[::-1]:  # a row's best is written last
        row, candidate = found[index]
        texts[row] = candidate
    return texts


def _scores(runner: AutoencoderRunner, texts: list[str], z: Latents) -> list[float]:
    """A text with z's form and wording wins. The others are ranked by agreement and by loss."""
    is_same, agreement = _agreement(runner, texts, z)
    targets = runner.spec.tokenize(texts, "decoder")
    loss = runner.nll(TextRows(target=targets), z) / targets.lengths
    return np.where(is_same, np.inf, agreement - loss).tolist()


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


def _mixture_scores(
    runner: AutoencoderRunner, pairs: Sequence[tuple[SentenceMixture, str]]
) -> list[float]:
    """Of candidates, each with its mixture: about both sentences, and as fluent as they are.

    The cosine with a mean of two vectors is highest at either end. The geometric mean of the
    cosines with each, which is used here, is highest for a sentence that has something of both.
    """
    texts = list(dict.fromkeys(x for mixture, text in pairs for x in (text, *mixture.texts)))
    places = {text: place for place, text in enumerate(texts)}
    rows = np.array([[places[x] for x in (text, *mixture.texts)] for mixture, text in pairs])
    tokens = tokenized_rows(runner.spec, texts)
    assert tokens.source is not None
    assert tokens.target is not None
    meanings = normalize_rows(runner.pooled(tokens.source))[rows]
    cosines = (meanings[:, :1] * meanings[:, 1:]).sum(axis=2).clip(0) + _ANY_NEARNESS
    nearness = (np.array([mixture.shares for mixture, _ in pairs]) * np.log(cosines)).sum(axis=1)
    losses = (runner.pretrained_nll(tokens.target) / tokens.target.lengths)[rows]
    excess = (losses[:, 0] - losses[:, 1:].max(axis=1)).clip(0)
    is_sound = [not _rambles(text, mixture.texts) for mixture, text in pairs]
    scores = _NEARNESS_WEIGHT * nearness - excess - _LOSS_WEIGHT * losses[:, 0]
    return np.where(is_sound, scores, scores - 100).tolist()


def _rambles(text: str, sources: Sequence[str]) -> bool:
    """A sentence could be near both ends by saying all of them, and fluent by repeating itself."""
    pairs = list(itertools.pairwise(words := text.casefold().split()))
    return len(set(pairs)) < len(pairs) or len(words) > 1.25 * max(len(x.split()) for x in sources)


def _mixtures(runner: AutoencoderRunner, z: Latents) -> list[SentenceMixture | None]:
    found = runner.map(
        Functional.apply, np.zeros(len(z), int), lambda x: (z[x],), method=_recovered
    )
    tokenizer, mixtures = runner.spec.tokenizers["decoder"], list[SentenceMixture | None]()
    assert tokenizer.end is not None
    for row in zip(*found, strict=True):
        if (split := split_wording(Candidates(*row), tokenizer.end)) is None:
            mixtures.append(None)
            continue
        [first], [second] = (tokenizer.decode(np.array([ids])) for ids in split[0])
        mixtures.append(SentenceMixture((first, second), (1 - split[1], split[1])))
    return mixtures


def _recovered(network: Any, z: Float[Array, "batch latent"]) -> Candidates:
    return network.bottleneck.candidates(z)
