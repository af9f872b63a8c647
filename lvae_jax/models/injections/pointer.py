"""A pointer (Vinyals et al. 2015) from the decoder to the tokens that a wording code holds.

At each position a small network scores each candidate: has it been said, does it follow the last
token, does it suit the sentence? One score raises the candidate itself, and another its
inflections, so that "walks" in the code can be said as "walked".
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.layers import Dense, standardize, unit_rms
from lvae_jax.nn.precision import contract
from lvae_jax.nn.steering import Boosts, Prefix, Steering
from lvae_jax.nn.weights import Fitted
from lvae_jax.nn.wording import Candidates, pair_weight

INFLECTIONS = 6
"""The most other forms of a token that it can be said as."""

_EMBED, _HIDDEN, _CLUES, _TOTALS = 96, 48, 16, 6
_GAIN = 6.0  # a rare name needs a boost of 20 nats, which new layers would take long to reach

Each = Float[Array, "batch seq candidates"]
_sum = functools.partial(contract, precision="float32")


class Pointable(NamedTuple):
    """All about a latent's candidates that stays the same along the sentence."""

    found: Candidates
    embeddings: Float[Array, "batch candidates embed"]
    same_lemma: Float[Array, "batch candidates candidates"]
    form: Float[Array, "batch forms"]


class Clues(NamedTuple):
    of_each: Float[Array, "batch seq candidates clues"]
    totals: Float[Array, "batch seq totals"]
    left: Each
    """The weight that is still to be said."""
    following: Each
    """The weight of the pair that the last token would make with it."""


