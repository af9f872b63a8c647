import hashlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lvae_jax.data import streaming
from lvae_jax.data.tokens import TokenRows


def test_texts_come_back_across_blocks_with_the_hash_of_the_whole():
    texts = [f'Zoë says "{n}"' for n in range(2 * streaming.BLOCK_ROWS + 1)]
    stored = streaming.DiskTexts(iter(texts))
    assert list(stored) == list(stored) == texts
    assert stored.sha256 == hashlib.sha256("\n".join(texts).encode()).hexdigest()


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=5), min_size=2), st.randoms())
def test_tokens_come_back_in_any_order(rows, random):
    stored, half = streaming.DiskTokens(), len(rows) // 2
    for part in (rows[:half], rows[half:]):
        stored.append(TokenRows.of(part, [False] * len(part)))
    chosen = random.choices(range(len(rows)), k=3)
    for found, wanted in [
        (stored[np.array(chosen)], [rows[n] for n in chosen]),
        (stored[1:], rows[1:]),
    ]:
        ids, mask, *_ = found.padded(np.arange(len(found)), 5)
        assert [row[real].tolist() for row, real in zip(ids, mask, strict=True)] == wanted
