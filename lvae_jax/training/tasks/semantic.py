"""The training task of a semantic autoencoder: it fits the tables, and prepares the blends."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.held_out import TrainingText
from lvae_jax.data.streaming import DiskArray, DiskTokens, RowIndices, row_blocks
from lvae_jax.data.tokens import TokenRows
from lvae_jax.data.training_source import TrainingSource
from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.models.bottlenecks.semantic import SemanticSpace
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn import hosts
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.runner import map_arrays
from lvae_jax.runtime.semantic_moves import WITHOUT_FORMS, SemanticMoves
from lvae_jax.semantics.conjugation import simple_clause
from lvae_jax.training.batches import TextBatches
from lvae_jax.training.tasks.autoencoder import AutoencoderTask, EncodedText
from lvae_jax.training.tasks.blends import BlendBatches, Blender, ExamplePairs
from lvae_jax.training.tasks.rewrites import (
    Clauses,
    Rewrite,
    generated_rewrites,
    rehearsal_sentences,
    rehearsed_rewrites,
)
from lvae_jax.training.tasks.semantic_tables import (
    form_tables,
    inflection_tables,
    lexicon_tables,
    prior_tables,
    split_word_tables,
    token_odds,
    words_of_tokens,
)

_MOST_NEIGHBOURS, _MOST_FOR_PRIOR, _MOST_PARSED = 120_000, 30_000, 300_000
REWRITE_OF, CHANGE = "rewrite_of", "change"
"""The columns that make a sentence a rewrite of another, and name the kind of change."""
_DIFFERENCES = 120
_MOST_REHEARSED = 20_000
_BLOCK = 256


class SemanticTask(AutoencoderTask):
    """Up to 120,000 meanings, and the plain clauses of 300,000 sentences, are held in memory."""

    def __init__(self, config: Config, source: TrainingSource, start: ModelSpec | None) -> None:
        if start is None and config.flat()["bottleneck.blend_decoder"]:
            raise InputError(
                "bottleneck.blend_decoder copies a trained decoder, so it needs --from"
            )
        super().__init__(config, source, start, also_kept=(REWRITE_OF, CHANGE))

    def _fit_and_batch(
        self, runner: AutoencoderRunner, encoded: EncodedText, is_new: bool, **batching: Any
    ) -> tuple[Weights, TextBatches]:
        text, tokens, features = encoded
        assert features is not None
        clauses, seed = _plain_clauses(text), self.config.training.seed
        fitted = _fit_tables(runner, encoded, clauses) if is_new else {}
        runner = dataclasses.replace(runner, weights=runner.weights | fitted)
        count = _space(runner).config.rewrites
        made = [*generated_rewrites(clauses, count, seed), *_given_rewrites(text)]
        lacking = round(_space(runner).config.rehearsal * len(features)) - len(made)
        rehearsed = np.zeros((0, runner.spec.module.abstract.encoder.pooled_width), np.float32)
        # A model that never met a plain English clause has nothing to forget.
        if lacking > 0 and _space(runner).knows_forms:
            made += rehearsed_rewrites(min(lacking, _MOST_REHEARSED), len(features), seed)
            rehearsed = runner.pooled(runner.spec.tokenize(rehearsal_sentences(), "encoder"))
        blender = _blender(runner, features, tokens["decoder"], made, rehearsed)
        return fitted, BlendBatches(blender, seed, **batching)


def _plain_clauses(text: TrainingText) -> Clauses:
    stride = -(-len(text.train) // _MOST_PARSED)
    sample = itertools.islice(enumerate(text.train), 0, None, stride)
    return {row: (sentence, x) for row, sentence in sample if (x := simple_clause(sentence))}


def _fit_tables(runner: AutoencoderRunner, encoded: EncodedText, clauses: Clauses) -> Weights:
    source, target = encoded.features, encoded.tokens["decoder"]
    assert source is not None
    log.info("fitting the forms and the prior to the text")
    if not clauses:
        log.warning(f"this model will not learn to change a sentence's grammar: {WITHOUT_FORMS}")
    space, tokenizer = _space(runner), runner.spec.tokenizers["decoder"]
    words = words_of_tokens(tokenizer, space.code.vocabulary)
    odds = token_odds(target, len(words))
    plain = (clause for _, clause in clauses.values())
    tables = {"token_odds": odds, **form_tables(plain, tokenizer, words, odds)}
    for name, table in tables.items():
        getattr(space, name)[...] = table
    rows = _evenly_spaced(len(target), _MOST_FOR_PRIOR)
    tables |= prior_tables(_vectors(space, source[rows], target[rows]), space)
    named = {f"bottleneck/{name}": table for name, table in tables.items()}
    named |= {f"pointer/{x}": y for x, y in inflection_tables(words, odds).items()}
    texts = itertools.islice(encoded.text.train, _MOST_PARSED)
    split = split_word_tables(texts, tokenizer, words, named["pointer/lemmas"])
    named |= {f"pointer/split_words/{x}": y for x, y in split.items()}
    lexicon = lexicon_tables(
        words, odds, space, lambda some: runner.pooled(runner.spec.tokenize(some, "encoder"))
    )
    named |= {f"bottleneck/lexicon/{x}": y for x, y in lexicon.items()}
    return runner.layout.place_weights({x: hosts.broadcast_from_first(y) for x, y in named.items()})


def _blender(
    runner: AutoencoderRunner,
    source: DiskArray,
    target: DiskTokens,
    made: Sequence[Rewrite],
    rehearsed: np.ndarray,
) -> Blender:
    """Appends the tokens of the rewrites to `target`, so that batches draw them as rows too."""
    spec, space = runner.spec, _space(runner)
    unreadable = {
        *spec.unreadable([x.source for x in made]),
        *spec.unreadable([x.target for x in made]),
    }
    made = [x for row, x in enumerate(made) if row not in unreadable]
    if made:
        log.info(f"also training on {len(made):,} rewrites, such as changes of tense")
    by_change = collections.defaultdict(list)
    for rewrite in made:
        by_change[rewrite.change].append(rewrite)
    by_change.pop("", None)
    examples = {name: _example_pairs(runner, space, own) for name, own in by_change.items()}
    for block in row_blocks(len(made)):
        target.append(spec.tokenize([x.target for x in made[block]], "decoder"))
    neighbours = _evenly_spaced(len(source), _MOST_NEIGHBOURS)
    starts = np.frombuffer(spec.tokenizers["decoder"].word_starts(), bool)
    lemmas = np.asarray(runner.layout.fetch(runner.weights["pointer/lemmas"]))
    return Blender(
        moves=SemanticMoves(space, spec.tokenizers["decoder"]),
        features=source,
        tokens=target,
        rewrites=made,
        rehearsed=rehearsed,
        examples=examples,
        neighbours=neighbours,
        meanings=normalize_rows(source[neighbours]),
        occurrences=_lemma_occurrences(target[neighbours], lemmas),
        lemmas=lemmas,
        word_starts=starts,
        odds=np.asarray(space.token_odds[...]),
    )


def _lemma_occurrences(tokens: TokenRows, lemmas: np.ndarray) -> Any:
    from scipy import sparse

    where = lemmas[tokens.ids], np.repeat(np.arange(len(tokens)), tokens.lengths)
    shape = len(lemmas), len(tokens)
    return sparse.csr_array((np.ones(len(tokens.ids), np.float32), where), shape).sign()


def _given_rewrites(text: TrainingText) -> Iterator[Rewrite]:
    """The rewrites that the data's columns give, where both sentences are trained on."""
    pairs = {
        sentence: (str(own[REWRITE_OF]), str(own[CHANGE]))
        for sentence, example in text.annotated.items()
        if (own := example.annotations).get(REWRITE_OF) and own.get(CHANGE)
    }
    wanted = {*pairs, *(source for source, _ in pairs.values())}
    rows = {sentence: row for row, sentence in enumerate(text.train) if sentence in wanted}
    for sentence, (source, change) in pairs.items():
        if sentence in rows and source in rows:
            yield Rewrite(rows[source], source, sentence, f"given: {change}")


