"""A steered decoder, run from its start token by whichever search is asked for."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from lvae_jax.models.decoder import CausalDecoder, Steer
from lvae_jax.models.generation.beam import beam_search
from lvae_jax.models.generation.sampling import generate
from lvae_jax.models.generation.strategy import Decoding

FREE = -1


def search(
    decoder: CausalDecoder,
    steer: Callable[[Any], Steer],
    given: Any,
    seeds: Int[Array, " batch"],
    rows: Int[Array, " batch"],
    limits: Int[Array, " batch"] | None = None,
    forced: Int[Array, "batch length"] | None = None,
    *,
    decoding: Decoding,
    end: int,
    length: int,
    retiring: bool = False,
    all_beams: bool = False,
) -> Any:
    """`steer` reads the arrays of `given`. Where `forced` is not `FREE`, that token is said.

    Returns each row's ids or, with `all_beams`, what `beam_search` does. `limits` and `retiring` do
    not apply to beam search.
    """

    def step(ids: Array, index: Array, state: Any) -> tuple[Array, Any]:
        given, forced, before = state  # so that they follow their row wherever that is moved
        logits, after = decoder.step(ids, index, before, steer(given))
        if decoding.beams > 1 or all_beams:  # first, so that a forced token keeps its cost
            logits = jax.nn.log_softmax(logits)
        if forced is not None:
            wanted = forced[:, index, None]
            is_allowed = (wanted == FREE) | (jnp.arange(logits.shape[1]) == wanted)
            logits = jnp.where(is_allowed, logits, -jnp.inf)
        return logits, (given, forced, after)

    given, forced = jax.tree.map(lambda x: jnp.repeat(x, decoding.beams, axis=0), (given, forced))
    state = given, forced, decoder.initial_state(len(rows) * decoding.beams, length, steer(given))
    ends = {"start": decoder.start, "end": end, "length": length}
    if decoding.beams > 1 or all_beams:
        ids, log_probs = beam_search(step, state, len(rows), decoding, **ends)
        return (ids, log_probs) if all_beams else ids[:, 0]
    keys = jax.vmap(jax.random.fold_in)(jax.vmap(jax.random.key)(seeds), rows)
    return generate(step, state, keys, decoding, **ends, limits=limits, retiring=retiring)
