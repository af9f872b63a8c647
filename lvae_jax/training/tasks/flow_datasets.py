"""What each target of a flow learns from: all sentences, clusters of them, or a dictionary."""

import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.entries import Entries, entries_of
from lvae_jax.data.example import Example, plain_tag
from lvae_jax.data.sources import Data, corpus_and_split, data_name, read_examples
from lvae_jax.data.splits import wording
from lvae_jax.models.config import FlowConfig
from lvae_jax.models.losses.flow_targets import Clusters, Definitions, Goals, Target
from lvae_jax.models.networks.stacked import Tables
from lvae_jax.nn.distributions.flow import moments
from lvae_jax.runtime.annotators.examples import word_tags
from lvae_jax.runtime.definition_model import BY_ENCODER, widened
from lvae_jax.runtime.model import Model, encoded_examples, encoded_in_detail
from lvae_jax.semantics.contents import heads, is_content, stem
from lvae_jax.training.tasks.augmentation import augmented
from lvae_jax.training.tasks.flow import FlowData, FlowDataset, FlowTask, Pairs
from lvae_jax.training.tasks.frozen_base import FrozenBase, Split

_FEWEST_IN_A_CLUSTER = 2
_LEAST_VARIANCE = 1e-3


def flow_task(config: FlowConfig, data: Data, column: str | None, base: FrozenBase) -> FlowTask:
    target = config.target
    dataset: FlowDataset
    if isinstance(target, Definitions):
        split = base.split(data, column, "word", encodes_words=target.vectors == BY_ENCODER)
        dataset = _Dictionary(target, split, data_name(data))
    elif isinstance(target, Clusters):
        corpus, split = corpus_and_split(data), base.split(data, column)
        tests = read_examples(f"{corpus[0]}:test") if corpus and target.fill else []
        dataset = _Clustered(target, split, tests, data_name(data))
    else:
        dataset = _Sentences(target, split := base.split(data, column))
    return FlowTask(config, base, dataset, split.seen)


def _around(x: np.ndarray, mean: np.ndarray | float, variance: np.ndarray | float) -> Pairs:
    return x, Goals(
        *(np.broadcast_to(np.asarray(y, np.float32), x.shape) for y in (mean, variance))
    )


class _Sentences:
    def __init__(self, target: Target, split: Split) -> None:
        self.target, self._split = target, split

    def identity(self) -> list[str]:
        return [example.text for example in self._split[0]]

    def tables(self, latent: int) -> Tables:
        return {}

    def material(self, base: Model, seed: int) -> FlowData:
        train, held = (_around(encoded_examples(base, x), 0, 1) for x in self._split[:2])
        standard = np.zeros((2, base.latent_size), np.float32)
        return FlowData(train, held if len(held[0]) else None, standard, {}, {})


