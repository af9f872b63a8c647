"""The wording of a sentence as a fixed code: its bag of tokens, and their neighbouring pairs.

Both are sums of random sign vectors, so codes can be added and averaged, and compressed sensing
recovers the tokens. A pair's vector does not depend on where it stands, so inserting a word changes
little. Only its weight falls slowly along the sentence, which settles the order where a word is
repeated.

Each sign vector is the elementwise product of a row of `left` and a row of `right`. So a dictionary
of 50,000 vectors needs two tables of 225 rows, and the same functions serve tokens and their pairs.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.precision import contract

Factors = Float[Array, "rows code"]
Grid = Float[Array, "left right"]


class Slab(NamedTuple):
    """A Gaussian over the weights that are not zero."""

    mean: float | Array
    variance: float


_ANY = Slab(0.7, 0.6)  # for repeats, and for sums and means of codes
_LEAST_NOISE = 1e-6
_LEAST_LOG = -30.0  # below it lie denormal numbers, which are slow
_SOLVED = 1e-4
_MOST_ROUNDS, _SETTLED = 40, 0.98


class _Round(NamedTuple):
    number: Array
    weights: Grid
    residual: Float[Array, " code"]
    noise: Float[Array, ""]
    settled: Array


def recover_weights(
    code: Float[Array, " code"], left: Factors, right: Factors, odds: Grid, usual: Slab
) -> tuple[Grid, Float[Array, ""]]:
    """The posterior means of w, where code = sum_jk w[j, k] left[j] * right[k] + noise.

    This is approximate message passing (Donoho et al. 2009) under a spike-and-slab prior. `odds`
    are the prior's log odds that each weight is not zero, and half of such weights are `usual`.
    The second result is the variance of what is left unexplained, along any one vector.
    """
    size = len(code)

    def noise_in(residual: Array) -> Array:
        return jnp.maximum(jnp.square(residual).mean() / size, _LEAST_NOISE)

    def advance(old: _Round) -> _Round:
        seen = old.weights + contract("jd,kd->jk", left * old.residual, right, "float32") / size
        weights, slopes = _denoise(seen, old.noise, odds, usual)
        explained = _sum_rows(contract("jk,kd->jd", weights, right, "float32") * left)
        # Onsager's term keeps the error of `seen` Gaussian, which the denoiser assumes.
        onsager = jnp.minimum(_sum_rows(slopes).sum() / size, 0.9) * old.residual
        noise = noise_in(residual := code - explained + onsager)
        is_stuck = (noise > _SETTLED * old.noise) & (old.number >= 2)
        return _Round(old.number + 1, weights, residual, noise, is_stuck)

    first = _Round(jnp.int32(0), jnp.zeros(odds.shape), code, noise_in(code), jnp.bool_(False))
    last = jax.lax.while_loop(lambda x: (x.number < _MOST_ROUNDS) & ~x.settled, advance, first)
    return last.weights, last.noise


def _sum_rows(x: Float[Array, "rows columns"]) -> Float[Array, " columns"]:
    """As a product, which a CPU runs far faster than a sum over rows."""
    return contract("r,rc->c", jnp.ones(len(x)), x, "float32")


def _denoise(seen: Grid, noise: Array, odds: Grid, usual: Slab) -> tuple[Grid, Grid]:
    """The posterior mean of a weight that was seen through Gaussian noise, and its slope."""
    slabs = usual, _ANY
    totals = [noise + slab.variance for slab in slabs]
    logs = [
        odds - ((seen - slab.mean) ** 2 / total + jnp.log(4 * total / noise)) / 2
        for slab, total in zip(slabs, totals, strict=True)
    ]
    spike = -(seen**2) / noise / 2
    peak = jnp.maximum(spike, jnp.maximum(*logs))
    mass = jnp.exp(jnp.maximum(spike - peak, _LEAST_LOG))
    mean = square = jnp.zeros_like(seen)
    for slab, total, log in zip(slabs, totals, logs, strict=True):
        own = jnp.exp(jnp.maximum(log - peak, _LEAST_LOG))
        centre = (seen * slab.variance + slab.mean * noise) / total
        mass, mean = mass + own, mean + own * centre
        square += own * (centre**2 + noise * slab.variance / total)
    return mean / mass, jnp.maximum(square / mass - (mean / mass) ** 2, 0) / noise


NEVER = -30.0
"""The log odds of a token that cannot occur."""

_BAG_SHARE = 0.55
_PLACES_TO_FADE = 256
_ONCE, _ONE_PAIR = Slab(1.0, 0.002), Slab(0.88, 0.006)
_FAINT = 0.05  # a token of less weight is taken to be in no pair


class Candidates(NamedTuple):
    """What a code holds, as far as it can be recovered. A sentence's own tokens have weight 1."""

    ids: Int[Array, "batch candidates"]
    weights: Float[Array, "batch candidates"]
    pairs: Float[Array, "batch candidates candidates"]
    """The weight with which the second follows the first. The end token also begins a sentence."""
    noise: Float[Array, " batch"]


def pair_weight(place: Int[Array, "*places"]) -> Float[Array, "*places"]:
    """The weight of the pair that ends in the token at this place, counted from 0."""
    return jnp.exp(-place / _PLACES_TO_FADE)


