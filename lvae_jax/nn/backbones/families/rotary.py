"""The frequencies of rotary positions (Su et al. 2021), with the ways of scaling them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError

Frequencies = Float[np.ndarray, " pairs"]
Parameters = Mapping[str, Any]


def rotary_frequencies(parameters: Parameters, head_size: int) -> tuple[tuple[float, ...], float]:
    """Radians a position for each pair of numbers in a head, and a gain on queries and keys."""
    kind = parameters["rope_type"]
    if kind not in _SLOWED:
        raise InputError(
            f"rotary scaling {kind!r} is not supported; supported: {', '.join(_SLOWED)}"
        )
    if (parameters.get("partial_rotary_factor") or 1) != 1:
        raise InputError("partial_rotary_factor is not supported")
    plain = parameters["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
    slowed = np.clip(_SLOWED[kind](plain, parameters), 0, 1)
    frequencies = plain * (1 - slowed + slowed / parameters.get("factor", 1))
    return tuple(frequencies.tolist()), _yarn_gain(parameters) if kind == "yarn" else 1.0


def _llama3(plain: Frequencies, parameters: Parameters) -> Frequencies:
    turns = plain * parameters["original_max_position_embeddings"] / (2 * math.pi)
    few, many = parameters["low_freq_factor"], parameters["high_freq_factor"]
    return (many - turns) / (many - few)


def _yarn(plain: Frequencies, parameters: Parameters) -> Frequencies:
    """Peng et al. (2024)."""

    def pair_that_makes(turns: float) -> float:
        period = parameters["original_max_position_embeddings"] / turns
        return len(plain) * math.log(period / (2 * math.pi), parameters["rope_theta"])

    first = pair_that_makes(parameters.get("beta_fast") or 32)
    last = pair_that_makes(parameters.get("beta_slow") or 1)
    if parameters.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * len(plain) - 1)
    return (np.arange(len(plain)) - first) / ((last - first) or 1e-3)


def _yarn_gain(parameters: Parameters) -> float:
    if (given := parameters.get("attention_factor")) is not None:
        return float(given)
    growth = 0.1 * math.log(max(parameters["factor"], 1))
    above, below = parameters.get("mscale"), parameters.get("mscale_all_dim")
    return (1 + above * growth) / (1 + below * growth) if above and below else 1 + growth


_SLOWED: dict[str, Callable[[Frequencies, Parameters], Frequencies]] = {
    "default": lambda plain, _: np.zeros_like(plain),
    "dynamic": lambda plain, _: np.zeros_like(plain),  # acts only past the last position
    "linear": lambda plain, _: np.ones_like(plain),
    "llama3": _llama3,
    "yarn": _yarn,
}
"""How far each frequency moves, from 0 to 1, towards being divided by `factor`."""
