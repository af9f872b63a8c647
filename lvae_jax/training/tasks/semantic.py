"""The course of a semantic autoencoder: sentences, their rewrites, and blends of their vectors."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from lvae_jax.base.notices import log
from lvae_jax.data.buckets import Rows
from lvae_jax.data.on_disk import DiskArray, DiskTokens, row_blocks
from lvae_jax.data.sources import Data
from lvae_jax.data.tokens import TokenRows
from lvae_jax.data.training_text import TrainingText
from lvae_jax.models.bottlenecks.semantic import SemanticSpace
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.batching import map_arrays
from lvae_jax.semantics.conjugation import SimpleClause, simple_clause
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import pooled_features
from lvae_jax.training.tasks import semantic_fitting as fitting
from lvae_jax.training.tasks.autoencoder import AutoencoderTask
from lvae_jax.training.tasks.blends import BlendBatches, Blender, Rewrites, unit_rows

_MOST_NEIGHBOURS, _MOST_FOR_PRIOR, _MOST_PARSED = 120_000, 30_000, 300_000
REWRITE_OF, CHANGE = "rewrite_of", "change"
"""The columns that make a sentence a rewrite of another, and name the kind of change."""
_DIFFERENCES = 120
_BLOCK = 256


class _Rewrite(NamedTuple):
    source: int
    text: str
    change: str


class SemanticTask(AutoencoderTask):
    """Up to 120,000 meanings, and the plain clauses of 300,000 sentences, are held in memory."""

    _clauses: dict[int, tuple[str, SimpleClause]]
    """By their rows among the sentences that are trained on."""
    _given: list[_Rewrite]

    def __init__(self, config: Config, data: Data, column: str | None, earlier: bool) -> None:
        super().__init__(config, data, column, earlier, also_kept=(REWRITE_OF, CHANGE))

    def _used_text(self, spec: ModelSpec[Config]) -> TrainingText:
        texts = (used := super()._used_text(spec)).train
        some = itertools.islice(enumerate(texts), 0, None, -(-len(texts) // _MOST_PARSED))
        self._clauses = {row: (text, x) for row, text in some if (x := simple_clause(text))}
        self._given = list(_given_rewrites(used))
        return used

    def _fitted(self, runner: AutoencoderRunner, tokens: Mapping[Side, DiskTokens]) -> Weights:
        source, target = pooled_features(runner, tokens["encoder"]), tokens["decoder"]
        log.info("fitting the forms and the prior to the text")
        space, tokenizer = _space(runner), runner.spec.tokenizers["decoder"]
        words = fitting.words_of_tokens(tokenizer, space.code.vocabulary)
        odds = fitting.token_odds(target, len(words))
        clauses = (clause for _, clause in self._clauses.values())
        tables = {"token_odds": odds, **fitting.form_tables(clauses, tokenizer, words, odds)}
        for name, table in tables.items():
            getattr(space, name)[...] = table
        rows = _spread(len(target), _MOST_FOR_PRIOR)
        tables |= fitting.prior_tables(_vectors(space, source[rows], target[rows]), space)
        named = {f"bottleneck/{name}": table for name, table in tables.items()}
        named |= {f"pointer/{x}": y for x, y in fitting.inflection_tables(words, odds).items()}
        return runner.layout.place_weights({x: hosts.from_first(y) for x, y in named.items()})

    def _batches(
        self, runner: AutoencoderRunner, source: Any, target: DiskTokens, *more: Any
    ) -> Batches:
        assert isinstance(source, DiskArray)
        spec, space, seed = runner.spec, _space(runner), self.config.training.seed
        made = [*_rewritten(self._clauses, np.random.default_rng(seed)), *self._given]
        unreadable = spec.unreadable([x.text for x in made])
        made = [x for row, x in enumerate(made) if row not in unreadable]
        log.info(f"{len(made):,} sentences are also learned as rewrites of others")
        by_change = collections.defaultdict(list)
        for rewrite in made:
            by_change[rewrite.change].append(rewrite)
        rewrites = Rewrites(
            np.array([x.source for x in made], np.int64),
            np.array([list(by_change).index(x.change) for x in made], np.int64),
            [_differences(runner, space, own, source, target) for own in by_change.values()],
        )
        for block in row_blocks(len(made)):
            target.append(spec.tokenize([x.text for x in made[block]], "decoder"))
        neighbours = _spread(len(source), _MOST_NEIGHBOURS)
        starts = np.frombuffer(spec.tokenizers["decoder"].word_starts(), bool)
        lemmas = np.asarray(runner.layout.fetch(runner.weights["pointer/lemmas"]))
        blender = Blender(
            *(space, source, target, rewrites, neighbours),
            meanings=unit_rows(source[neighbours]),
            holders=_holders(target[neighbours], lemmas),
            lemmas=lemmas,
            word_starts=starts,
            odds=np.asarray(space.token_odds[...]),
        )
        return BlendBatches(blender, seed, *more)


def _holders(tokens: TokenRows, lemmas: np.ndarray) -> Any:
    from scipy import sparse

    where = lemmas[tokens.ids], np.repeat(np.arange(len(tokens)), tokens.lengths)
    shape = len(lemmas), len(tokens)
    return sparse.csr_array((np.ones(len(tokens.ids), np.float32), where), shape).sign()


def _given_rewrites(text: TrainingText) -> Iterator[_Rewrite]:
    """Those of the data's own pairs whose two sentences are both trained on."""
    pairs = {
        sentence: (str(own[REWRITE_OF]), str(own[CHANGE]))
        for sentence, example in text.annotated.items()
        if (own := example.annotations).get(REWRITE_OF) and own.get(CHANGE)
    }
    wanted = {*pairs, *(source for source, _ in pairs.values())}
    rows = {sentence: row for row, sentence in enumerate(text.train) if sentence in wanted}
    for sentence, (source, change) in pairs.items():
        if sentence in rows and source in rows:
            yield _Rewrite(rows[source], sentence, f"given: {change}")


