"""An attribute that is known from labelled sentences: its direction, and a judge of any text."""

import functools
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.data.cleaning import as_label, folded
from lvae_jax.data.example import Example
from lvae_jax.data.splits import stable_rank
from lvae_jax.model.codec import Codec
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.verb_forms import verb_lemmas

_FEWEST, _MOST_ENCODED, _MOST_JUDGED, _MOST_VALUES = 5, 500, 5000, 64
_TELLING_RATIO = 4
_AUXILIARIES = frozenset(("be", "do", "have", "will", "not"))
_TOKEN = r"\w+|\?"


def labels_of(examples: Sequence[Example], name: str) -> list[str | None]:
    return [(label := as_label(x.annotations.get(name))) and folded(label) for x in examples]


@functools.lru_cache(maxsize=65536)
def root(word: str) -> str:
    """One spelling for all the forms of a noun or a verb."""
    return lemma(min(verb_lemmas(word) - {word}, default=word), "NNS")


class Attribute:
    def __init__(self, name: str, examples: Sequence[Example], where: str) -> None:
        texts: dict[str, set[str]] = defaultdict(set)
        for example, label in zip(examples, labels_of(examples, name), strict=True):
            if label:
                texts[label].add(example.text)
        self.name = name
        self._texts = {
            value: heapq.nsmallest(_MOST_JUDGED, own, key=stable_rank)
            for value, own in sorted(texts.items())
            if len(own) >= _FEWEST
        }
        if not 2 <= len(self._texts) <= _MOST_VALUES:
            raise InputError(
                f"{where}: {name} needs from 2 to {_MOST_VALUES} values that each have {_FEWEST} "
                f"sentences, not {len(self._texts)}"
            )
        self._means: dict[str, np.ndarray] = {}

    def check(self, value: str) -> None:
        if value not in self._texts:
            raise unknown(self.name, value, self._texts)

    def direction(self, codec: Codec, text: str, value: str) -> Float[np.ndarray, " latent"]:
        """From the mean of the value that the text has, to the mean of `value`."""
        [now] = self.judged([text])
        for own in {now, value} - self._means.keys():
            self._means[own] = np.mean(codec.encode(self._texts[own][:_MOST_ENCODED]), axis=0)
        return self._means[value] - self._means[now]

    def judged(self, texts: Sequence[str]) -> list[str]:
        """By a classifier of words and word pairs, which never sees a latent."""
        return self._classifier.predict(texts).tolist()

    def may_change(self, rooted: str) -> bool:
        """An auxiliary, or a word that is several times as common under one value as another."""
        counts = [(own[rooted], len(self._texts[x])) for x, own in self._counts.items()]
        rates = [(count + 0.5) / total for count, total in counts]
        is_seen = any(count for count, _ in counts)
        return rooted in _AUXILIARIES or (is_seen and max(rates) >= _TELLING_RATIO * min(rates))

    @functools.cached_property
    def _counts(self) -> dict[str, Counter[str]]:
        return {
            value: Counter(root(x) for text in texts for x in re.findall(_TOKEN, folded(text)))
            for value, texts in self._texts.items()
        }

    @functools.cached_property
    def _classifier(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        values, texts = zip(*((v, x) for v, own in self._texts.items() for x in own), strict=True)
        return make_pipeline(
            CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), binary=True),
            LogisticRegression(class_weight="balanced", max_iter=1000),
        ).fit(texts, values)
