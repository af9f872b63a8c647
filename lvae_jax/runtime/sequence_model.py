"""The trained sequence model that users hold."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_seed
from lvae_jax.data.cleaning import check_ordered, listed
from lvae_jax.data.on_disk import row_blocks
from lvae_jax.data.steps import Step, checked_premises
from lvae_jax.data.task import Conclusion
from lvae_jax.data.tokens import TokenRows
from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.vector import Vector
from lvae_jax.models.config import SequenceConfig
from lvae_jax.models.generation.strategy import Decoding
from lvae_jax.runtime.latents import checked_latents
from lvae_jax.runtime.sequence_runner import (
    Ragged,
    SequenceRunner,
    source_tokens,
    target_tokens,
    unreadable_steps,
)
from lvae_jax.runtime.trained_model import TrainedModel, padded_tokens

Inputs = str | Iterable[str | Sequence[str]]
"""For each row a sentence or, for a model of premises, a list of them."""


class SequenceModel(TrainedModel[SequenceRunner]):
    """What `t5-inference` and `t5-bottleneck` train. Decoding takes the options of `Model`."""

    @property
    def config(self) -> SequenceConfig:
        return self._runner.spec.config

    @property
    def types(self) -> tuple[str, ...]:
        """The inference types that it was trained with."""
        return self.config.task.types

    @property
    def latent_size(self) -> int:
        if not isinstance(bottleneck := self.config.bottleneck, Vector):
            raise InputError("this model has no latent; t5-bottleneck and t5vqvae have one")
        return bottleneck.size

    def infer(
        self,
        premises: Sequence[str] | Iterable[Sequence[str]],
        *,
        type: str | Iterable[str | None] | None = None,
        seed: int = 0,
        **decoding: Any,
    ) -> list[Conclusion]:
        """A conclusion for each list of premises. A plain list of sentences is one such list.

        `type` is one for all, or one for each.
        """
        if self.config.task.source != "premises":
            raise InputError("this model is an autoencoder; to infer, train it on premises")
        check_ordered(premises, "premises")
        rows = [premises] if isinstance(premises, str) else list(premises)
        steps = self._steps([rows] if rows and isinstance(rows[0], str) else rows)
        types = [type] * len(steps) if type is None or isinstance(type, str) else list(type)
        if len(types) != len(steps):
            raise InputError(f"type: given for {len(types)} rows, but there are {len(steps)}")
        asked = [None if name is None else self.config.task.known_type(name) for name in types]
        steps = [step._replace(type=name) for step, name in zip(steps, asked, strict=True)]
        return self._concluded(steps, seed, decoding)

    def reconstruct(
        self, texts: str | Iterable[str], *, truncate: bool = False, seed: int = 0, **decoding: Any
    ) -> list[str]:
        if self.config.task.source != "text":
            raise InputError("this model was trained to draw conclusions; use infer")
        found = self._truncating_if(truncate)._concluded(self._steps(texts), seed, decoding)
        return [conclusion.text for conclusion in found]

    def encode(self, texts: Inputs, *, truncate: bool = False) -> Float[np.ndarray, "batch latent"]:
        """The bottleneck's vector, one row an input."""
        size = self.latent_size
        return np.reshape(self._truncating_if(truncate)._latents(texts), (-1, size)).astype(
            np.float32
        )

    def decode(self, z: ArrayLike, *, seed: int = 0, **decoding: Any) -> list[str]:
        """For each row its sentence or, from a model of premises, its conclusion."""
        rows = checked_latents(z, self.latent_size)
        return self._decode(list(rows[:, None]), seed, decoding)

    def prepare(
        self,
        texts: Inputs,
        conclusions: str | Iterable[str] | None = None,
        *,
        length: int | None = None,
    ) -> Batch:
        """Turns inputs into the arrays that the functions of `model.functional` take.

        Args:
            texts: For each row a sentence or, for a model of premises, a list of them.
            conclusions: For a model of premises, one for each row. `log_prob` and `loss` need them.
            length: The number of tokens to pad to. The default is a power of two.

        Returns:
            A pytree of NumPy arrays, each with one row an input.

        Example:
            ```python
            batch = model.prepare([["cats are animals", "animals eat"]], ["cats eat"])
            ```
        """
        spec, steps = self._runner.spec, self._steps(texts)
        if self.config.task.source == "text":
            if conclusions is not None:
                raise InputError("conclusions: this model is an autoencoder, and takes none")
            conclusions = [step.premises[0] for step in steps]
        target = None
        if conclusions is not None:
            if len(given := listed(conclusions)) != len(steps):
                raise InputError(f"conclusions: {len(given)} are given for {len(steps)} rows")
            steps = [step._replace(conclusion=x) for step, x in zip(steps, given, strict=True)]
            target = padded_tokens(
                target_tokens(spec, steps), length, spec.max_length("decoder") + 1
            )
        source = padded_tokens(self._tokens(steps), length, spec.most_states)
        return Batch(source=source, target=target, weights=np.ones(len(steps), np.float32))

    def word_vectors(self, words: Sequence[str]) -> Float[np.ndarray, "words embed"]:
        """For each word, the mean of the encoder's input embeddings of its pieces."""
        return self._runner.word_vectors(words)

    def __repr__(self) -> str:
        config = self.config
        parts = config.encoder.backbone, config.bottleneck.kind, config.decoder.backbone
        return f"<{self.__class__.__name__} {' -> '.join(parts)}>"

    def _steps(self, inputs: Any) -> list[Step]:
        if self.config.task.source == "text":
            return [Step((text,)) for text in listed(inputs)]
        check_ordered(inputs, "inputs")
        steps, most = [], self.config.task.premises
        for number, row in enumerate([inputs] if isinstance(inputs, str) else inputs, start=1):
            premises = checked_premises([row] if isinstance(row, str) else row, f"input {number}")
            if len(premises) > most:
                raise InputError(
                    f"input {number}: {len(premises)} premises, but the model was trained with "
                    f"at most {most}"
                )
            steps.append(Step(premises))
        return steps

    def _tokens(self, steps: Sequence[Step]) -> TokenRows:
        spec = self._runner.spec
        noun = "sentence" if self.config.task.source == "text" else "input"
        spec.refuse_or_warn(unreadable_steps(spec, steps), len(steps), noun)
        return source_tokens(spec, steps)

    def _latents(self, inputs: Inputs) -> Ragged:
        return self._runner.latents(self._tokens(self._steps(inputs)))

    def _decode(self, latents: Ragged, seed: int, options: dict[str, Any]) -> list[str]:
        said = self._runner.decode(latents, Decoding.from_json(options), checked_seed(seed))
        return [self.config.task.parsed(text).text for text in said]

    def _concluded(
        self, steps: Sequence[Step], seed: int, options: dict[str, Any]
    ) -> list[Conclusion]:
        decoding, seed, task = Decoding.from_json(options), checked_seed(seed), self.config.task
        tokens, said = self._tokens(steps), []
        for number, block in enumerate(row_blocks(len(steps))):  # a state a token is much to hold
            latents = self._runner.latents(tokens.of_rows(block))
            openings = [task.opening(step) for step in steps[block]]
            said += self._runner.decode(latents, decoding, (seed + number) % 2**32, openings)
        found = zip(map(task.parsed, said), steps, strict=True)
        return [Conclusion(x.text, step.type or x.type) for x, step in found]