def _rewritten(
    clauses: Mapping[int, tuple[str, SimpleClause]], random: np.random.Generator
) -> Iterator[_Rewrite]:
    """Most plain clauses begin with a pronoun, so the others are preferred."""
    for row, (text, clause) in clauses.items():
        is_pronoun = len(clause.subject) == 1 and len(clause.subject[0]) <= len("they")
        if random.random() > (0.4 if is_pronoun else 0.95):
            continue
        contracted = bool(random.random() < 0.5)
        negation = "affirmative" if clause.negative else f"negative, contracted: {contracted}"
        changes: dict[str, dict[str, Any]] = {negation: {"negative": not clause.negative}}
        if not clause.negative:
            changes["statement" if clause.question else "question"] = {
                "question": not clause.question
            }
        for tense in ("past", "present", "future") if clause.tense else ():
            if tense != clause.tense and (tense != "future" or random.random() < 0.4):
                changes[f"{clause.tense} to {tense}"] = {"tense": tense}
        change = list(changes)[random.integers(len(changes))]
        if change != negation:
            contracted = "n't" in text or "I'm not" in text
        changed = dataclasses.replace(clause, **changes[change])
        yield _Rewrite(row, changed.text(contracted=contracted), change)


def _differences(
    runner: AutoencoderRunner,
    space: SemanticSpace,
    rewrites: Sequence[_Rewrite],
    source: DiskArray,
    target: DiskTokens,
) -> Latents:
    some = [rewrites[index] for index in _spread(len(rewrites), _DIFFERENCES)]
    texts, rows = [x.text for x in some], np.array([x.source for x in some])
    pooled = runner.pooled(runner.spec.tokenize(texts, "encoder"))
    changed = _vectors(space, pooled, runner.spec.tokenize(texts, "decoder"))
    return changed - _vectors(space, source[rows], target[rows])


def _space(runner: AutoencoderRunner) -> SemanticSpace:
    assert isinstance(runner.bottleneck, SemanticSpace)
    return nnx.clone(runner.bottleneck)


def _spread(count: int, most: int) -> Rows:
    return np.arange(0, count, -(-count // most))


def _vectors(space: SemanticSpace, pooled: np.ndarray, tokens: TokenRows) -> Latents:
    ids, mask, *_ = tokens.padded(np.arange(len(tokens)), 32 * -(-int(tokens.lengths.max()) // 32))
    graph, weights = nnx.split(space)
    return map_arrays(lambda rows, _: _encoded(graph, weights, *rows), (pooled, ids, mask), _BLOCK)


@jax.jit(static_argnums=0)
def _encoded(graph: nnx.GraphDef[SemanticSpace], weights: Any, *rows: Any) -> Any:
    return nnx.merge(graph, weights).vectors(*rows)
