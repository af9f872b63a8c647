"""The machine that a figure was measured on."""

import os
import platform
import re
import resource
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from lvae_jax.base.processor import processor_flags, processor_name
from lvae_jax.nn.device import product_rate
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.precision import Precision

_CPU_PRODUCTS = ((512, 768, 3072), (1024, 1024, 1024), (2048, 2048, 2048))
_ACCELERATOR_PRODUCTS = ((8192, 8192, 8192), (16384, 16384, 16384))


def machine() -> dict[str, Any]:
    return {
        "processor": processor_name(),
        "bfloat16_units": "bf16" in processor_flags(),
        "cores": os.cpu_count(),
        "devices": [device.device_kind for device in jax.devices()],
        "python": platform.python_version(),
        "versions": {name: version(name) for name in ("lvae_jax", "jax", "flax", "optax")},
    }


def peak_flops(precision: Precision, layout: Layout) -> float:
    """The best rate of some large matrix products. CPU devices all share the same cores."""
    if layout.platform == "cpu":
        rates = (product_rate(shape, precision, 3) for shape in _CPU_PRODUCTS)
        return max(rates) * jax.process_count()
    return max(product_rate(x, precision) for x in _ACCELERATOR_PRODUCTS) * layout.mesh.size


def peak_bytes() -> int:
    """The most that an accelerator has held or, without one, this process."""
    if stats := jax.local_devices()[0].memory_stats():
        return int(stats["peak_bytes_in_use"])
    # Linux starts a process's `ru_maxrss` at its parent's.
    status = Path("/proc/self/status")
    if status.exists() and (found := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return int(found[1]) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
