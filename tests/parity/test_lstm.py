import numpy as np
import pytest
import torch
from flax import nnx
from torch.nn.utils import rnn

from lvae_jax.nn.backbones.lstm import Lstm
from lvae_jax.nn.backbones.sources import lstm_architecture
from lvae_jax.nn.backbones.tuning import LstmSize
from tests.parity.models import IDS, MASK


def tensor(variable):
    return torch.tensor(np.array(variable[...]))


@pytest.mark.parametrize("both_ways", [False, True])
@torch.no_grad()
def test_against_pytorch(both_ways):
    architecture = lstm_architecture(LstmSize(width=6, cells=5), 50, "encoder", both_ways)
    ours = Lstm(architecture, "float32", nnx.Rngs(0))
    theirs = torch.nn.LSTM(6, 5, batch_first=True, bidirectional=both_ways)
    layers = {"": ours.layers[0]} | ({"_reverse": ours.reverse_layers[0]} if both_ways else {})
    for suffix, layer in layers.items():
        getattr(theirs, f"weight_ih_l0{suffix}").copy_(tensor(layer.inputs.kernel).T)
        getattr(theirs, f"weight_hh_l0{suffix}").copy_(tensor(layer.recurrent.kernel).T)
        getattr(theirs, f"bias_ih_l0{suffix}").copy_(tensor(layer.inputs.bias))
        getattr(theirs, f"bias_hh_l0{suffix}").zero_()
    inputs = tensor(ours.tokens.table)[IDS]
    packed = rnn.pack_padded_sequence(inputs, MASK.sum(axis=1), True, enforce_sorted=False)
    outputs = rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)[0]
    wanted = outputs @ torch.cat([tensor(layer.output.kernel) for layer in layers.values()])
    np.testing.assert_allclose(ours(IDS, MASK)[-1][MASK], wanted[MASK], atol=1e-5)