@dataclasses.dataclass(frozen=True)
class WordingCode:
    size: int
    vocabulary: int
    end: int

    def __call__(
        self, ids: Int[Array, "*batch seq"], mask: Bool[Array, "*batch seq"]
    ) -> Float[Array, "*batch size"]:
        """Each row's last token is the end token. Each token adds a vector of length 1."""
        before = jnp.roll(ids, 1, axis=-1).at[..., 0].set(self.end)
        pairs = self._vectors("first", before) * self._vectors("second", ids)
        weights = mask * pair_weight(jnp.arange(ids.shape[-1]))
        bag = (self._vectors("bag", ids) * mask[..., None]).sum(axis=-2)
        both = jnp.concatenate([bag, (pairs * weights[..., None]).sum(axis=-2)], axis=-1)
        return both / math.sqrt(self.bag_size)

    def candidates(
        self, code: Float[Array, "batch size"], odds: Float[Array, " vocab"], count: int
    ) -> Candidates:
        """The `count` tokens of most weight. `odds` are the log odds that a sentence has each."""
        grid = jnp.pad(odds, (0, self._side**2 - len(odds)), constant_values=NEVER)
        grid, tables = grid.reshape(self._side, -1), jnp.asarray(self._tables["bag"])

        def of_row(signs: Float[Array, " size"]) -> Candidates:
            bag, pairs = jnp.split(signs, [self.bag_size])
            found, noise = _recover_whole_or_halves(bag, tables[0], tables[1], grid, _ONCE)
            weights, ids = jax.lax.top_k(found.ravel()[: self.vocabulary], count)
            present = jnp.where(weights > _FAINT, weights, 0)
            chances = jnp.outer(present, present) / (present.sum() + 1)
            pair_odds = jnp.log(jnp.clip(chances, math.exp(NEVER), 0.5))
            first, second = self._vectors("first", ids), self._vectors("second", ids)
            followers, _ = _recover_whole_or_halves(pairs, first, second, pair_odds, _ONE_PAIR)
            return Candidates(ids, weights, followers, noise)

        signs = jax.lax.stop_gradient(code) * math.sqrt(self.bag_size)
        # One at a time, a row fits a CPU's cache and stops as soon as it has settled.
        return jax.lax.platform_dependent(
            signs, cpu=functools.partial(jax.lax.map, of_row), default=jax.vmap(of_row)
        )

    def _vectors(self, kind: str, ids: Int[Array, "*rows"]) -> Float[Array, "*rows code"]:
        high, low = jnp.asarray(self._tables[kind])
        return high[ids // self._side] * low[ids % self._side]

    @property
    def _side(self) -> int:
        return math.isqrt(self.vocabulary - 1) + 1

    @property
    def bag_size(self) -> int:
        return round(_BAG_SHARE * self.size)

    @functools.cached_property
    def _tables(self) -> dict[str, Float[np.ndarray, "2 side code"]]:
        """Stored vectors depend on these signs, and NumPy never changes `RandomState`'s."""
        random, rest = np.random.RandomState(0), self.size - self.bag_size
        return {
            kind: (2 * random.randint(2, size=(2, self._side, size)) - 1).astype(np.float32)
            for kind, size in (("bag", self.bag_size), ("first", rest), ("second", rest))
        }


def _recover_whole_or_halves(
    code: Float[Array, " code"], left: Factors, right: Factors, odds: Grid, usual: Slab
) -> tuple[Grid, Float[Array, ""]]:
    """If `recover_weights` fails, it tries again expecting half the usual weights.

    The mean of two long sentences has too many tokens to be found without knowing that.
    """

    def attempt(state: tuple[Array, Grid, Array]) -> tuple[Array, Grid, Array]:
        number, weights, noise = state
        slab = Slab(usual.mean / (1 + number), usual.variance)
        found, rest = recover_weights(code, left, right, odds, slab)
        is_better = (number == 0) | (rest < _SOLVED)
        return number + 1, jnp.where(is_better, found, weights), jnp.where(is_better, rest, noise)

    first = jnp.int32(0), jnp.zeros(odds.shape), jnp.float32(jnp.inf)
    return jax.lax.while_loop(lambda x: (x[0] < 2) & (x[2] >= _SOLVED), attempt, first)[1:]


def split_wording(found: Candidates, end: int) -> tuple[list[list[int]], float] | None:
    """If a row's wording is a mean of two sentences', their ids and the lighter one's share.

    Each sentence is a path through the recovered pairs, from the end token and back to it. The
    heavier is followed first, since the lighter one's pairs are too weak to be taken for its own.
    """
    ids, weights, pairs = map(np.array, found[:3])
    is_word = (weights > _FAINT) & (ids != end)
    if not is_word.any() or end not in ids:
        return None
    lighter = min(float(np.quantile(weights[is_word], 0.15)), 0.5)
    start, total = ids.tolist().index(end), weights.sum()
    fading, sentences = np.exp(-np.arange(2 * len(ids)) / _PLACES_TO_FADE), []
    for share in (1 - lighter, lighter):
        path = [start]
        for due in share * fading:
            row = pairs[path[-1]]
            # A pair that both sentences have weighs more, and hides this one's place.
            misfit = np.where(row > due + 0.8 * lighter, 0.004, abs(row - due))
            misfit[(row < due - 0.4 * lighter) | (weights < share - 0.4 * lighter)] = np.inf
            if not np.isfinite(misfit[following := int(misfit.argmin())]):
                return None
            pairs[path[-1], following] -= due
            weights[following] -= share
            if following == start:
                break
            path.append(following)
        sentences.append(ids[path[1:]].tolist())
    is_whole = abs(weights).sum() < 0.15 * total
    return (
        (sentences, lighter)
        if is_whole and all(sentences) and sentences[0] != sentences[1]
        else None
    )
