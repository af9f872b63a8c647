"""Rows of a batch are split over `data` and `fsdp`; weights are split over `fsdp`."""

import dataclasses
import math
from typing import Any, TypeVar, cast

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from lvae_jax.base.errors import InputError, unknown

AXES = ("data", "fsdp")
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Layout:
    mesh: Mesh

    @classmethod
    def parse(cls, spec: str | None = None) -> "Layout":
        """From `data=2,fsdp=4`. Without a spec, every device is on the `data` axis."""
        devices = jax.devices()
        sizes = {"data": len(devices)} if spec is None else _sizes(spec)
        shape = tuple(sizes.get(axis, 1) for axis in AXES)
        if (needed := math.prod(shape)) > len(devices):
            raise InputError(f"mesh {spec!r} needs {needed} devices, but JAX sees {len(devices)}")
        auto = (AxisType.Auto,) * len(AXES)
        return cls(jax.make_mesh(shape, AXES, axis_types=auto, devices=devices[:needed]))

    def __str__(self) -> str:
        kind, count = self.mesh.devices.flat[0].device_kind, self.mesh.size
        return f"{count} {kind} device{'s' * (count > 1)}"

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_rows(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(AXES))

    def rows_for(self, count: int) -> int:
        """The fewest rows that hold `count` and divide evenly over the devices."""
        return -(-count // self.mesh.size) * self.mesh.size

    def for_weight(self, shape: tuple[int, ...]) -> NamedSharding:
        """Splits a matrix along its longest axis that divides evenly."""
        parts = self.mesh.shape["fsdp"]
        even = [axis for axis, size in enumerate(shape) if size % parts == 0]
        if parts == 1 or len(shape) < 2 or not even:
            return self.replicated
        longest = max(even, key=lambda axis: shape[axis])
        return NamedSharding(self.mesh, PartitionSpec(*[None] * longest, "fsdp"))

    def for_weights(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: self.for_weight(leaf.shape), tree)

    def shaped_like(self, tree: Any) -> Any:
        """The shapes of weights, each with the place that it would have."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self.for_weight(x.shape)),
            tree,
        )

    def place_weights(self, weights: dict[str, Any]) -> dict[str, jax.Array]:
        return jax.device_put(weights, self.for_weights(weights))

    def place_rows(self, tree: T) -> T:
        return cast(T, jax.device_put(tree, self.by_rows))


def _sizes(spec: str) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for item in spec.split(","):
        axis, _, size = (part.strip() for part in item.partition("="))
        if not size.isdecimal() or int(size) < 1 or axis in sizes:
            raise InputError(f"mesh {spec!r}: give each axis once with a size, as in data=2,fsdp=4")
        if axis not in AXES:
            raise unknown("mesh axis", axis, AXES)
        sizes[axis] = int(size)
    return sizes