def _example_pairs(
    runner: AutoencoderRunner, space: SemanticSpace, rewrites: Sequence[Rewrite]
) -> ExamplePairs:
    some = [rewrites[index] for index in _evenly_spaced(len(rewrites), _DIFFERENCES)]
    texts = [*(x.source for x in some), *(x.target for x in some)]
    pooled = runner.pooled(runner.spec.tokenize(texts, "encoder"))
    before, after = np.split(_vectors(space, pooled, runner.spec.tokenize(texts, "decoder")), 2)
    return ExamplePairs(after - before, texts[: len(some)], texts[len(some) :])


def _space(runner: AutoencoderRunner) -> SemanticSpace:
    assert isinstance(runner.bottleneck, SemanticSpace)
    return nnx.clone(runner.bottleneck)


def _evenly_spaced(count: int, most: int) -> RowIndices:
    return np.arange(0, count, -(-count // most))


def _vectors(space: SemanticSpace, pooled: np.ndarray, tokens: TokenRows) -> Latents:
    ids, mask, *_ = tokens.padded(np.arange(len(tokens)), 32 * -(-int(tokens.lengths.max()) // 32))
    graph, weights = nnx.split(space)
    return map_arrays(
        lambda rows, _: _encode_block(graph, weights, *rows), (pooled, ids, mask), _BLOCK
    )


@jax.jit(static_argnums=0)
def _encode_block(graph: nnx.GraphDef[SemanticSpace], weights: Any, *rows: Any) -> Any:
    return nnx.merge(graph, weights).vectors(*rows)
