"""CODWOE's scores (Mickus et al. 2022) for reverse dictionaries and for written definitions."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.metrics.text import bleu1
from lvae_jax.metrics.word_movers import transport_cost

_COSINES_AT_ONCE = 1 << 23  # 64 MiB
_TIE = 1e-12  # equal cosines come out of a matrix product with different last bits
_BLEU_ORDERS = (1, 2, 3, 4)
_SMOOTHING_DIVISOR = 5  # Chen and Cherry's K


def lookup_scores(
    predicted: Float[np.ndarray, "rows width"], targets: Float[np.ndarray, "rows width"]
) -> dict[str, float]:
    """`mse` over all elements, mean `cosine`, and mean `rank`, from 1 / rows (best) to 1.

    A rank is the share of all targets whose cosine to the prediction is at least the true
    target's, so ties and duplicates count against it. A zero vector has cosine 0 to everything.
    """
    predicted, targets = _vectors(predicted, "predicted"), _vectors(targets, "targets")
    if predicted.shape != targets.shape:
        raise InputError(f"predicted has shape {predicted.shape}, but targets {targets.shape}")
    mse = float(np.mean((predicted - targets) ** 2))
    predicted, targets = normalize_rows(predicted), normalize_rows(targets)
    own = np.einsum("ij,ij->i", predicted, targets)
    rows = len(targets)
    step = max(1, _COSINES_AT_ONCE // rows)
    as_near = sum(
        int(np.count_nonzero(predicted[i : i + step] @ targets.T >= own[i : i + step, None] - _TIE))
        for i in range(0, rows, step)
    )
    return {"mse": mse, "cosine": float(own.clip(-1, 1).mean()), "rank": as_near / rows**2}


def sense_bleu(hypothesis: str, reference: str, *, smoothed: bool = True) -> float:
    """Sentence BLEU-4 on whitespace tokens; 0 to 1.

    Smoothed by Chen and Cherry's (2014) method 4, as in CODWOE's scorer, which however passes
    the two sentences in the other order. Unsmoothed, it is 0 unless they share four words in a row.
    """
    said, wanted = hypothesis.split(), reference.split()
    log_precision, misses = 0.0, 0
    for order in _BLEU_ORDERS:
        grams = _ngrams(said, order)
        matches: float = (grams & _ngrams(wanted, order)).total()
        if not matches:
            if order == 1 or not smoothed:
                return 0.0
            if len(said) == 1:  # nltk, which the scorer calls, scores a lone word as a unigram
                break
            misses += 1
            matches = math.log(len(said)) / (_SMOOTHING_DIVISOR * 2**misses)
        log_precision += math.log(matches / max(grams.total(), 1))
    log_brevity = min(0.0, 1 - len(wanted) / len(said))
    return math.exp(log_brevity + log_precision / len(_BLEU_ORDERS))


def definition_scores(
    hypotheses: Sequence[str],
    references: Sequence[str],
    lemmas: Sequence[Hashable],
    *,
    smoothed: bool = True,
) -> dict[str, float]:
    """Means of `sense_bleu`, of its best over a lemma's references (`lemma_bleu`), and of `bleu1`.

    In CODWOE a lemma is a word with its part of speech.
    """
    if not len(hypotheses) == len(references) == len(lemmas) > 0:
        raise InputError(
            f"{len(hypotheses)} hypotheses, {len(references)} references and {len(lemmas)} lemmas; "
            "expected as many of each, and at least one"
        )
    senses: defaultdict[Hashable, set[str]] = defaultdict(set)
    for lemma, reference in zip(lemmas, references, strict=True):
        senses[lemma].add(reference)
    pairs = list(zip(hypotheses, references, strict=True))
    return {
        "sense_bleu": fmean(sense_bleu(*pair, smoothed=smoothed) for pair in pairs),
        "lemma_bleu": fmean(
            max(sense_bleu(hypothesis, sense, smoothed=smoothed) for sense in senses[lemma])
            for hypothesis, lemma in zip(hypotheses, lemmas, strict=True)
        ),
        "bleu1": fmean(bleu1(*pair) for pair in pairs),
    }


def mover_score(
    hypothesis: Float[np.ndarray, "said width"], reference: Float[np.ndarray, "wanted width"]
) -> float:
    """MoverScore (Zhao et al. 2019): 1 less the cost of moving one set of states onto the other.

    States are scaled to length 1 and weigh the same, so it runs from -1 to 1. CODWOE's figures
    use the last layer of `distilbert-base-uncased`, with [CLS] and [SEP] but without the tokens
    that hold `##` or are one ASCII punctuation mark.
    """
    said, wanted = _vectors(hypothesis, "hypothesis"), _vectors(reference, "reference")
    if said.shape[1] != wanted.shape[1]:
        raise InputError(f"hypothesis has width {said.shape[1]}, but reference {wanted.shape[1]}")
    return 1 - transport_cost(
        normalize_rows(said), normalize_rows(wanted), np.ones(len(said)), np.ones(len(wanted))
    )


def _ngrams(words: Sequence[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[i : i + order]) for i in range(len(words) - order + 1))


def _vectors(array: Float[np.ndarray, "rows width"], name: str) -> Float[np.ndarray, "rows width"]:
    array = np.asarray(array, np.float64)
    if array.ndim != 2 or not array.size:
        raise InputError(f"{name} must be one or more rows of numbers, not of shape {array.shape}")
    if not np.isfinite(array).all():  # NaN is nearer than nothing, which would be the best rank
        raise InputError(f"{name} holds NaN or infinity")
    return array
