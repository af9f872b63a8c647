"""The codec under study: its answers are checked, and a model of ours tells a little more."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.probes.paths import PATHS, geodesic
from lvae_jax.runtime.codec import Codec, check_codec
from lvae_jax.runtime.latents import checked_latents
from lvae_jax.runtime.model import Model, encoded_in_detail, geometry_of
from lvae_jax.runtime.storage.run_log import read_records
from lvae_jax.runtime.text_rows import own_trees
from lvae_jax.runtime.trained_model import TrainedModel, origin_of, runner_of

Codes = Float[np.ndarray, "rows latent"]
Points = Sequence[np.ndarray] | np.ndarray
"""What is moved and mixed: for most codecs, the rows of `Codes`."""


class Encoded(NamedTuple):
    """Of a codec that is not a model of ours, only the codes are known."""

    codes: Codes
    deviation: Codes | None = None
    kl: Codes | None = None
    pooled: Float[np.ndarray, "rows pooled"] | None = None
    """What the encoder makes of each sentence, before the bottleneck."""


def check_readable(codecs: Iterable[Codec], texts: Sequence[str]) -> None:
    """Refuses a text that one of our models cannot read whole, unless that model truncates."""
    for codec in codecs:
        if isinstance(codec, TrainedModel) and not runner_of(codec).spec.truncates:
            runner_of(codec).spec.check_readable(texts)


class Subject:
    def __init__(self, codec: Codec) -> None:
        check_codec(codec)
        self.codec = codec
        self._model = codec if type(codec) is Model else None  # a subclass may encode otherwise

    @property
    def paths(self) -> Mapping[str, Callable[..., Points]]:
        geometry = geometry_of(self.codec) if isinstance(self.codec, Model) else []
        if not any(curvature for _, curvature in geometry):
            return PATHS
        return {**PATHS, "geodesic": functools.partial(geodesic, geometry=geometry)}

    @property
    def groups(self) -> dict[str, slice]:
        return self.codec.groups if isinstance(self.codec, Model) else {}

    def points(self, texts: Sequence[str]) -> Points:
        return self.encode(texts)

    def combined(self, points: Points, weights: Sequence[float]) -> np.ndarray:
        return np.asarray(np.array(weights, points[0].dtype) @ np.asarray(points))

    def say(self, points: Sequence[Any]) -> Any:
        """As `decode`, from nested lists of points."""
        return self.decode(np.array(points))

    def encode(self, texts: Sequence[str]) -> Codes:
        codes = np.asarray(self.codec.encode(list(texts)))
        if codes.ndim != 2 or len(codes) != len(texts) or not codes.shape[1]:
            raise InputError(f"encode gave shape {codes.shape} for {len(texts)} sentences")
        try:
            checked = checked_latents(codes, codes.shape[1])
        except InputError as error:
            raise InputError(f"encode: {error}") from error
        return codes if codes.dtype == np.float64 else checked

    def decode(self, z: Float[np.ndarray, "*rows latent"]) -> Any:
        """Lists of sentences, nested as `z` is, from one call that the codec can batch."""
        points = z.reshape(-1, z.shape[-1])
        said = list(self.codec.decode(points))
        if len(said) != len(points) or not all(isinstance(text, str) for text in said):
            raise InputError(f"decode must give one string a row; it was given {len(points)} rows")
        return np.array(said, object).reshape(z.shape[:-1]).tolist()

    def examine(self, texts: Sequence[str], examples: Sequence[Example] = ()) -> Encoded:
        """All that one pass of the encoder tells. The texts' `examples` may have their trees."""
        if self._model is None:
            return Encoded(self.encode(texts))
        return Encoded(
            *encoded_in_detail(self._model, texts, own_trees(self._model.config, examples))
        )

    def training_log(self) -> list[dict[str, Any]]:
        folder = origin_of(self.codec).folder if isinstance(self.codec, TrainedModel) else None
        return read_records(folder) if folder else []
