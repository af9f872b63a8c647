"""What every trained model says about the text that it can read."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from lvae_jax.data.cleaning import listed


class TextModel:
    """It refuses a sentence that is too long, or that has a character its vocabulary lacks."""

    _runner: Any

    @property
    def max_tokens(self) -> int:
        """The most tokens that a sentence may have, as `count_tokens` counts them."""
        return int(self._runner.blueprint.max_tokens)

    def count_tokens(self, texts: str | Iterable[str]) -> Int[np.ndarray, " batch"]:
        """The length of each sentence in tokens, without the markers that the model adds.

        If the encoder and the decoder split a sentence differently, the count is the larger one.
        """
        return self._runner.blueprint.count_tokens(listed(texts))

    def with_truncation(self) -> Self:
        """The same model, reading what it can of a sentence that it would otherwise refuse.

        It cuts a sentence at `max_tokens` and passes over characters that its vocabulary lacks.
        A warning counts such sentences. The weights are shared, and this model is not changed.
        """
        model = copy.copy(self)
        model._runner = self._runner.truncating
        return model

    def _truncating_if(self, truncate: bool) -> Self:
        return self.with_truncation() if truncate else self
