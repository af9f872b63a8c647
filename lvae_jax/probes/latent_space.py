"""A codec's latent space, as the text probes use it: encoding, mixing and decoding points.

For most codecs a point is one vector. For a model with one code a token it is a sequence of
vectors, which are mixed position by position. Last tokens are end markers, so they are mixed with
each other whatever the sentences' lengths are.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.probes.geometry import PATHS, Path, Point, geodesic_path
from lvae_jax.runtime.codec import Codec, check_codec, checked_latents
from lvae_jax.runtime.model import Model, encode_in_detail, geometry_of
from lvae_jax.runtime.sequence_model import CodeModel, best_codes, states_of
from lvae_jax.runtime.storage.run_folder import read_records
from lvae_jax.runtime.text_rows import own_trees
from lvae_jax.runtime.trained_model import TrainedModel, origin_of, runner_of

Codes = Float[np.ndarray, "rows latent"]
Points = Sequence[np.ndarray] | np.ndarray
"""What is moved and mixed: for most codecs, the rows of `Codes`."""


class EncodedSentences(NamedTuple):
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


class LatentSpace:
    def __init__(self, codec: Codec) -> None:
        check_codec(codec)
        self.codec = codec
        self._model = codec if type(codec) is Model else None  # a subclass may encode otherwise

    @property
    def paths(self) -> Mapping[str, Callable[..., Points]]:
        geometry = geometry_of(self.codec) if isinstance(self.codec, Model) else []
        if not any(curvature for _, curvature in geometry):
            return PATHS
        return {**PATHS, "geodesic": functools.partial(geodesic_path, geometry=geometry)}

    @property
    def groups(self) -> dict[str, slice]:
        return self.codec.groups if isinstance(self.codec, Model) else {}

    def encode_points(self, texts: Sequence[str]) -> Points:
        return self.encode(texts)

    def weighted_sum(self, points: Points, weights: Sequence[float]) -> np.ndarray:
        return np.asarray(np.array(weights, points[0].dtype) @ np.asarray(points))

    def decode_points(self, points: Sequence[Any]) -> Any:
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
        decoded = list(self.codec.decode(points))
        if len(decoded) != len(points) or not all(isinstance(text, str) for text in decoded):
            raise InputError(f"decode must give one string a row; it was given {len(points)} rows")
        return np.array(decoded, object).reshape(z.shape[:-1]).tolist()

    def encode_in_detail(
        self, texts: Sequence[str], examples: Sequence[Example] = ()
    ) -> EncodedSentences:
        """All that one pass of the encoder tells. The texts' `examples` may have their trees."""
        if self._model is None:
            return EncodedSentences(self.encode(texts))
        return EncodedSentences(
            *encode_in_detail(self._model, texts, own_trees(self._model.config, examples))
        )

    def training_log(self) -> list[dict[str, Any]]:
        folder = origin_of(self.codec).folder if isinstance(self.codec, TrainedModel) else None
        return read_records(folder) if folder else []


States = Float[np.ndarray, "tokens embed"]

_GAP_COST = 0.5  # so that replacing a token by an unrelated one costs a deletion and an insertion


def positionwise_path(
    start: np.ndarray, end: np.ndarray, steps: int, path: Callable[[Point, Point, int], Path]
) -> list[np.ndarray]:
    """The length moves evenly. A position that only one sentence has keeps its value."""
    shared, longer = min(len(start), len(end)) - 1, max(start, end, key=len)
    mixed = np.stack([path(start[n], end[n], steps) for n in (*range(shared), -1)], axis=1)
    lengths = np.rint(np.linspace(len(start), len(end), steps)).astype(int)
    return [
        np.concatenate([row[:-1], longer[shared : length - 1], row[-1:]]).astype(start.dtype)
        for row, length in zip(mixed, lengths, strict=True)
    ]


def stepwise_path(
    start: Int[np.ndarray, ""],
    end: Int[np.ndarray, ""],
    steps: int,
    codebook: Float[np.ndarray, "codes embed"],
) -> Int[np.ndarray, " steps"]:
    """Each code minimises (1 - t) |e - e_before|^2 + t |e - e_end|^2 (Zhang et al. 2024).

    Without the squares, one of those two would always win, and the path would be a single jump.
    """
    codes, halves = [int(start)], np.square(codebook).sum(axis=1) / 2
    for t in np.linspace(0, 1, steps)[1:]:
        aim = ((1 - t) * codebook[codes[-1]] + t * codebook[end]).astype(codebook.dtype)
        codes.append(int((codebook @ aim - halves).argmax()))
    return np.array(codes)


