"""Batches in which each group of the latent may come from another sentence."""

import functools
from typing import Any, NamedTuple

import numpy as np

from lvae_jax.data.buckets import Rows
from lvae_jax.data.on_disk import DiskTokens
from lvae_jax.data.partners import Classes
from lvae_jax.data.trees import TreeRows
from lvae_jax.models.batch import Batch, Partners, Source
from lvae_jax.models.syntax.group import SyntaxGroup
from lvae_jax.training.batches import Batches


class PartnerIndex(NamedTuple):
    """Of the training sentences."""

    syntax: SyntaxGroup
    trees: TreeRows | None
    meanings: Classes
    forms: Classes
    with_paraphrase: bool
    """Whether a term needs one for each sentence."""


class PartnerBatches(Batches):
    def __init__(self, index: PartnerIndex, seed: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._index, self._seed = index, seed

    def read(self, step: int) -> Batch:
        index, syntax = self._index, self._index.syntax
        real, length = self.order[step]
        rows = np.resize(real, self.size)[self._own]
        # For the real rows alone, so that no draw depends on the number of devices.
        draws = np.random.default_rng([self._seed, step]).random((len(real), 4))
        draws = draws[np.resize(np.arange(len(real)), self.size)[self._own]].T
        paraphrase = index.meanings.partners(rows, draws[0])
        exemplar = index.forms.partners(rows, draws[1])
        meaning = np.where(draws[2] < syntax.paraphrases, paraphrase, rows)
        form = np.where(draws[3] < syntax.exemplars, exemplar, rows)
        partners = Partners(
            self._sentences(meaning) if syntax.paraphrases else None,
            self._sentences(form) if syntax.exemplars and not syntax.reads_trees else None,
            self._sentences(paraphrase) if index.with_paraphrase else None,
            index.meanings.ids[rows],
        )
        tree = None if index.trees is None else index.trees.padded(form, self._nodes[length])
        return self.of(real, length)._replace(partners=partners, tree=tree)

    @functools.cached_property
    def _nodes(self) -> dict[int, int]:
        """By padded length, the most that a batch can need: trees add no shapes of their own."""
        assert self._index.trees is not None
        needed = self._index.forms.largest(self._index.trees.labels.lengths)
        lengths = self._lengths(slice(None))
        return {length: int(needed[lengths <= length].max()) for length in self.order.boundaries}

    def _sentences(self, rows: Rows) -> Source:
        if isinstance(self._source, DiskTokens):
            return self._source[rows].padded(np.arange(len(rows)), self._source.longest)
        return np.asarray(self._source[rows])
