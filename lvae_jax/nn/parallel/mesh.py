"""The mesh of devices, and the placing of weights and rows on it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Int

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.parallel.rules import AXES, MESH_AXES, weight_spec

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Layout:
    mesh: Mesh

    @classmethod
    def parse(cls, spec: str | None = None, devices: Sequence[Any] | None = None) -> "Layout":
        """From `data=2,fsdp=4`. Without a spec, every device is on the `data` axis."""
        whole = devices is not None or jax.process_count() > 1  # no host may be left idle
        devices = devices or jax.devices()
        sizes = {"data": len(devices)} if spec is None else _sizes(spec)
        shape = tuple(sizes.get(axis, 1) for axis in AXES)
        if (needed := math.prod(shape)) > len(devices) or (whole and needed < len(devices)):
            raise InputError(f"mesh {spec!r} needs {needed} devices, but JAX sees {len(devices)}")
        auto = (AxisType.Auto,) * len(AXES)
        if len({getattr(device, "slice_index", 0) for device in devices[:needed]}) > 1:
            # Several slices or GPU machines: the later axes, which talk most, stay within one.
            ordered = sorted(devices, key=lambda x: (x.slice_index, x.process_index, x.id))
            return cls(Mesh(np.reshape(ordered[:needed], shape), AXES, axis_types=auto))
        return cls(jax.make_mesh(shape, AXES, axis_types=auto, devices=devices[:needed]))

    @classmethod
    def local(cls) -> "Layout":
        """This host's first device, for work that each host does by itself."""
        return cls.parse(devices=jax.local_devices()[:1])

    def __str__(self) -> str:
        count, many = self.mesh.size, jax.process_count()
        kind = self.mesh.devices.flat[0].device_kind
        return f"{count} {kind} device{'s' * (count > 1)}" + f" of {many} hosts" * (many > 1)

    @property
    def platform(self) -> str:
        return str(self.mesh.devices.flat[0].platform)

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_rows(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(MESH_AXES["batch"]))

    @property
    def row_shards(self) -> int:
        return math.prod(self.mesh.shape[axis] for axis in MESH_AXES["batch"])

    def in_use(self) -> AbstractContextManager[Any]:
        """While tracing, so that layers can split their activations."""
        return jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh)

    def rows_for(self, count: int, micro_batches: int = 1) -> int:
        """The fewest rows that hold `count` and divide evenly over the devices."""
        unit = self.row_shards * micro_batches
        return -(-count // unit) * unit

    def own_rows(self, rows: int) -> Int[np.ndarray, " own"]:
        """The places in a batch that this host's devices hold."""
        held = self.by_rows.addressable_devices_indices_map((rows,)).values()
        return np.unique(np.concatenate([np.arange(rows)[index] for index in held]))

    def for_weight(self, name: str, shape: tuple[int, ...]) -> NamedSharding:
        return NamedSharding(self.mesh, weight_spec(name, shape, self.mesh.shape))

    def for_weights(self, tree: Any) -> Any:
        return self._each_weight(tree, lambda leaf, place: place)

    def shaped_like(self, tree: Any) -> Any:
        """The shapes of weights, each with the place that it would have."""
        return self._each_weight(
            tree, lambda x, place: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place)
        )

    def place_weights(self, weights: dict[str, Any]) -> dict[str, jax.Array]:
        """Each device is sent its own part alone."""
        return self._each_weight(weights, _placed)

    def place_rows(self, tree: T) -> T:
        """From all the rows of a batch, which every host has."""
        return cast(T, jax.tree.map(lambda rows: _placed(rows, self.by_rows), tree))

    def place_own_rows(self, tree: T, rows: int) -> T:
        """From `own_rows` of a batch."""

        def place(own: np.ndarray) -> jax.Array:
            return jax.make_array_from_process_local_data(self.by_rows, own, (rows, *own.shape[1:]))

        return cast(T, jax.tree.map(place, tree))

    def fetch(self, tree: T) -> T:
        """Whole arrays on this host. If there are several, each must ask."""
        with hosts.waiting("gathering results"):
            if jax.process_count() > 1:
                tree = jax.jit(_same, out_shardings=self.replicated)(tree)
            return cast(T, jax.device_get(tree))

    def _each_weight(self, tree: Any, make: Callable[[Any, NamedSharding], Any]) -> Any:
        def visit(path: tuple[Any, ...], leaf: Any) -> Any:
            names = [part.key for part in path if isinstance(part, jax.tree_util.DictKey)]
            return make(leaf, self.for_weight(names[-1], leaf.shape))

        return jax.tree.map_with_path(visit, tree)


def _same(tree: T) -> T:
    return tree


def _placed(array: np.ndarray, place: NamedSharding) -> jax.Array:
    if place.is_fully_addressable:
        return jax.device_put(array, place)
    # `device_put` would send the whole array between the hosts, to check that they agree.
    return jax.make_array_from_callback(array.shape, place, array.__getitem__)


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
