"""The scores that start from sentences."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from lvae_jax.data.sources import read_examples
from lvae_jax.probes.meaning_scores.cases import FORMS
from lvae_jax.probes.meaning_scores.criteria import are_fluent, is_exact, is_new
from lvae_jax.probes.meaning_scores.trial import MeaningScore, Sum, Trial
from lvae_jax.probes.suite.similarity import cosines, spearman

LEAST_EXTRA_COSINE = 0.15
PAIRS_IN_A_DIRECTION = 20
NOISE_LEVELS, NOISED_SENTENCES, LEAST_NEARNESS = (0.1, 0.3, 0.5), 50, 0.7

Examples = list[dict[str, Any]]


def similarity(trial: Trial) -> MeaningScore:
    """Spearman's correlation of cosines with people's ratings. A refused pair's cosine is 0."""
    rated = read_examples(f"stsb:{trial.split}")
    if trial.limit is not None:  # evenly, since the pairs are ordered by their source
        rated = rated[:: max(len(rated) // trial.limit, 1)][: trial.limit]
    pairs = [[example.text, example.annotations["other"]] for example in rated]
    vectors = trial.vectors([text for pair in pairs for text in pair])
    found = [
        float(cosines(np.array([[vectors[a], vectors[b]]]))[0])
        if a in vectors and b in vectors
        else 0.0
        for a, b in pairs
    ]
    ratings = [example.annotations["score"] for example in rated]
    return MeaningScore(
        value=spearman(np.array(ratings), np.array(found)),
        parts={},
        examples=[
            {"inputs": pair, "rating": rating, "cosine": cosine}
            for pair, rating, cosine in zip(pairs, ratings, found, strict=True)
        ],
    )


def exact(trial: Trial) -> MeaningScore:
    """Sentences that come back word for word, with their capitals and punctuation."""
    kinds = {"everyday": trial.cases.everyday, "news": trial.cases.news}
    cases = [(kind, text) for kind, texts in kinds.items() for text in texts[: trial.limit]]
    points = trial.points([text for _, text in cases])
    said = trial.decode([points.get(text) for _, text in cases])
    return _by_kind(
        [
            {"kind": kind, **_compared([text], sentence, text)}
            for (kind, text), sentence in zip(cases, said, strict=True)
        ]
    )


def midpoints(trial: Trial) -> MeaningScore:
    """Averages of two unrelated sentences that decode to a new, fluent one between them."""
    cases = trial.cases.midpoints[: trial.limit]
    ends = [[case.first, case.second] for case in cases]
    said = trial.decode_sums([Sum(pair, (0.5, 0.5)) for pair in ends])
    firsts, seconds = [case.first for case in cases], [case.second for case in cases]
    of_ends = _nearness(trial, firsts, seconds)
    to_first, to_second = _nearness(trial, said, firsts), _nearness(trial, said, seconds)
    fluent, examples = are_fluent(said, ends, trial.judges), []
    for row, (case, sentence) in enumerate(zip(cases, said, strict=True)):
        margin = min(to_first[row], to_second[row]) - of_ends[row]
        checks = {
            "new": is_new(sentence, ends[row]),
            "fluent": fluent[row],
            "between": sentence is not None and margin >= LEAST_EXTRA_COSINE,
        }
        examples.append(
            {
                "kind": case.kind,
                "inputs": ends[row],
                "sentence": sentence,
                "passed": all(checks.values()),
                **checks,
                "margin": margin,
            }
        )
    return _by_kind(examples, means(examples, ("new", "fluent", "between")))


def analogies(trial: Trial) -> MeaningScore:
    """a - b + c that decode to exactly the expected sentence."""
    cases = trial.cases.analogies[: trial.limit]
    said = trial.decode_sums([Sum(case[:3], (1, -1, 1)) for case in cases])
    examples = [
        _compared(case[:3], sentence, case.expected)
        for case, sentence in zip(cases, said, strict=True)
    ]
    return MeaningScore(value=_share(examples), parts={}, examples=examples)


def forms(trial: Trial) -> MeaningScore:
    """Statements that the mean difference of twenty other pairs turns into exactly that form."""
    rows = trial.cases.forms
    cases = [(form, row) for form in FORMS for row in range(len(rows))[: trial.limit]]
    points = trial.points([text for row in rows for text in row.values()])

    def moved(form: str, row: int) -> np.ndarray | None:
        others = [
            other
            for other in rows[row + 1 :] + rows[:row]
            if other[form] in points and other["statement"] in points
        ][:PAIRS_IN_A_DIRECTION]
        if not others or rows[row]["statement"] not in points:
            return None
        texts = [rows[row]["statement"], *(x[key] for x in others for key in (form, "statement"))]
        weights = [1.0, *[1 / len(others), -1 / len(others)] * len(others)]
        return trial.subject.combined([points[text] for text in texts], weights)

    said = trial.decode([moved(*case) for case in cases])
    return _by_kind(
        [
            {"kind": form, **_compared([rows[row]["statement"]], sentence, rows[row][form])}
            for (form, row), sentence in zip(cases, said, strict=True)
        ]
    )


def noise(trial: Trial) -> MeaningScore:
    """Sentences that stay fluent and near in meaning when Gaussian noise is added."""
    texts = trial.cases.everyday[:NOISED_SENTENCES][: trial.limit]
    points, random = trial.points(texts), np.random.default_rng(trial.seed)
    # One direction for all levels, so that a sentence's outputs show how it drifts.
    offsets = {text: random.normal(size=point.shape) for text, point in points.items()}

    def noised(level: float, text: str) -> np.ndarray | None:
        if text not in points:
            return None
        scale = level * np.linalg.norm(points[text]) / np.linalg.norm(offsets[text])
        return (points[text] + scale * offsets[text]).astype(points[text].dtype)

    cases = [(level, text) for text in texts for level in NOISE_LEVELS]
    said = trial.decode([noised(*case) for case in cases])
    fluent = are_fluent(said, [[text] for _, text in cases], trial.judges)
    nearness = _nearness(trial, said, [text for _, text in cases])
    examples: Examples = [
        {
            "kind": str(level),
            "inputs": [text],
            "sentence": said[row],
            "passed": fluent[row] and nearness[row] >= LEAST_NEARNESS,
            "fluent": fluent[row],
            "nearness": nearness[row],
            "unchanged": is_exact(said[row], text),
        }
        for row, (level, text) in enumerate(cases)
    ]
    parts = {
        f"{kind}/{name}": mean
        for kind, own in of_each_kind(examples).items()
        for name, mean in means(own, ("fluent", "nearness", "unchanged")).items()
    }
    return MeaningScore(value=_share(examples), parts=parts, examples=examples)


def means(examples: Examples, names: Iterable[str]) -> dict[str, float]:
    return {name: fmean(example[name] for example in examples) for name in names}


def of_each_kind(examples: Examples) -> dict[str, Examples]:
    kinds = dict.fromkeys(example["kind"] for example in examples)
    return {kind: [x for x in examples if x["kind"] == kind] for kind in kinds}


def _share(examples: Examples) -> float:
    return fmean(example["passed"] for example in examples)


def _by_kind(examples: Examples, parts: dict[str, float] | None = None) -> MeaningScore:
    shares = {kind: _share(own) for kind, own in of_each_kind(examples).items()}
    return MeaningScore(value=_share(examples), parts=(parts or {}) | shares, examples=examples)


def _compared(inputs: Sequence[str], sentence: str | None, expected: str) -> dict[str, Any]:
    passed = is_exact(sentence, expected)
    return {"inputs": list(inputs), "expected": expected, "sentence": sentence, "passed": passed}


def _nearness(trial: Trial, said: Sequence[str | None], sources: Sequence[str]) -> list[float]:
    """0 where nothing was said."""
    spoken = {row: text for row, text in enumerate(said) if text and text.strip()}
    found = np.zeros(len(said))
    found[list(spoken)] = trial.judges.nearness([*spoken.values()], [sources[x] for x in spoken])
    return found.tolist()
