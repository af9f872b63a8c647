"""Which axis of a weight or an activation is split over which axis of the mesh.

Layers and weights have named axes, and only `MESH_AXES` maps those names to the mesh.
"""

import math
import re
from collections.abc import Mapping

import jax
from jax.sharding import PartitionSpec

AXES = ("data", "fsdp", "tensor")

MESH_AXES: dict[str | None, tuple[str, ...]] = {
    None: (),
    "batch": ("data", "fsdp"),
    "tokens": ("data", "fsdp", "tensor"),  # in the vocabulary loss, which has no heads to split
    "embed": ("fsdp",),
    "heads": ("tensor",),
    "mlp": ("tensor",),
    "longest": ("fsdp", "tensor"),
}

_WEIGHT_AXES: dict[str, tuple[str | None, ...]] = {
    r"(query|key|value)/kernel": ("embed", "heads"),
    r"output/kernel": ("heads", "embed"),
    r"(up|gate|inputs|recurrent)/kernel": ("embed", "mlp"),
    r"down/kernel": ("mlp", "embed"),
    # The loss reads a table by chunks of the vocabulary, so each device must hold all its rows.
    r"(tokens|head)/table": (None, "longest"),
}
"""By the end of a backbone weight's name. Any other matrix is split along its longest axis."""


def weight_spec(name: str, shape: tuple[int, ...], sizes: Mapping[str, int]) -> PartitionSpec:
    """`name` may have a prefix, as the optimiser's moments do."""
    if len(shape) < 2:
        return PartitionSpec()
    if axes := _named_axes(name):
        return spec(axes, shape, sizes)
    options = [(None,) * axis + ("longest",) for axis in range(len(shape))]
    ranked = ((_parts(spec(x, shape, sizes), sizes), shape[len(x) - 1], -len(x)) for x in options)
    return spec(options[-max(ranked)[2] - 1], shape, sizes)


def split_in_use(name: str) -> tuple[str | None, ...]:
    """A kernel's axes during a product: FSDP splits it only while it is stored."""
    return tuple(None if axis == "embed" else axis for axis in _named_axes(name))


def _named_axes(name: str) -> tuple[str | None, ...]:
    found = (
        x for ending, x in _WEIGHT_AXES.items() if re.search(f"backbone/(.*/)?{ending}$", name)
    )
    return next(found, ())


def spec(
    axes: tuple[str | None, ...], shape: tuple[int, ...], sizes: Mapping[str, int]
) -> PartitionSpec:
    """A mesh axis that does not divide an array's axis evenly is left out."""
    entries = []
    for axis, length in zip(axes, shape, strict=False):
        used: list[str] = []
        for name in MESH_AXES[axis]:
            if sizes.get(name, 1) > 1 and length % math.prod(sizes[x] for x in (*used, name)) == 0:
                used.append(name)
        entries.append(tuple(used) or None)
    while entries and entries[-1] is None:  # as JAX writes it, lest equal places compile twice
        entries.pop()
    return PartitionSpec(*entries)


def along(x: jax.Array, *axes: str | None) -> jax.Array:
    """Splits an activation by the names of its first axes, if a mesh is in use."""
    if (sizes := sizes_in_use()) is None:
        return x
    return jax.lax.with_sharding_constraint(x, spec(axes, x.shape, sizes))


def sizes_in_use() -> Mapping[str, int] | None:
    """Of the axes of the mesh that is being traced for, unless it has one device."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape if mesh.axis_names == AXES and mesh.size > 1 else None


def _parts(split: PartitionSpec, sizes: Mapping[str, int]) -> int:
    names = (x for entry in split if entry for x in ([entry] if isinstance(entry, str) else entry))
    return math.prod(sizes[name] for name in names)
