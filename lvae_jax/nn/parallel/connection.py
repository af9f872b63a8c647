"""Joins the hosts of a pod or a cluster into one JAX program."""

import ipaddress
import logging
import os
import re
from pathlib import Path
from typing import Any

import jax

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import log
from lvae_jax.base.settings import checked_count
from lvae_jax.nn.parallel import hosts

HEARTBEAT_SECONDS = 60
PCI_DEVICES = Path("/sys/bus/pci/devices")

_GOOGLE, _TPUS = "0x1ae0", ("0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")
_SLURM = ("SLURM_JOB_ID", "SLURM_STEP_NODELIST", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID")

_decided = False


def connect(
    coordinator: str | None = None,
    processes: int | None = None,
    rank: int | None = None,
    *,
    timeout: int | None = None,
) -> None:
    """Call it on every host, before anything else uses JAX. Later calls do nothing.

    Cloud TPU and Slurm need no arguments. Elsewhere give host 0's `coordinator` (HOST:PORT), the
    number of `processes` and this one's `rank`. `processes=1` keeps this process on its own. No
    host waits for the others longer than `timeout` seconds (900).
    """
    global _decided
    if timeout is not None:
        hosts.set_patience(checked_count("timeout", timeout, 1, 1_000_000))
    arguments = _given(coordinator, processes, rank)
    undecided = not _decided and not jax.distributed.is_initialized() and processes != 1
    if undecided and (arguments := arguments or detect()):
        _initialize(arguments)
    _decided = True
    if jax.distributed.is_initialized() and not hosts.is_first():
        log.setLevel(logging.ERROR)


def detect() -> dict[str, Any] | None:
    """From this machine's own environment and devices: nothing is asked of the network."""
    if all(name in os.environ for name in _SLURM) and os.environ["SLURM_NTASKS"] != "1":
        return {"cluster_detection_method": "slurm"}
    if "tpu" not in (jax.config.values["jax_platforms"] or "tpu") or not _has_tpu():
        return None
    if workers := os.environ.get("TPU_WORKER_HOSTNAMES"):
        several = "," in workers or "MEGASCALE_NUM_SLICES" in os.environ
        return {"cluster_detection_method": "gketpu"} if several else None
    return None if "TPU_SKIP_MDS_QUERY" in os.environ else {"cluster_detection_method": "gcetpu"}


def _has_tpu() -> bool:
    def read(device: Path, name: str) -> str:
        return (device / name).read_text().strip()

    devices = (path.parent for path in PCI_DEVICES.glob("*/vendor"))
    return any(read(x, "vendor") == _GOOGLE and read(x, "device") in _TPUS for x in devices)


def _given(
    coordinator: str | None, processes: int | None, rank: int | None
) -> dict[str, Any] | None:
    if coordinator is None and rank is None and processes in (None, 1):
        return None
    if coordinator is None or processes is None or rank is None:
        raise InputError("give coordinator, processes and rank together")
    processes = checked_count("processes", processes, 1)
    if (
        not (match := re.fullmatch(r"(\S+):(\d{1,5})", coordinator))
        or not 0 < int(match[2]) < 2**16
    ):
        raise InputError(f"coordinator {coordinator!r}: expected HOST:PORT, as in 10.0.0.2:8476")
    return {
        "coordinator_address": coordinator,
        "num_processes": processes,
        "process_id": checked_count("rank", rank, 0, processes - 1),
        "cluster_detection_method": "deactivate",
        # Otherwise it listens on every interface.
        "coordinator_bind_address": coordinator if _is_loopback(match[1]) else None,
    }


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _initialize(arguments: dict[str, Any]) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    try:
        with hosts.time_limit("joining them"):
            jax.distributed.initialize(
                **arguments,
                initialization_timeout=2 * hosts.patience(),  # so that our message comes first
                heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
                shutdown_timeout_seconds=hosts.patience(),
            )
            jax.devices()
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the other hosts ({first_line(error)}); call lvae_jax.connect() before "
            "anything uses JAX, or give processes=1 to work alone"
        ) from error