class _Clustered:
    def __init__(self, target: Clusters, split: Split, tests: Sequence[Example], name: str) -> None:
        role, examples = plain_tag(target.role), [*split[0], *split[1]]
        tagged = zip(examples, word_tags("roles", examples), strict=True)
        found = [heads(x.text, tags) if tags else {} for x, tags in tagged]
        counts = Counter(own[role] for own in found[: len(split[0])] if role in own)
        if not counts:
            known = ", ".join(sorted({x for own in found for x in own})) or "none"
            raise InputError(f"{name}: no sentence has {role} (target.role); its roles are {known}")
        contents = list(dict.fromkeys(map(stem, target.contents)))
        common = (
            x for x, n in counts.most_common() if n >= _FEWEST_IN_A_CLUSTER and is_content(x, role)
        )
        contents = contents or list(common)[: target.commonest]
        if rare := [x for x in contents if counts[x] < _FEWEST_IN_A_CLUSTER]:
            raise InputError(f"{name}: too few sentences have {role} {', '.join(rare)}")
        if len(contents) < 2:
            raise InputError(f"{name}: clusters need two contents of {role} that each occur twice")
        self.target = target.with_settings({"role": role, "contents": contents})
        rows = range(len(split[0])), range(len(split[0]), len(examples))
        self._members = [
            [[examples[n] for n in own if found[n].get(role) == x] for x in contents]
            for own in rows
        ]
        self._barred = {wording(x.text) for x in (*examples, *tests)}

    def identity(self) -> list[list[str]]:
        return [[example.text for example in members] for members in self._members[0]]

    def tables(self, latent: int) -> Tables:
        return {"centres": ("float32", (len(self.target.contents), latent))}

    def material(self, base: Model, seed: int) -> FlowData:
        target = self.target
        train, held = ([encoded_examples(base, x) for x in own] for own in self._members)
        centres = np.array([z.mean(axis=0) for z in train])
        centres += (target.spread - 1) * (centres - centres.mean(axis=0))
        facts: dict[str, float] = {}
        if target.fill:
            train, facts = augmented(base, train, target, self._barred, seed)
        most = max(map(len, train))  # small clusters are repeated, so that all weigh alike
        train = [np.resize(z, (most, z.shape[1])) for z in train]

        def pairs(clusters: list[np.ndarray]) -> Pairs:
            means = np.repeat(centres, list(map(len, clusters)), axis=0)
            return _around(np.concatenate(clusters), means, target.variance)

        deviation = np.sqrt(centres.var(axis=0) + target.variance)
        goal = np.array([centres.mean(axis=0), np.log(deviation)], np.float32)
        validation = pairs(held) if any(map(len, held)) else None
        return FlowData(pairs(train), validation, goal, {"centres": centres}, facts)


class _Dictionary:
    def __init__(self, target: Definitions, split: Split, name: str) -> None:
        column = None if target.vectors == BY_ENCODER else target.vectors
        self.target, self._trained = target, len(split[0])
        self._entries: Entries = entries_of([*split[0], *split[1]], column, name)
        self._first_rows = {word: row for row, word in reversed([*enumerate(self._entries.words)])}
        self._words = np.frombuffer(json.dumps([*self._first_rows]).encode(), np.uint8)

    def identity(self) -> list[object]:
        definitions, words, _, vectors = self._entries
        return [definitions, words, None if vectors is None else vectors.sum(axis=1).tolist()]

    def tables(self, latent: int) -> Tables:
        width = latent if self._entries.vectors is None else self._entries.vectors.shape[1]
        if latent % width:
            raise InputError(
                f"target.vectors: {self.target.vectors} has {width} numbers, and the base model's "
                f"latent has {latent}; train the base with a multiple of {width} as bottleneck.size"
            )
        return {
            "words": ("uint8", self._words.shape),
            "vectors": ("float32", (len(self._first_rows), width)),
            "mean_losses": ("float32", (2,)),
        }

    def material(self, base: Model, seed: int) -> FlowData:
        definitions, words, _, vectors = self._entries
        if vectors is None:
            encoded = dict(zip(self._first_rows, base.encode(list(self._first_rows)), strict=True))
            vectors = np.array([encoded[word] for word in words])
        mean, deviation, *_ = encoded_in_detail(base, definitions)
        variance, x = np.maximum(deviation**2, _LEAST_VARIANCE), widened(vectors, base.latent_size)
        train, held = (
            _around(x[rows], mean[rows], variance[rows])
            for rows in (slice(self._trained), slice(self._trained, None))
        )
        x, goals = train
        misfit = (np.square(goals.mean - goals.mean.mean(axis=0)) / goals.variance).sum(axis=1) / 2
        tables = {
            "words": self._words,
            "vectors": vectors[list(self._first_rows.values())],
            "mean_losses": np.array([misfit.mean(), x.var(axis=0).mean()], np.float32).clip(1e-6),
        }
        return FlowData(
            train, held if len(held[0]) else None, moments(np.asarray(goals.mean)), tables, {}
        )