class Pointer(nnx.Module):
    def __init__(
        self, vocabulary: int, width: int, forms: int, latent: int, end: int, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.end = end
        self.lemmas = Fitted(jnp.zeros(vocabulary, jnp.int32))
        self.inflections = Fitted(jnp.zeros((vocabulary, INFLECTIONS), jnp.int32))
        self.embed = dense(width + 1, _EMBED)
        self.summarise = dense(2 * _EMBED + _TOTALS + forms, latent, scale=0.3, bias=False)
        self.query = dense(width, 2 * _EMBED, scale=0.1)
        self.from_state = dense(width + _TOTALS + forms, _HIDDEN, scale=0.5)
        self.from_token = dense(_EMBED, _HIDDEN, scale=0.5, bias=False)
        self.from_clues = dense(_CLUES, _HIDDEN, scale=2.0, bias=False)
        self.mix = dense(_HIDDEN, _HIDDEN)
        self.score = dense(2 * _HIDDEN, 2, scale=0.1)

    def prepared(
        self,
        found: Candidates,
        embeddings: Hidden,
        odds: Float[Array, "batch candidates"],
        form: Float[Array, "batch forms"],
    ) -> Pointable:
        read = jnp.concatenate([unit_rms(embeddings, 1e-8), odds[..., None] + 5], axis=-1)
        lemmas = self.lemmas[...][found.ids]
        found = found._replace(weights=found.weights.clip(0, 8), pairs=found.pairs.clip(-2, 4))
        same = (lemmas[:, :, None] == lemmas[:, None]).astype(jnp.float32)
        return Pointable(found, unit_rms(self.embed(read), 1e-8), same, form)

    def remaining(
        self, z: Float[Array, "batch latent"], given: Pointable, prefix: Prefix
    ) -> tuple[Float[Array, "batch seq latent"], Steering]:
        """As `LatentSpace.remaining`: z with a summary of the tokens left, and the boosts."""
        clues = self.clues(given, prefix)
        boosts = functools.partial(self.boosts, given, clues)
        return z[:, None] + self.summary(given, clues), Steering(boosts=boosts)

    def clues(self, given: Pointable, said: Prefix) -> Clues:
        ids, weights, pairs, noise = given.found
        tokens, places = said.ids.at[:, 0].set(self.end), jnp.arange(said.ids.shape[1])
        lemmas = self.lemmas[...]
        is_own = (tokens[:, :, None] == ids[:, None]).astype(jnp.float32)
        is_kin = (lemmas[tokens][:, :, None] == lemmas[ids][:, None]).astype(jnp.float32)
        spoken = ((places > 0) & (places <= said.at[:, None])).astype(jnp.float32)
        own_said, kin_said = (_sum("tl,blk->btk", spoken, x) for x in (is_own, is_kin))
        kin_weights = _sum("bk,bkj->bj", weights, given.same_lemma)[:, None]
        own_left, kin_left = weights[:, None] - own_said, kin_weights - kin_said
        left = jnp.minimum(weights[:, None], kin_left).clip(0, 2)

        def unused(matches: Array, names: Array) -> Each:
            """The pairs that begin with the last token, less those that have been said."""
            again = (names[:, said.at, None] == names[:, None]) & (places < said.at[:, None])
            used = _sum("btl,blk->btk", again * pair_weight(places), jnp.roll(matches, -1, 1))
            own = pairs if matches is is_own else _sum("bik,bkj->bij", pairs, given.same_lemma)
            return _sum("bti,bik->btk", matches[:, said.at], own) - used

        own_pair, kin_pair = unused(is_own, tokens), unused(is_kin, lemmas[tokens])
        best, due = own_pair.max(axis=-1, keepdims=True), pair_weight(said.at)[:, None]
        is_end = (ids == self.end)[:, None]
        done = jnp.maximum(kin_said.clip(max=1), is_end)
        arriving = pairs.sum(axis=1)[:, None]
        after_done = _sum("bti,bik->btk", done, pairs)
        each = (
            weights[:, None].clip(max=3),
            own_left.clip(-1, 2),
            kin_left.clip(-1, 2),
            left.clip(max=1),
            kin_said.clip(max=1),
            own_pair.clip(-1, 2),
            kin_pair.clip(-1, 2),
            jnp.exp(-jnp.square((own_pair - due).clip(-0.03, 0.03) / 0.006)),
            jnp.tanh(40 * (best - own_pair)),
            jnp.tanh(30 * (arriving / (weights[:, None] + 1e-3) - due)),
            after_done.clip(-1, 2),
            (arriving - after_done).clip(-1, 2),
            pairs.sum(axis=2)[:, None].clip(-1, 2),
            _sum("bti,bik->btk", kin_pair.clip(0, 1), pairs).clip(-1, 2),
            _sum("bi,bik->bk", is_end[:, 0], pairs)[:, None].clip(-1, 2),
            is_end,
        )
        total = weights.sum(axis=1)[:, None]
        totals = (
            jnp.log1p(left.sum(axis=-1)),
            jnp.log1p(total) / 2,
            2 * left.sum(axis=-1) / (total + 1),
            2 * (weights * weights.clip(max=1)).sum(axis=1)[:, None] / (total + 0.1),
            jnp.log(noise.clip(1e-4, 1))[:, None] / 4 + 1,
            2 * best[..., 0].clip(0, 1),
        )
        return Clues(
            jnp.stack(jnp.broadcast_arrays(*each), axis=-1),
            jnp.stack(jnp.broadcast_arrays(*totals), axis=-1),
            left,
            kin_pair.clip(0, 1),
        )

    def summary(self, given: Pointable, clues: Clues) -> Float[Array, "batch seq latent"]:
        """For the decoder's layers: the token that is due, and all that are left."""
        left = clues.left * jax.lax.rsqrt(1 + clues.left.sum(axis=-1, keepdims=True))
        tokens = (_sum("btk,bke->bte", x, given.embeddings) for x in (clues.following, left))
        return self.summarise(jnp.concatenate([*tokens, 3 * _overall(given, clues)], axis=-1))

    def boosts(self, given: Pointable, clues: Clues, hidden: Hidden) -> Boosts:
        state = standardize(jnp.arcsinh(hidden), 1e-6)  # a few of GPT-2's numbers dwarf the rest
        context = self.from_state(jnp.concatenate([state, 4 * _overall(given, clues)], axis=-1))
        first = jax.nn.relu(
            self.from_clues(clues.of_each)
            + context[:, :, None]
            + self.from_token(given.embeddings)[:, None]
        )
        scores = self.score(jnp.concatenate([first, jax.nn.relu(self.mix(first))], axis=-1))
        queries = self.query(state).reshape(*state.shape[:2], 2, _EMBED) / _EMBED**0.5
        scores = _GAIN * scores + _sum("btse,bke->btks", queries, given.embeddings)
        # Before any training, a token that is left and due is already favoured.
        unsaid = 4 * jnp.log(clues.left.clip(0.01, 1))
        own, kin = jnp.moveaxis(scores + (unsaid + 8 * clues.following)[..., None], -1, 0)
        ids = given.found.ids
        others: Int[Array, "batch candidates forms"] = self.inflections[...][ids]
        kin = jnp.where((others != ids[..., None])[:, None], kin[..., None], -1e4)
        return Boosts(
            jnp.concatenate([ids, others.reshape(len(ids), -1)], axis=1),
            jnp.concatenate([own + 6, kin.reshape(*own.shape[:2], -1)], axis=-1),
        )


def _overall(given: Pointable, clues: Clues) -> Float[Array, "batch seq overall"]:
    form = jnp.repeat(given.form[:, None], clues.totals.shape[1], axis=1)
    return jnp.concatenate([clues.totals, form], axis=-1)
