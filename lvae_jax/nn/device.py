"""What is set up or measured once a machine: the compilation cache and the faster precision."""

import hashlib
import math
import platform
import time
from typing import cast

import jax
import jax.numpy as jnp

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import cache_dir, write_text
from lvae_jax.base.notices import log
from lvae_jax.base.processor import processor_flags
from lvae_jax.nn import hosts
from lvae_jax.nn.precision import Precision, matmul

_WORTHWHILE_SPEEDUP = 1.2


def machine_key() -> str:
    """Differs between processors and JAX releases, which cannot share compiled code or timings."""
    facts = (jax.__version__, jax.devices()[0].device_kind, platform.machine(), processor_flags())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def use_compilation_cache() -> None:
    """Keeps compiled programs on disk, unless the user has already told JAX where to."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    try:
        folder = cache_dir(f"compiled/{machine_key()}")
    except InputError as error:  # a model must still open under a read-only home
        log.warning(f"{error} to keep compiled programs")
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def faster_precision() -> Precision:
    """bfloat16 if its products measure clearly faster on this device. The answer is cached."""
    record = cache_dir("precision") / machine_key()
    if not record.exists():
        # An accelerator needs a larger product to rise above the cost of launching it.
        shape = (512 if jax.default_backend() == "cpu" else 32768, 768, 3072)
        speedup = product_rate(shape, "bfloat16") / product_rate(shape, "float32")
        write_text(record, "bfloat16" if speedup >= _WORTHWHILE_SPEEDUP else "float32")
    return "bfloat16" if record.read_text() == "bfloat16" else "float32"


def agreed_precision() -> Precision:
    """Host 0's choice, since measurements can differ and the hosts must compile one program."""
    return cast(Precision, hosts.exchange(faster_precision(), "choosing a precision")[0])


def product_rate(shape: tuple[int, int, int], precision: Precision, tries: int = 8) -> float:
    """FLOPs a second in the fastest try, for a product of (rows, inputs, outputs) on one device."""
    x, kernel = jnp.ones(shape[:2]), jnp.ones(shape[1:], precision)
    timings = []
    for _ in range(tries):
        start = time.perf_counter()
        _product(x, kernel, precision).block_until_ready()
        timings.append(time.perf_counter() - start)
    return 2 * math.prod(shape) / min(timings)


_product = jax.jit(matmul, static_argnums=2)
