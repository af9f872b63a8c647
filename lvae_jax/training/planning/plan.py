"""Compiles a training step for a TPU topology, and reads off what it needs."""

import math
import re
from typing import Any

import jax

from lvae_jax.models.config import AnyConfig, Config
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.training.planning.abstract import abstract_step
from lvae_jax.training.planning.chips import Chip, absent_devices, chip_of
from lvae_jax.training.planning.hlo import Program

_FLOAT32_PASSES = 6  # of the bfloat16 units, for a product at the highest precision
_SHORTAGE = re.compile(r"(?:Used|temporaries \()\s*([\d.]+)([KMGT])")


def plan(
    config: AnyConfig, base: Config, topology: str, mesh: str | None, execution: Execution
) -> dict[str, Any]:
    """Without a `mesh`, every chip is on the `fsdp` axis. Bytes are those of one device."""
    chip, devices = chip_of(topology), absent_devices(topology)
    layout = Layout.parse(mesh := mesh or f"fsdp={len(devices)}", devices)
    found = abstract_step(config, base, layout, execution)
    lowered, (state, fixed, *_) = found.step.lower(*found.arguments), found.arguments
    flops = Program(lowered.as_text(dialect="hlo")).flops()
    held = {
        "trained_bytes": _bytes(state.trained),
        "optimizer_bytes": _bytes(state.optimizer),
        "frozen_bytes": _bytes(fixed),
    }
    report = {
        "topology": topology,
        "devices": len(devices),
        "mesh": mesh,
        "rows": found.rows,
        "tokens_per_row": found.length,
        "fits": False,
        "bytes_per_device": sum(held.values()),
        "capacity_bytes": int(chip.memory),
        **held,
        "flops_per_step": flops,
        "logits_bytes": 4 * found.rows * found.length * found.vocabulary,
    }
    try:
        compiled = lowered.compile()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        if used := _SHORTAGE.search(str(error)):
            needed = int(float(used[1]) * 1024 ** ("KMGT".index(used[2]) + 1))
            report["bytes_per_device"] = max(needed, sum(held.values()))
        return report
    memory = compiled.memory_analysis()
    # Weights that the step never reads, such as a cached encoder's, are on the device too.
    total = max(sum(held.values()), memory.argument_size_in_bytes) + memory.temp_size_in_bytes
    total += memory.output_size_in_bytes - memory.alias_size_in_bytes
    passes = _FLOAT32_PASSES if config.training.precision == "float32" or not config.sides else 1
    return {
        **report,
        "fits": total <= chip.memory,
        "bytes_per_device": total,
        "temporary_bytes": memory.temp_size_in_bytes,
        "program_bytes": memory.generated_code_size_in_bytes,
        **_roofline(Program(compiled.as_text()), chip, passes * flops / len(devices), total),
    }


def _roofline(program: Program, chip: Chip, flops: float, resident: int) -> dict[str, Any]:
    """A floor: each resource at its peak, and all of them at once."""
    traffic = program.traffic()
    moved = sum(traffic.values()) + traffic.get("all-reduce", 0)  # which goes round twice
    seconds = {
        "compute": flops / chip.flops,
        "memory": (2 * resident + moved) / chip.memory_speed,  # written once and read once
        "network": moved / chip.link_speed,
    }
    arrays = (array for _, _, results in program.collectives() for array in results)
    return {
        "collective_bytes": sum(traffic.values()),
        "collectives": traffic,
        "largest_collective_bytes": max((x.size * x.item_bytes for x in arrays), default=0),
        "step_seconds": max(seconds.values()),
        "bound_by": max(seconds, key=seconds.__getitem__),
    }


def _bytes(tree: Any) -> int:
    leaves = jax.tree.leaves(tree)
    return sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in leaves)
