"""One codec as the explorer uses it: from several threads, and without repeating any work."""

import collections
import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import quiet_logger
from lvae_jax.control.directions import named_direction, named_directions
from lvae_jax.data.cleaning import clean
from lvae_jax.explorer.scheduler import checkpoint
from lvae_jax.probes.latent_space import Codes, TokenCodeSpace, latent_space_of
from lvae_jax.runtime.codec import Codec, check_codec
from lvae_jax.runtime.model import reranks, with_reranking
from lvae_jax.runtime.runner import FIXED_ROWS, fixed_shapes
from lvae_jax.runtime.semantic_moves import SemanticMoves, Vector
from lvae_jax.runtime.sequence_model import SequenceModel
from lvae_jax.runtime.trained_model import TrainedModel, runner_of

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MOST_CHARACTERS = 2000
MOST_WORDINGS = 2
"""How many sentences a `semantic` model can read from the mean of their vectors."""
_MOST_REMEMBERED = 4096


class Decoded(NamedTuple):
    text: str
    is_final: bool
    """If not, it is the greedy sentence of a model whose own decoding may find a better one."""


class Memo(Generic[K, V]):
    """Remembers the latest results of a function that is computed for many keys at once."""

    def __init__(self) -> None:
        self._known, self._lock = collections.OrderedDict[K, V](), threading.Lock()

    def get(self, key: K) -> V | None:
        return self._known.get(key)

    def map(self, keys: Sequence[K], compute: Callable[[list[K]], Any]) -> list[V]:
        found = {key: value for key in keys if (value := self.get(key)) is not None}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            found.update(zip(missing, compute(missing), strict=True))
        with self._lock:
            for key, value in found.items():
                self._known[key] = value
                self._known.move_to_end(key)
            while len(self._known) > _MOST_REMEMBERED:
                self._known.popitem(last=False)
        return [found[key] for key in keys]


class SerialCodec:
    """A user's own codec, which may not expect two calls at once."""

    def __init__(self, codec: Codec) -> None:
        check_codec(codec)
        self._codec, self._lock = codec, threading.Lock()

    def encode(self, texts: Sequence[str]) -> Codes:
        return self._call(self._codec.encode, texts)

    def decode(self, z: Codes) -> list[str]:
        return self._call(self._codec.decode, z)

    def _call(self, method: Callable[[Any], V], rows: Any) -> V:
        checkpoint()
        # A model inside it must not wait for a more urgent job, which would wait for the lock.
        with self._lock, fixed_shapes():
            return method(rows)


