"""The course of an autoencoder with two groups: sentences, their trees and their partners."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name
from lvae_jax.data.partners import FORM_COLUMNS, Classes, by_columns, by_content
from lvae_jax.data.sources import Data, data_name
from lvae_jax.data.training_text import TrainingText
from lvae_jax.data.trees import COLUMNS, TreeRows, commonest_labels, has_tree, trees_of
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.models.syntax.group import SyntaxGroup
from lvae_jax.runtime.annotators.examples import with_trees
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner
from lvae_jax.runtime.text_rows import TextRows
from lvae_jax.semantics.trees import Tree
from lvae_jax.training.batches import Batches
from lvae_jax.training.readable import scored_text
from lvae_jax.training.tasks.autoencoder import AutoencoderTask
from lvae_jax.training.tasks.partner_batches import PartnerBatches, PartnerIndex


class SyntaxGroupTask(AutoencoderTask):
    """Trees and classes are held in memory."""

    def __init__(
        self, config: Config, data: Data, column: str | None, earlier: bool = False
    ) -> None:
        syntax = config.syntax
        assert isinstance(syntax, SyntaxGroup)
        is_auto = syntax.form_columns == ("auto",)
        meaning = list(map(plain_name, syntax.meaning_columns))
        form = list(FORM_COLUMNS if is_auto else map(plain_name, syntax.form_columns))
        super().__init__(config, data, column, earlier, [*COLUMNS.values(), *meaning, *form])
        # Before any parsing, since a sentence that is too long may have too large a tree.
        self._used = self._text if earlier else super()._used_text(self._found)
        scored = scored_text(self._used, config.training.validation_examples)
        examples = self._examples([*self._used.train, *scored])
        train = examples[: len(self._used.train)]
        present = {name for example in examples for name in example.annotations}
        form = [name for name in form if name in present or not is_auto]
        if missing := [name for name in (*meaning, *form) if name not in present]:
            raise InputError(f"{data_name(data)}: has no column {missing[0]!r}")
        if syntax.trees == "auto":
            is_formula = any(has_tree(x, "expression") for x in examples)
            syntax = syntax.with_settings({"trees": "expression" if is_formula else "constituency"})

        by_template = bool(syntax.exemplars and not form and not syntax.reads_trees)
        used = config.trains_on_trees
        trees = _trees(examples, syntax) if used or by_template else []
        own = trees[: len(train)]
        self._syntax = syntax.with_settings({"form_columns": form, "labels": commonest_labels(own)})
        self._held_out = self._rows(trees[len(train) :]) if syntax.reads_trees else None
        self._partners = PartnerIndex(
            self._syntax,
            trees=self._rows(own) if used else None,
            meanings=by_columns(train, meaning) if meaning else by_content(train),
            forms=Classes(map(str, own)) if by_template else by_columns(train, form),
            with_paraphrase=any(term.needs_paraphrases for term in config.terms),
        )
        self.config = config.with_settings({"syntax": self._syntax})
        log.info(
            f"{self._partners.meanings.share_with_partner:.0%} of the sentences have a "
            f"paraphrase, by their {', '.join(meaning) or 'content words'}; forms are told by "
            f"{', '.join(form) or 'trees'}"
        )

    def _rows(self, trees: Sequence[Tree]) -> TreeRows:
        return TreeRows.of(trees, self._syntax.labels, self._syntax.max_nodes)

    def _used_text(self, spec: ModelSpec[Config]) -> TrainingText:
        return super()._used_text(spec) if self._earlier else self._used

    def _validation_rows(self, spec: ModelSpec[Config], texts: Sequence[str]) -> TextRows:
        return dataclasses.replace(super()._validation_rows(spec, texts), tree=self._held_out)

    def _batches(self, runner: AutoencoderRunner, *arguments: Any) -> Batches:
        return PartnerBatches(self._partners, self.config.training.seed, *arguments)


def _trees(examples: Sequence[Example], syntax: SyntaxGroup) -> list[Tree]:
    if not any(has_tree(x, syntax.tree_kind) for x in examples):
        log.info(f"the data has no {COLUMNS[syntax.tree_kind]}, so ours are used")
    parsed = with_trees(examples, syntax.tree_kind, syntax.max_nodes)
    return list(trees_of(parsed, syntax.tree_kind, syntax.max_nodes))
