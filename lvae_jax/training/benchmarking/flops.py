"""The FLOPs that a model needs, from the shapes of its matrices.

A matrix costs two FLOPs a weight for each token or sentence that passes through it. Padding,
recomputation, the optimiser and attention's own small products are not counted.
"""

import math
import re

from flax import nnx

from lvae_jax.models.config import Config, FlowConfig
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.vocabulary_loss import is_sampled

_BY_TOKEN = (
    r"(encoder|decoder)/backbone/(?!pooler)|injections/(remainder|product/values)/|.*/token/"
    r"|pointer/(query|summarise|from_state)/"
)
_ENCODING = ("encoder/", "bottleneck/", "syntax/", "head/")


def flops(spec: ModelSpec, task: str, sentences: int, tokens: dict[Side, int]) -> int:
    """Of `train`, `encode` or `decode`. Training takes a frozen encoder's output from a cache."""
    module, config = spec.module, spec.config
    if spec.base:
        own = 2 * sentences * sum(x.size for x in module.shapes(nnx.Param).values() if x.ndim > 1)
        if task == "train":
            return 3 * own
        return flops(spec.base, task, sentences, tokens) + own * isinstance(config, FlowConfig)
    if task == "encode" and "encoder" not in config.sides:  # its codes come from the decoder
        task = "decode"
    shapes, trained = module.shapes(), module.shapes(nnx.Param)
    has_decoder = "decoder" in config.sides
    head = "head" if has_decoder and spec.backbones["decoder"].architecture.own_head else "tokens"
    sizes = {
        name: math.prod(weight.shape)
        for name, weight in shapes.items()
        if name.endswith("/kernel") or name == f"decoder/backbone/{head}/table"
    }
    uses = {name: name for name in sizes}
    if (
        isinstance(config, Config) and config.encoder.shared
    ):  # one set of weights, which both sides run
        uses |= {_other_side(name): name for name in sizes if "/backbone/blocks/" in name}
    if (code := "bottleneck/token/kernel") in sizes:  # the decoder subtracts and matches tokens
        uses |= {f"injections/remainder/{use}": code for use in ("left", "likeness")}
    negatives, table = (
        config.decoder.negatives if has_decoder else 0,
        f"decoder/backbone/{head}/table",
    )
    if (
        task == "train"
        and negatives
        and is_sampled(tokens["decoder"], negatives, shapes[table].shape[0])
    ):
        sizes[table] = (tokens["decoder"] + negatives) * shapes[table].shape[1]
    total = 0
    for use, name in uses.items():
        side: Side = "encoder" if use.startswith(_ENCODING) else "decoder"
        if task != "train":
            products = int(side == f"{task}r")
        elif (
            use.startswith("encoder/")
            and isinstance(config, Config)
            and module.abstract.encoder.is_fixed
        ):
            products = 0
        else:
            products = 3 if name in trained else 2  # forward, and each operand's gradient
        rows = tokens[side] if re.match(_BY_TOKEN, use) else sentences
        total += 2 * products * rows * sizes[name]
    return total


def _other_side(name: str) -> str:
    side, rest = name.split("/", 1)
    return f"{'encoder' if side == 'decoder' else 'decoder'}/{rest}"
