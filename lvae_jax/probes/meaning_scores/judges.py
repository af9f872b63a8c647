"""The two pretrained models that judge decoded sentences. Each is opened when first needed."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath

import numpy as np
from jaxtyping import Float

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.base.settings import Settings
from lvae_jax.nn.backbones.locations import locate
from lvae_jax.probes import language_models
from lvae_jax.probes.language_models import LanguageModel
from lvae_jax.probes.suite.similarity import cosines
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.pair_models import SentenceEncoder
from lvae_jax.runtime.storage.load import load
from lvae_jax.runtime.trained_model import runner_of

LANGUAGE_MODEL = "openai-community/gpt2"
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"

Embedder = Callable[[Sequence[str]], Float[np.ndarray, "sentences embed"]]
"""Gives each sentence a vector, whose cosine with another's says how near their meanings are."""


class Judges:
    """A language model for fluency and an embedder for meaning, each a name or a function.

    They remember their answers, so one instance saves time over several calls of `meaning`.
    """

    def __init__(
        self,
        language_model: PathLike | LanguageModel = LANGUAGE_MODEL,
        embedder: PathLike | Embedder = EMBEDDER,
    ) -> None:
        self._given_language_model, self._given_embedder = language_model, embedder
        self._losses: dict[str, np.ndarray] = {}
        self._embeddings: dict[str, np.ndarray] = {}

    @property
    def names(self) -> dict[str, str]:
        given = {"language_model": self._given_language_model, "embedder": self._given_embedder}
        return {role: "your own" if callable(x) else os.fspath(x) for role, x in given.items()}

    def losses(self, texts: Sequence[str]) -> Float[np.ndarray, " sentences"]:
        """In nats a token."""
        return _remembered(self._losses, lambda new: self._language_model(new), texts)

    def nearness(self, first: Sequence[str], second: Sequence[str]) -> Float[np.ndarray, " pairs"]:
        """The cosine of each pair's embeddings."""
        if not first:
            return np.zeros(0)
        vectors = _remembered(self._embeddings, self._embedder, [*first, *second])
        return cosines(np.stack(np.split(vectors, 2), axis=1))

    def inside(self, codec: object) -> list[str]:
        """The judges that have the name of one of the codec's backbones."""
        configs = [getattr(codec, "config", None)]
        if isinstance(codec, Model):  # under a flow, this is the config of the base
            configs.append(runner_of(codec).spec.config)
        backbones = {
            PurePath(str(value)).name
            for config in configs
            if isinstance(config, Settings)
            for key, value in config.flat().items()
            if key.endswith("backbone")
        }
        return [name for name in self.names.values() if PurePath(name).name in backbones]

    @functools.cached_property
    def _language_model(self) -> LanguageModel:
        return language_models.opened(self._given_language_model)

    @functools.cached_property
    def _embedder(self) -> Embedder:
        if callable(given := self._given_embedder):
            return given
        folder, _ = locate(os.fspath(given))  # which asks the Hub nothing once it has the files
        if not isinstance(encoder := load(folder), SentenceEncoder):
            raise InputError(f"{given}: an embedder must be a sentence encoder")
        return encoder.with_truncation().encode  # a codec may decode to any length


def are_downloaded() -> bool:
    """Whether the default judges can be opened without a network."""
    backbone = ["config.json", "tokenizer.json", "model.safetensors"]
    wanted = {
        LANGUAGE_MODEL: backbone,
        EMBEDDER: [*backbone, "modules.json", "1_Pooling/config.json"],
    }
    return all(hub.cached_file(name, file) for name, files in wanted.items() for file in files)


def _remembered(
    known: dict[str, np.ndarray],
    compute: Callable[[list[str]], Iterable[np.ndarray]],
    texts: Sequence[str],
) -> np.ndarray:
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        known.update(zip(new, compute(new), strict=True))
    return np.array([known[text] for text in texts])