def aligned_path(start: States, end: States, steps: int) -> list[States]:
    """Makes the cheapest edits from one to the other, from left to right and evenly by cost.

    Every state is one of the two sentences' own, so no third word can come in on the way.
    """
    units = [x[:-1] / np.linalg.norm(x[:-1], axis=1, keepdims=True) for x in (start, end)]
    edits = _cheapest_edits(1 - units[0] @ units[1].T)
    costs = np.maximum([cost for *_, cost in edits], 1e-6)
    due = (costs.cumsum() - costs / 2) / (costs.sum() or 1)
    path = []
    for t in np.linspace(0, 1, steps):
        decoded = (
            end[new] if at < t else start[old] for (old, new, _), at in zip(edits, due, strict=True)
        )
        path.append(np.concatenate([*decoded, (end if t > 0.5 else start)[-1:]]))
    return path


def _cheapest_edits(replacing: Float[np.ndarray, "old new"]) -> list[tuple[slice, slice, float]]:
    """Each has its old token, its new one or both, and its cost (Needleman and Wunsch 1970)."""
    rows, columns = replacing.shape
    totals, last = {(0, 0): 0.0}, {}
    for i, j in list(np.ndindex(rows + 1, columns + 1))[1:]:
        moves = [(i - 1, j, _GAP_COST)] * (i > 0) + [(i, j - 1, _GAP_COST)] * (j > 0)
        moves += [(i - 1, j - 1, float(replacing[i - 1, j - 1]))] if i and j else []
        last[i, j] = best = min(moves, key=lambda move: totals[move[:2]] + move[2])
        totals[i, j] = totals[best[:2]] + best[2]
    edits, i, j = [], rows, columns
    while i or j:
        old, new, cost = last[i, j]
        edits.append((slice(old, i), slice(new, j), cost))
        i, j = old, new
    return edits[::-1]


def positionwise_sum(sentences: Sequence[States], weights: Sequence[float]) -> States:
    """A position whose own weights do not add up to more than 0 keeps the first sentence's vector
    or, past that sentence's end, is dropped. So A + B - B is A, whatever B's length.
    """
    used = [(x, weight) for x, weight in zip(sentences, weights, strict=True) if weight]
    first, total = sentences[0], sum(weights)
    found = []
    for place in range(max(len(x) for x, _ in used) - 1):
        here = [(x[place], weight) for x, weight in used if place < len(x) - 1]
        net = sum(weight for _, weight in here)
        if len(here) == len(used) or net > 0:
            mean_of = net if np.isclose(total, 1) and net < 1 else 1
            found.append(sum(weight * x for x, weight in here) / mean_of)
        elif place < len(first) - 1:
            found.append(first[place])
    return np.array([*found, sum(weight * x[-1] for x, weight in used)], first.dtype)


def latent_space_of(codec: Codec) -> LatentSpace:
    return TokenCodeSpace(codec) if isinstance(codec, CodeModel) else LatentSpace(codec)


class TokenCodeSpace(LatentSpace):
    """A point is a sentence's states, which are quantised when it is said, or already its codes."""

    codec: CodeModel

    @property
    def paths(self) -> dict[str, Callable[..., Points]]:
        mixing = {name: functools.partial(positionwise_path, path=x) for name, x in PATHS.items()}
        return {**mixing, "stepwise": self._stepwise, "aligned": aligned_path}

    def encode(self, texts: Sequence[str]) -> Codes:
        """The mean of each sentence's codes, for the probes that need one vector."""
        rows = self.codec.encode(texts, indices=True)
        return np.array([self.codec.codebook[row[row >= 0]].mean(axis=0) for row in rows])

    def encode_points(self, texts: Sequence[str]) -> Points:
        return states_of(self.codec, texts)

    def weighted_sum(self, points: Points, weights: Sequence[float]) -> np.ndarray:
        return positionwise_sum(list(points), weights)

    def decode_points(self, points: Sequence[Any]) -> Any:
        flat, nesting = jax.tree.flatten(list(points))
        return jax.tree.unflatten(nesting, self.codec.decode([self.quantize(x) for x in flat]))

    def quantize(self, point: np.ndarray) -> Int[np.ndarray, " tokens"]:
        return point if point.ndim == 1 else best_codes(self._scorer, point)

    def nearest_code_variants(
        self, states: States, place: int, count: int
    ) -> Int[np.ndarray, "count tokens"]:
        """The sentence's codes, with each of the best for one position in turn."""
        keys, bias = self._scorer
        ranked = np.argsort(-(states[place] @ keys.T + bias), kind="stable")[:count]
        rows = np.tile(self.quantize(states), (len(ranked), 1))
        rows[:, place] = ranked
        return rows

    def distinctive_positions(self, states: Float[np.ndarray, "tokens embed"]) -> list[int]:
        """Farthest from the codebook's mean first, which puts rare words before common ones."""
        distances = np.linalg.norm(states[:-1] - self.codec.codebook.mean(axis=0), axis=1)
        return np.argsort(-distances, kind="stable").tolist() or [0]

    @functools.cached_property
    def _scorer(self) -> Any:
        return jax.tree.map(np.asarray, runner_of(self.codec).quantizer.scorer)

    def _stepwise(self, start: States, end: States, steps: int) -> Points:
        path = functools.partial(stepwise_path, codebook=self.codec.codebook)
        return positionwise_path(self.quantize(start), self.quantize(end), steps, path)
