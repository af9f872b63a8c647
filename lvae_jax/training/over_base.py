"""What the courses of flows and samplers share: the frozen autoencoder, splits and scores."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.sources import Data, own_validation, read_examples
from lvae_jax.data.splits import split_key
from lvae_jax.data.training_text import held_out_keys
from lvae_jax.heads.head import TaskBatch
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.flow_model import FlowRunner
from lvae_jax.model.model import Model
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage.load import Stored, opened, read_stored

Split = tuple[list[Example], list[Example]]


class Base:
    def __init__(self, name: str) -> None:
        if not name:
            raise InputError("this recipe builds on a trained model; name one with --base")
        blueprint, weights, *_ = read_stored(name, Layout.local())
        if not isinstance(blueprint, Blueprint):
            raise InputError(
                f"--base {name}: must be an autoencoder with a Gaussian latent, "
                "and not itself a flow or a sampler"
            )
        self.blueprint, self.weights = blueprint, jax.device_get(weights)

    def sha256(self, data: Any) -> str:
        """Of its weights, and of JSON that differs for different data."""
        digest = hashlib.sha256(json.dumps(data).encode())
        for name in sorted(self.weights):
            digest.update(np.asarray(self.weights[name]).tobytes())
        return digest.hexdigest()

    def opened(self, layout: Layout) -> Model:
        model = opened(Stored(self.blueprint, layout.place_weights(self.weights), None), layout)
        assert isinstance(model, Model)
        return model


def split_examples(data: Data, column: str | None, by: str | None = None) -> Split:
    """A corpus's own parts, or a file less a fixed part, chosen by its text or by a column."""
    examples = read_examples(data, column=column)
    if validation := own_validation(data):
        return examples, read_examples(validation, column=column)
    keys = [str(x.annotations.get(by or "") or x.text) for x in examples]
    held = held_out_keys(keys)
    sides = [split_key(key) in held for key in keys]
    train, kept = (
        [x for x, s in zip(examples, sides, strict=True) if s is y] for y in (False, True)
    )
    return train, kept


def validated(
    runner: FlowRunner, batch: TaskBatch, progress: float, **others: float
) -> dict[str, float]:
    """The mean of each loss, their sum as `loss`, and `others`."""
    losses, _ = runner.all(type(runner.blueprint.skeleton.abstract).__call__, batch)
    scores = {name: float(loss.mean()) for name, loss in losses.items()}
    scores = {"loss": sum(scores.values()), **scores, **others}
    shown = "  ".join(f"{name} {value:.4g}" for name, value in scores.items())
    log.info(f"{progress:4.0%}  scores on {len(batch.weights):,} latents: {shown}")
    return scores
