"""Grain's shuffle, whose order stored runs depend on, without its cost for few rows.

Grain encrypts an index with four rounds of Simon (Beaulieu et al. 2013), again and again until it
is in range. Its smallest block has 16 bits, so an epoch of even two rows takes up to 65,536 turns.
Here the whole block is encrypted at once.
"""

from typing import Any

import numpy as np
from jaxtyping import Int

_BLOCK, _ROUNDS, _WORD = 2**16, 4, 2**32


def shuffled(dataset: Any, seed: int) -> Any:
    """What `dataset.shuffle(seed)` gives, for a `grain.MapDataset`."""
    import grain

    if len(dataset) > _BLOCK:
        return dataset.shuffle(seed)
    places = _permutation(len(dataset), seed)
    return grain.MapDataset.range(len(dataset)).map(lambda index: dataset[int(places[index])])


def _permutation(count: int, seed: int) -> Int[np.ndarray, " count"]:
    if count < 2:
        return np.arange(count)
    onwards = _encrypted_block(seed)
    places = onwards[:count].copy()
    onwards[:count] = np.arange(count)  # an index that is in range stays
    while (places := onwards[places]).max() >= count:
        onwards = onwards.take(onwards)  # twice as many turns at a time
    return places


def _encrypted_block(seed: int) -> Int[np.ndarray, " block"]:
    high, low = np.indices((256, 256), np.uint8)
    for key in _round_keys(seed):
        mixed = ((low << 1 | low >> 7) & low) ^ (low << 2 | low >> 6)
        high, low = low, (high ^ mixed ^ key % 256).astype(np.uint8)
    return (high.astype(np.intp) * 256 + low).ravel()


def _round_keys(seed: int) -> list[int]:
    """As the C++ standard defines `seed_seq`, for one seed and four words."""
    keys = [0x8B8B8B8B] * _ROUNDS
    for k, offset in enumerate([1, 1 + seed, 2, 3]):
        x = keys[k] ^ keys[k - 3] ^ keys[k - 1]
        mixed = 1664525 * (x ^ x >> 27)
        keys[k] = (mixed + offset) % _WORD
        keys[k - 3] = (keys[k - 3] + mixed) % _WORD
        keys[k - 2] = (keys[k - 2] + keys[k]) % _WORD
    for k in range(_ROUNDS):
        x = (keys[k] + keys[k - 3] + keys[k - 1]) % _WORD
        mixed = 1566083941 * (x ^ x >> 27) % _WORD
        keys[k] = (mixed - k) % _WORD
        keys[k - 3] ^= mixed
        keys[k - 2] ^= keys[k]
    return keys
