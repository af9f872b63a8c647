import grain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvae_jax.data.shuffles import shuffled


def items(dataset, step=1):
    return [dataset[index] for index in range(0, len(dataset), step)]


@settings(max_examples=30)
@given(st.integers(1, 300), st.integers(0, 2**32 - 1))
def test_the_order_is_grain_s(count, seed):
    rows = grain.MapDataset.range(7, 7 + count)
    assert items(shuffled(rows, seed)) == items(rows.shuffle(seed))


@pytest.mark.parametrize("count", [1, 2, 2**16 - 1, 2**16, 2**16 + 1, 2**16 + 2])
@pytest.mark.parametrize("seed", [0, 2**32 - 1])
def test_the_order_is_grain_s_at_the_ends_of_the_block(count, seed):
    rows, step = grain.MapDataset.range(count), 1 + count // 100
    assert items(shuffled(rows, seed), step) == items(rows.shuffle(seed), step)
