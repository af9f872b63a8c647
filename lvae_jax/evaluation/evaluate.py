"""`lvae_jax.evaluate`."""

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.bottlenecks.dictionary import Dictionary
from lvae_jax.data.example import Example
from lvae_jax.data.sources import Data, data_name, has_columns, read_examples
from lvae_jax.evaluation.baseline import baseline_scores
from lvae_jax.evaluation.definitions import MOVER_BACKBONE, evaluate_definitions
from lvae_jax.evaluation.features import feature_scores
from lvae_jax.evaluation.pairs import evaluate_pairs
from lvae_jax.evaluation.scores import Scored
from lvae_jax.evaluation.sequences import evaluate_steps
from lvae_jax.model.definition_model import DefinitionModel
from lvae_jax.model.feature_model import FeatureModel
from lvae_jax.model.flow_model import FlowModel, flow_of
from lvae_jax.model.loaded import origin_of
from lvae_jax.model.model import Model, runner_of, tags_of
from lvae_jax.model.pair_models import PairModel
from lvae_jax.model.sequence_model import SequenceModel


def evaluate(
    model: Model | PairModel | SequenceModel | FeatureModel,
    data: Data,
    *,
    column: str | None = None,
    limit: int | None = None,
    importance_samples: int = 0,
    baseline: Data | None = None,
    seed: int = 0,
    mover_score: bool = False,
) -> dict[str, float]:
    """Scores of `model` on the first `limit` sentences of `data` (of a corpus, its test split).

    With `importance_samples`, also the ELBO and the importance-weighted perplexity. With
    `baseline`, the training data, also the scores of copying its nearest sentence. `column` names
    the text column of either, if it is a table.

    A sentence encoder or a cross-encoder is scored on pairs or triplets, and a definition model
    on a dictionary; for that, `mover_score` adds the score that needs DistilBERT. A model of
    premises is scored on its conclusions, beside copying the longer premise.
    """
    samples = checked_count("importance_samples", importance_samples, 0, 100_000)
    limit = None if limit is None else checked_count("limit", limit, 1)
    if isinstance(model, DefinitionModel):
        if samples:
            raise InputError("importance_samples does not apply to a definition model")
        named = read_examples(data, "test", column, limit), data_name(data)
        entries = None if baseline is None else (_known(baseline, column), data_name(baseline))
        return evaluate_definitions(model, named, entries, MOVER_BACKBONE if mover_score else None)
    if mover_score:
        raise InputError("mover_score applies to a definition model only")
    if not isinstance(model, Model) and (samples or baseline is not None):
        raise InputError("importance_samples and baseline apply to a variational autoencoder only")
    examples = read_examples(data, "test", column, limit)
    texts = [example.text for example in examples]
    if isinstance(model, PairModel):
        return evaluate_pairs(model, examples, data_name(data))
    if isinstance(model, SequenceModel):
        return evaluate_steps(origin_of(model)[0], examples, data_name(data))
    if isinstance(model, FeatureModel):
        return {"examples": len(texts), **feature_scores(origin_of(model)[0], texts)}
    known = None if baseline is None else [example.text for example in _known(baseline, column)]
    runner = runner_of(model)
    if samples and isinstance(runner.blueprint.config.bottleneck, Dictionary):
        raise InputError("importance_samples: a dictionary prior has no density")
    scored = Scored(runner, texts, checked_seed(seed), tags_of(model, examples))
    truncated = runner.blueprint.report_cut(scored.tokens)
    return {
        "examples": len(texts),
        **scored.summary(),
        "truncated": truncated,
        **(scored.likelihood(samples) if samples else {}),
        **(baseline_scores(runner, texts, known) if known else {}),
        **(
            {"inverse_error": flow_of(model).inverse_error(scored.means)}
            if isinstance(model, FlowModel)
            else {}
        ),
    }


def _known(baseline: Data, column: str | None) -> list[Example]:
    return read_examples(baseline, column=column if has_columns(baseline) else None)
