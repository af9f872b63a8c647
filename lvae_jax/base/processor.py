"""What this machine's processor can do."""

import functools
from pathlib import Path


@functools.cache
def processor_flags() -> str:
    """Linux's line of instruction sets, or nothing on another system."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")
