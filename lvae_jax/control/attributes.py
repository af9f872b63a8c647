"""An attribute that is known from labelled sentences: its direction, and a judge of any text."""

import contextlib
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.data.attributes import MOST_VALUES, labels_of
from lvae_jax.data.cleaning import folded
from lvae_jax.data.example import Example
from lvae_jax.data.splits import stable_sample
from lvae_jax.data.unreadable import naming_origins
from lvae_jax.runtime.codec import Codec
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.verb_forms import verb_lemmas

_FEWEST, _MOST_ENCODED, _MOST_JUDGED = 5, 500, 5000
_MOST_KEPT, _MOST_KEPT_VALUES = 8, 8
_TELLING_RATIO, _MOST_SHARED, _SURE = 4, 0.05, 0.75
_SUPPORTS = frozenset(("be", "do", "have"))
_TOKEN = r"\w+|\?"


@functools.lru_cache(maxsize=65536)
def root(word: str) -> str:
    """One spelling for all the forms of a noun or a verb."""
    return lemma(min(verb_lemmas(word) - {word}, default=word), "NNS")


class Attribute:
    def __init__(self, name: str, examples: Sequence[Example], where: str) -> None:
        texts: dict[str, set[str]] = defaultdict(set)
        self._labels = labels_of(examples, name)
        for example, label in zip(examples, self._labels, strict=True):
            if label:
                texts[label].add(example.text)
        self.name, self._examples = name, examples
        self._texts = {
            value: stable_sample(own, _MOST_JUDGED)
            for value, own in sorted(texts.items())
            if len(own) >= _FEWEST
        }
        if not 2 <= len(self._texts) <= MOST_VALUES:
            raise InputError(
                f"{where}: {name} needs from 2 to {MOST_VALUES} values that each have {_FEWEST} "
                f"sentences, not {len(self._texts)}"
            )
        self._means: dict[str, np.ndarray] = {}
        self._shared: dict[str, float] = {}

    def check(self, value: str) -> None:
        if value not in self._texts:
            raise unknown(self.name, value, self._texts)

    def direction(self, codec: Codec, text: str, value: str) -> Float[np.ndarray, " latent"]:
        """From the mean of the value that the text has, to the mean of `value`."""
        [(now, _)] = self.judged([text])
        for own in {now, value} - self._means.keys():
            with naming_origins(self._examples):
                self._means[own] = np.mean(codec.encode(self._texts[own][:_MOST_ENCODED]), axis=0)
        return self._means[value] - self._means[now]

    def judged(self, texts: Sequence[str]) -> list[tuple[str, float]]:
        """The likeliest value and its probability, by a classifier of words and word pairs."""
        values, chances = self._classifier.classes_, self._classifier.predict_proba(texts)
        return [(str(values[own.argmax()]), float(own.max())) for own in chances]

    def is_tied_to(self, other: "Attribute") -> bool:
        """As stars are to sentiment: one cannot move while the other stays."""
        from sklearn.metrics import normalized_mutual_info_score

        if other.name not in self._shared:
            labels = ([x or "" for x in own._labels] for own in (self, other))
            self._shared[other.name] = normalized_mutual_info_score(*labels, average_method="min")
        return self._shared[other.name] > _MOST_SHARED

    def spelling(self, word: str) -> str | None:
        """A telling word may come and go, and a word with a telling form may change its form."""
        rooted = root(word)
        if rooted in _SUPPORTS or rooted in self._telling_roots:
            return None
        return rooted if rooted in self._roots_of_telling_forms else word

    @functools.cached_property
    def _telling_roots(self) -> set[str]:
        return self._telling(root)

    @functools.cached_property
    def _roots_of_telling_forms(self) -> set[str]:
        return set(map(root, self._telling(str)))

    def _telling(self, spelled: Callable[[str], str]) -> set[str]:
        """The words that are several times as common under one value as under another."""
        counts = [
            (Counter(map(spelled, re.findall(_TOKEN, folded(" ".join(own))))), len(own))
            for own in self._texts.values()
        ]
        rates = {
            word: [(own[word] + 0.5) / total for own, total in counts]
            for word in set().union(*(own for own, _ in counts))
        }
        return {word for word, own in rates.items() if max(own) >= _TELLING_RATIO * min(own)}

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


def bystanders(examples: Sequence[Example], names: Sequence[str]) -> dict[str, Attribute]:
    """The first of these columns that have few values, to be kept while another attribute moves."""
    found: dict[str, Attribute] = {}
    for name in names:
        counts = Counter(filter(None, labels_of(examples, name)))
        if len(counts) <= _MOST_KEPT_VALUES and len(found) < _MOST_KEPT:
            with contextlib.suppress(InputError):
                found[name] = Attribute(name, examples, "")
    return found


def unmet(
    attributes: Mapping[str, Attribute], asked: Mapping[str, str], source: str, texts: Sequence[str]
) -> list[list[str]]:
    """For each text, how it misses the values asked for, or those that `source` has of the rest."""
    problems: list[list[str]] = [[] for _ in texts]
    for name, attribute in attributes.items() if asked else ():
        if name not in asked and any(attribute.is_tied_to(attributes[x]) for x in asked):
            continue
        (before, chance), *judged = attribute.judged([source, *texts])
        if name not in asked and chance < _SURE:
            continue
        for own, (value, chance) in zip(problems, judged, strict=True):
            if value != asked.get(name, before):
                own.append(f"its {name} is {value}")
            elif chance < _SURE:
                own.append(f"its {name} is unclear")
    return problems
