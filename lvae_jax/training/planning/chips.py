"""TPU chips, and the devices of a pod that is not here."""

import importlib.util
import os
import re
from typing import Any, NamedTuple

from lvae_jax.base.errors import InputError, first_line, unknown


class Chip(NamedTuple):
    """Google's published peaks."""

    accelerator_type: str
    memory: float
    flops: float
    """A second, in bfloat16."""
    memory_speed: float
    link_speed: float
    """Bytes a second to all its neighbours, one way."""


CHIPS = {
    "v4": Chip("v4-8", 32 * 2**30, 2.75e14, 1.2e12, 3e11),
    "v5e": Chip("v5litepod-16", 16 * 2**30, 1.97e14, 8.2e11, 2e11),
    "v5p": Chip("v5p-8", 95 * 2**30, 4.59e14, 2.76e12, 6e11),
    "v6e": Chip("v6e-16", 32 * 2**30, 9.18e14, 1.64e12, 4e11),
}


def chip_of(topology: str) -> Chip:
    if not (match := re.fullmatch(r"(\w+):[1-9]\d?(x[1-9]\d?){1,2}", topology)):
        raise InputError(f"topology {topology!r}: expected a chip and a shape, as in v5e:4x4")
    if match[1] not in CHIPS:
        raise unknown("chip", match[1], CHIPS)
    return CHIPS[match[1]]


def absent_devices(topology: str) -> list[Any]:
    """They can be compiled for, but run nothing. It must be called before JAX is first used."""
    import jax
    from jax.experimental import topologies

    chip = chip_of(topology)
    if importlib.util.find_spec("libtpu") is None:
        raise InputError("planning needs the TPU compiler: pip install 'lvae_jax[tpu]'")
    # Without these, libtpu asks the cloud's metadata server where it is.
    os.environ.update(
        TPU_SKIP_MDS_QUERY="1",
        TPU_ACCELERATOR_TYPE=chip.accelerator_type,
        TPU_WORKER_HOSTNAMES="localhost",
        TPU_LOG_DIR="disabled",
        ALLOW_MULTIPLE_LIBTPU_LOAD="1",  # no chip is used, so plans can run side by side
    )
    jax.config.update("jax_platforms", "cpu")
    try:
        return list(topologies.get_topology_desc(topology, platform="tpu").devices)
    except RuntimeError as error:
        raise InputError(f"topology {topology!r}: {first_line(error)}") from error
