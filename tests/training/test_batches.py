import numpy as np

from lvae_jax.data.streaming import DiskTokens
from lvae_jax.data.tokens import TokenRows
from lvae_jax.models.config import Training
from lvae_jax.nn.sharding import Layout
from lvae_jax.training.batches import TextBatches

LENGTHS = np.array([2] * 195 + [20] * 5)


def batches(**options):
    tokens = DiskTokens()
    tokens.append(TokenRows.of([[7] * length for length in LENGTHS], [False] * 200))
    training = Training(steps=1, batch_size=10, buckets=1)
    return TextBatches(tokens, tokens, training, Layout.parse("data=1"), **options)


def test_a_batch_is_packed_unless_it_is_unusually_long():
    made = batches(packable=["decoder"])
    usual, long = (made.of(rows, 20) for rows in (np.arange(10), np.arange(190, 200)))
    lengths = [x.packed_length for x in (usual.source, usual.target, long.target)]
    assert lengths == [None, 56, None]


def test_a_batch_that_is_split_is_not_packed():
    assert batches(packable=["decoder"], micro_batches=2).read(0).target.packed_length is None
