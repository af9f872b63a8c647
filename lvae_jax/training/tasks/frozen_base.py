"""What the courses of flows and samplers share: the frozen autoencoder, splits and scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.held_out import HeldOut, Row, SplitBy
from lvae_jax.data.on_disk import row_blocks
from lvae_jax.data.seen import Seen, SeenRows, sha256_over
from lvae_jax.data.sources import Data, own_validation, read_examples
from lvae_jax.data.unreadable import Unreadable
from lvae_jax.models.batch import Batch
from lvae_jax.models.config import Config, StackedConfig
from lvae_jax.models.networks.stacked import StackedNetwork
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.evaluation.readable import unreadable_examples
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.storage.load import Stored, opened, read_stored
from lvae_jax.training.readable import Readable


class Split(NamedTuple):
    train: list[Example]
    validation: list[Example]
    seen: Seen


class FrozenBase:
    def __init__(self, spec: ModelSpec[Config], weights: Weights, earlier: bool = False) -> None:
        self.spec, self.weights, self.earlier = spec, jax.device_get(weights), earlier

    @classmethod
    def named(cls, name: str, earlier: bool = False) -> Self:
        if not name:
            raise InputError("this recipe builds on a trained model; name one with --base")
        spec, weights, *_ = read_stored(name, Layout.local())
        if not isinstance(spec.config, Config):
            raise InputError(
                f"--base {name}: must be an autoencoder with a Gaussian latent, "
                "and not itself a flow or a sampler"
            )
        return cls(spec, weights, earlier)

    def sha256(self, data: Any) -> str:
        """Of its weights, and of JSON that differs for different data."""
        return sha256_over(self.weights, data)

    def opened(self, layout: Layout) -> Model:
        model = opened(Stored(self.spec, layout.place_weights(self.weights), None), layout)
        assert isinstance(model, Model)
        return model.with_truncation() if self.earlier else model

    def split(
        self, data: Data, column: str | None, by: SplitBy = "text", encodes_words: bool = False
    ) -> Split:
        """A corpus's own parts, or a file less a fixed part. Unreadable rows are left out."""
        train, held = read_examples(data, column=column), HeldOut()
        if own := own_validation(data):
            validation = read_examples(own, column=column)
        else:
            held = HeldOut.of((Row.of(example, by) for example in train), self.earlier)
            validation = [example for example in train if Row.of(example, by) in held]
            train = [example for example in train if Row.of(example, by) not in held]

        def unreadable(examples: Sequence[Example]) -> dict[int, Unreadable]:
            words = [Row.of(example, by).key[0] for example in examples if encodes_words]
            return self.spec.unreadable(words) | unreadable_examples(self.spec, examples)

        readable = Readable(unreadable, "sentences", self.earlier)
        seen = SeenRows.of((Row.of(example, by) for example in train), by, held)
        return Split(
            list(readable.training(train[block] for block in row_blocks(len(train)))),
            readable.validation(validation),
            # A dictionary is scored on new words. Any other scores are the base model's too.
            (seen,) if by == "word" else (seen, *self.spec.seen),
        )


def validated(
    runner: Runner[StackedConfig], batch: Batch, progress: float, **others: float
) -> dict[str, float]:
    """The mean of each loss, their sum as `loss`, and `others`."""
    losses = runner.map_vectors(StackedNetwork.__call__, batch).head_losses
    scores = {name: float(loss.mean()) for name, loss in losses.items()}
    scores = {"loss": sum(scores.values()), **scores, **others}
    shown = "  ".join(f"{name} {value:.4g}" for name, value in scores.items())
    log.info(f"{progress:4.0%}  scores on {len(batch.weights):,} latents: {shown}")
    return scores
