"""What it takes to read one family's files."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from lvae_jax.nn.backbones.architecture import Architecture, Side


class Stored(NamedTuple):
    """Where a family's files keep one of our weights."""

    name: str
    transposed: bool = False
    skipped_rows: int = 0
    share: tuple[int, int] = (0, 1)
    """Which of how many equal parts of the last axis."""


Table = dict[str, Stored]


class Found(NamedTuple):
    """What a folder says of its model."""

    config: Any
    """As transformers reads it, with that library's defaults filled in."""
    entries: Mapping[str, Any]
    """As the file has them."""
    tensors: Set[str]
    side: Side


@dataclasses.dataclass(frozen=True, kw_only=True)
class Family:
    """How to read one `model_type` of Hugging Face."""

    architecture: Callable[[Found], Architecture]
    weights: Callable[[Architecture], Table]
    plain_name: Callable[[str], str]
    """Removes what varies between files from a tensor's name."""
    unused: str
    """A pattern for the tensors that files may hold and we have no use for."""
    required: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Config entries whose other values would change the computation."""
    zero: tuple[str, ...] = ()
    """Tensors that we leave out, which is right only if they are zero."""
    decodes: bool = True
    two_stacks: bool = False
    """The files hold an encoder and a decoder, of which one is read."""


def torch_layers(projections: Mapping[str, str], norms: Mapping[str, str]) -> Table:
    """The tensors of PyTorch's linear and norm layers, from our names of the layers to theirs."""
    return (
        {
            f"{ours}/kernel": Stored(f"{x}.weight", transposed=True)
            for ours, x in projections.items()
        }
        | {f"{ours}/scale": Stored(f"{x}.weight") for ours, x in norms.items()}
        | {f"{ours}/bias": Stored(f"{x}.bias") for ours, x in {**projections, **norms}.items()}
    )


def torch_blocks(
    layers: int, prefix: str, projections: Mapping[str, str], norms: Mapping[str, str]
) -> Table:
    """As `torch_layers`, for the blocks that are numbered after `prefix`."""

    def numbered(names: Mapping[str, str]) -> dict[str, str]:
        return {
            f"blocks/{layer}/{ours}": f"{prefix}.{layer}.{theirs}"
            for layer in range(layers)
            for ours, theirs in names.items()
        }

    return torch_layers(numbered(projections), numbered(norms))


def stack_of(architecture: Architecture) -> Side:
    """Which half of an encoder-decoder model this is."""
    return "decoder" if architecture.causal else "encoder"
