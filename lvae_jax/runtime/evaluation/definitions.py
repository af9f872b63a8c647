"""The scores of CODWOE (Mickus et al. 2022), for a definition model and for two baselines."""

import string
from collections.abc import Callable, Sequence

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.entries import Entries, entries_of
from lvae_jax.data.example import Example
from lvae_jax.data.tokens import Tokens
from lvae_jax.metrics.definitions import definition_scores, lookup_scores, mover_score
from lvae_jax.models.config import TaskConfig, Training
from lvae_jax.models.encoders.pooled import Encoder
from lvae_jax.models.heads.pairs import Siamese
from lvae_jax.models.networks.task import TaskNetwork
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.runtime.definition_model import (
    BY_ENCODER,
    DefinitionModel,
    Vectors,
    latents_of,
    vector_width,
    vectors_of,
)
from lvae_jax.runtime.evaluation.baseline import nearest, readable_baseline
from lvae_jax.runtime.initial_params import frozen_weights
from lvae_jax.runtime.resolve import resolve
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.trained_model import runner_of

MOVER_BACKBONE = "distilbert/distilbert-base-uncased"
_MOST_PIECES = 510

Named = tuple[Sequence[Example], str]
"""Examples, and what to call them in an error."""


def evaluate_definitions(
    model: DefinitionModel, data: Named, known: Named | None, mover_backbone: str | None
) -> dict[str, float]:
    """With the `known` entries, also the scores of their nearest one, and of ridge regression."""
    entries, vectors = _read(model, data)
    z = model.encode(entries.definitions)
    answers = {"": (model.decode(latents_of(model, vectors)), vectors_of(model, z))}
    if known:
        from sklearn.linear_model import RidgeCV

        others, other_vectors = _read(model, _readable(model, known))
        other_z = model.encode(others.definitions)
        copied = [others.definitions[row] for row in nearest(vectors, other_vectors)]
        answers["nearest_"] = copied, other_vectors[nearest(z, other_z)]
        ridge = RidgeCV(alphas=np.logspace(-2, 5, 8) if len(other_z) > 1 else [1.0])
        defined = model.decode(ridge.fit(other_vectors, other_z).predict(vectors))
        answers["linear_"] = (
            defined,
            ridge.fit(other_z, other_vectors).predict(z).reshape(vectors.shape),
        )
    lemmas = list(zip(entries.words, entries.parts_of_speech, strict=True))
    states = _token_states(mover_backbone) if mover_backbone else None
    references = states(entries.definitions) if states else []
    scores: dict[str, float] = {"examples": len(lemmas)}
    for prefix, (said, found) in answers.items():
        own = definition_scores(said, entries.definitions, lemmas) | lookup_scores(found, vectors)
        if states:
            own["mover_score"] = float(np.mean([*map(mover_score, states(said), references)]))
        scores |= {prefix + name: value for name, value in own.items()}
    return scores


def _readable(model: DefinitionModel, known: Named) -> Named:
    spec, (examples, name) = runner_of(model).spec, known
    found = spec.unreadable([example.text for example in examples])
    if model.config.target.vectors == BY_ENCODER:
        found |= spec.unreadable(entries_of(examples, None, name).words)
    return readable_baseline(examples, found), name


def _read(model: DefinitionModel, data: Named) -> tuple[Entries, Vectors]:
    column = model.config.target.vectors
    entries = entries_of(data[0], None if column == BY_ENCODER else column, data[1])
    vectors = model.encode(entries.words) if entries.vectors is None else entries.vectors
    if (width := vectors.shape[1]) != vector_width(model):
        raise InputError(
            f"{data[1]}: {column} has {width} numbers, but the model's have {vector_width(model)}"
        )
    return entries, vectors


def _token_states(backbone: str) -> Callable[[Sequence[str]], list[np.ndarray]]:
    """Of the tokens that MoverScore counts: markers and words' first pieces, not punctuation."""
    config = TaskConfig(
        encoder=Encoder(backbone=backbone),
        head=Siamese(objective="regression"),
        max_length=_MOST_PIECES,
        training=Training(epochs=1, precision="float32"),
    )
    spec, layout = resolve(config, ()), Layout.local()
    runner = Runner(spec, frozen_weights(spec, layout), layout)
    tokenizer = spec.tokenizers["encoder"]

    def states(texts: Sequence[str]) -> list[np.ndarray]:
        tokens = tokenizer.encode(texts, spec.max_length("encoder"))
        found = runner.map_ragged(_last_states, tokens.lengths, lambda *x: (tokens.padded(*x),))
        kept = []
        for own, start, length in zip(found, tokens.starts, tokens.lengths, strict=True):
            pieces = (str(tokenizer.backend.id_to_token(x)) for x in tokens.ids[start:][:length])
            kept.append(
                own[:length][["##" not in x and x not in set(string.punctuation) for x in pieces]]
            )
        return kept

    return states


def _last_states(network: TaskNetwork, tokens: Tokens) -> object:
    return network.encoder.read(tokens)[-1]