class Space:
    """A point is a vector or, with one code a token, a sentence's states or its codes."""

    def __init__(self, codec: Codec) -> None:
        self.model: Any = codec if isinstance(codec, TrainedModel) else None
        self.codec = self.model or SerialCodec(codec)
        self.latent = latent_space_of(self.codec)
        self.has_token_codes = isinstance(self.latent, TokenCodeSpace)
        self.is_semantic = SemanticMoves.of_codec(codec) is not None
        self.named_directions = named_directions(codec)
        self.named_direction = functools.cache(functools.partial(named_direction, self.codec))
        self.truncating = self.model.with_truncation() if self.model else self.codec
        self._truncating_latent = latent_space_of(self.truncating)
        self._has_drafts = reranks(codec)
        self._greedy = latent_space_of(with_reranking(self.codec, False))
        self._points = Memo[str, np.ndarray]()
        self._drafts, self._finals = Memo[bytes, str](), Memo[bytes, str]()

    def checked(self, text: str) -> str:
        """A typed sentence in the form that the model reads, or an error that says why not."""
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"the sentence has {len(text):,} characters, but the limit is {MOST_CHARACTERS:,}"
            )
        if not (text := clean(text, "the sentence")):
            raise InputError("the sentence is empty")
        if self.model and (unreadable := runner_of(self.model).spec.unreadable([text])):
            raise InputError(unreadable[0].cause)
        return text

    def readable(self, texts: Sequence[str]) -> Bool[np.ndarray, " rows"]:
        """Which sentences `checked` would accept."""
        found = np.array([len(text) <= MOST_CHARACTERS for text in texts])
        if self.model:
            found[list(runner_of(self.model).spec.unreadable(texts))] = False
        return found

    def encode(self, *texts: str) -> list[np.ndarray]:
        return self._points.map(list(map(self.checked, texts)), self.latent.encode_points)

    def vectors(self, texts: Sequence[str]) -> Codes:
        """One for each sentence, for the map. What the model cannot read of one is left out."""
        with quiet_logger("lvae_jax"):  # the page says how many were cut
            return self._truncating_latent.encode(texts).astype(np.float32)

    def vector_of(self, point: np.ndarray) -> Float[np.ndarray, " latent"]:
        """The point as `vectors` would give it."""
        if isinstance(self.latent, TokenCodeSpace):
            return self.latent.codec.codebook[self.latent.quantize(point)].mean(axis=0)
        return point

    def centre(self, texts: Sequence[str], *, truncate: bool = False) -> np.ndarray:
        points = self._truncating_latent.encode_points(texts) if truncate else self.encode(*texts)
        if self.has_token_codes:
            return self.latent.weighted_sum(points, [1 / len(texts)] * len(texts))
        return self.mean(np.asarray(points))

    def mean(self, vectors: Codes) -> Vector:
        """The mean of many wordings is only noise, so the decoder is left to find its own words."""
        z = vectors.mean(axis=0)
        if self.is_semantic and len(vectors) > MOST_WORDINGS:
            z[self.latent.groups["wording"]] = 0
        return z

    def decode(self, points: Sequence[np.ndarray], *, final: bool = False) -> list[Decoded]:
        """Without `final`, a point that has not been decoded in full is decoded greedily."""
        by_key = {point.tobytes(): point for point in points}

        def decoded_by(space: Any) -> Callable[[list[bytes]], list[str]]:
            # A last point alone is decoded faster than a batch that is mostly filled up.
            return lambda keys: [
                text
                for start in range(0, len(keys), FIXED_ROWS)
                for text in space.decode_points([by_key[x] for x in keys[start:][:FIXED_ROWS]])
            ]

        keys = [point.tobytes() for point in points]
        if final or not self._has_drafts:
            return [Decoded(x, True) for x in self._finals.map(keys, decoded_by(self.latent))]
        known = {x: Decoded(text, True) for x in keys if (text := self._finals.get(x)) is not None}
        rest = [key for key in keys if key not in known]
        drafts = self._drafts.map(rest, decoded_by(self._greedy))
        known |= {key: Decoded(text, False) for key, text in zip(rest, drafts, strict=True)}
        return [known[key] for key in keys]

    def warm_up(self, text: str, rows: int) -> None:
        """Compiles encoding, and the greedy decoding of one row or of several."""
        # Only a sequence model's shapes depend on the length.
        for repeats in (1, 8, 64) if isinstance(self.model, SequenceModel) else (1,):
            self.vectors(texts := [" ".join([text] * repeats)])
            with quiet_logger("lvae_jax"):
                [point] = self._truncating_latent.encode_points(texts)
                self._greedy.decode_points([point] * rows)

    def warm_up_reranking(self, first: str, second: str) -> None:
        """Decodes each kind of moved vector that the model's search treats in a way of its own."""
        if not self._has_drafts:
            return
        z, other = self.vectors([first, second])
        points = [(z + other) / 2]
        with quiet_logger("lvae_jax"):
            if self.is_semantic:
                moves = {name: self.named_direction(name) for name in self.named_directions}
                points += [self.mean(np.array([z] * (MOST_WORDINGS + 1))), z + moves["positive"]]
            for point in points:
                self.latent.decode_points([point])
