"""What a semantic latent takes from the training text before the first step."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.data.on_disk import DiskTokens, row_blocks
from lvae_jax.models.bottlenecks.semantic import FORMS, PLACE_DECAYS, SemanticSpace
from lvae_jax.models.injections.pointer import INFLECTIONS
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.semantics.conjugation import SimpleClause, Tense, verb_of
from lvae_jax.semantics.morphology import listed_lemmas

Arrays = dict[str, np.ndarray]

_UNSEEN_SHARE = 0.3  # of all tokens: users' names and terms are not those of the training text
_COMMON_TOKENS = 300
_VERB_TAGS = ("VB", "VBZ", "VBD", "VBN", "VBG")
_BEFORE_NOT = {"isn": "be", "aren": "be", "wasn": "be", "weren": "be"}
_BEFORE_NOT |= {"don": "do", "doesn": "do", "didn": "do", "hasn": "have", "haven": "have"}
_BEFORE_NOT |= {"hadn": "have", "couldn": "could", "shouldn": "should", "wouldn": "would"}
_ROWS_A_COMPONENT = 50  # so that no component stands for one sentence


def words_of_tokens(tokenizer: Tokenizer, vocabulary: int) -> list[str]:
    """For each id, the letters of a token that begins a word; otherwise nothing."""
    starts = np.frombuffer(tokenizer.word_starts(), bool)
    texts = tokenizer.decode(np.arange(len(starts))[:, None])
    words = [x if begins and x.isalpha() else "" for x, begins in zip(texts, starts, strict=True)]
    return words + [""] * (vocabulary - len(words))


def token_odds(tokens: DiskTokens, vocabulary: int) -> Float[np.ndarray, " vocab"]:
    counts = sum(np.bincount(tokens[x].ids, minlength=vocabulary) for x in row_blocks(len(tokens)))
    shares = (1 - _UNSEEN_SHARE) * counts / np.sum(counts) + _UNSEEN_SHARE / vocabulary
    return np.log(np.minimum(shares * np.sum(counts) / len(tokens), 1)).astype(np.float32)


def inflection_tables(words: Sequence[str], odds: Float[np.ndarray, " vocab"]) -> Arrays:
    """Tokens that differ only in their ending or their capitals share a lemma."""
    by_lemma = collections.defaultdict(list)
    for token in np.argsort(-odds, kind="stable"):
        if word := words[token]:
            by_lemma[_lemma(word.lower())].append(token)
    lemmas = np.arange(len(words), dtype=np.int32)
    inflections = np.repeat(lemmas[:, None], INFLECTIONS, axis=1)
    for family in by_lemma.values():
        lemmas[family] = family[0]
        for token in family:
            word = words[token].lower()
            others = sorted(set(family) - {token}, key=family.index)
            others = sorted(others, key=lambda other: words[other].lower() != word)[:INFLECTIONS]
            inflections[token, : len(others)] = others
    return {"lemmas": lemmas, "inflections": inflections}


def _lemma(word: str) -> str:
    found = [verb_of(word, "VBD"), *listed_lemmas(word, "VB"), *listed_lemmas(word, "NN"), word]
    return _BEFORE_NOT.get(word) or next(filter(None, found))


def form_tables(
    clauses: Iterable[SimpleClause],
    tokenizer: Tokenizer,
    words: Sequence[str],
    odds: Float[np.ndarray, " vocab"],
) -> Arrays:
    """A logistic regression for each form, on the common tokens and the others' word classes."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    logits = np.zeros((len(words), len(PLACE_DECAYS), len(FORMS)), np.float32)
    tables = {"form_logits": logits, "form_bias": np.full(len(FORMS), -10, np.float32)}
    if not (labelled := _labelled(clauses)):
        return tables
    rows = tokenizer.encode(list(labelled), max_length=1 << 16)
    places = np.arange(len(rows.ids)) - np.repeat(rows.starts, rows.lengths)
    where = np.repeat(np.arange(len(rows)), rows.lengths), rows.ids
    commonest = np.argsort(-np.bincount(rows.ids, minlength=len(words)) - odds / 100, kind="stable")
    own = sparse.eye(len(words), format="csc")[:, commonest[:_COMMON_TOKENS]]
    traits = sparse.hstack([own, sparse.csr_array(list(map(_word_classes, words)))]).tocsr()
    counts = (sparse.csr_array((x**places, where), (len(rows), len(words))) for x in PLACE_DECAYS)
    features = sparse.hstack([count @ traits for count in counts]).tocsr()
    for index, wanted in enumerate(np.transpose(list(labelled.values()))):
        if wanted.any() and not wanted.all():
            fitted = LogisticRegression(C=3, max_iter=1000).fit(features, wanted)
            logits[:, :, index] = traits @ fitted.coef_.reshape(len(PLACE_DECAYS), -1).T
            tables["form_bias"][index] = fitted.intercept_[0]
    return tables


def _labelled(clauses: Iterable[SimpleClause]) -> dict[str, list[bool]]:
    """Each clause also in another tense, polarity and mood, so that its topic tells nothing."""
    labelled, random = {}, np.random.default_rng(0)
    for own in clauses:
        tense = own.tense and get_args(Tense)[random.integers(3)]
        negative, question, contracted = (random.random(3) < (0.4, 0.3, 0.7)).tolist()
        other = dataclasses.replace(own, tense=tense, negative=negative, question=question)
        for clause in (own, other):
            labelled[clause.text(contracted=contracted)] = [
                bool(getattr(clause, form, clause.tense == form)) for form in FORMS
            ]
    return labelled


def _word_classes(word: str) -> list[float]:
    lower = word.lower()
    verbs = [bool(verb_of(word, tag)) for tag in _VERB_TAGS]
    nouns = listed_lemmas(lower, "NN")
    kinds = [*verbs, lower in nouns, bool(set(nouns) - {lower}), word != lower]
    return list(map(float, [*kinds, *(is_verb and not nouns for is_verb in verbs)]))


def prior_tables(z: Float[np.ndarray, "rows latent"], space: SemanticSpace) -> Arrays:
    """k-means of the meaning and the form. The wording's mean is 0 in every component."""
    from sklearn.cluster import MiniBatchKMeans

    most, width = space.config.components, space.width
    count = int(np.clip(len(z) // _ROWS_A_COMPONENT, 1, most))
    labels: Int[np.ndarray, " rows"] = MiniBatchKMeans(count, random_state=0).fit_predict(
        z[:, :width]
    )
    sizes, means = np.bincount(labels, minlength=most), np.zeros((most, z.shape[1]), np.float32)
    np.add.at(means[:, :width], labels, z[:, :width])
    means /= np.maximum(sizes, 1)[:, None]
    squares, sums = np.square(z - means[labels]), np.zeros_like(means)
    np.add.at(sums, labels, squares)
    variances = (sums + 10 * squares.mean(axis=0)) / (sizes[:, None] + 10)  # as of 10 usual rows
    return {
        "prior_logits": np.where(sizes, np.log(np.maximum(sizes, 1)), -1e4).astype(np.float32),
        "prior_means": means,
        "prior_log_variances": np.log(variances + space.config.deviation**2).astype(np.float32),
    }
