"""What this machine's processor is, and what it can do."""

import functools
import platform
import re
from pathlib import Path


def processor_name() -> str:
    named = re.search(r"model name\s*: (.*)", _cpuinfo())
    return named[1] if named else platform.processor()


@functools.cache
def processor_flags() -> str:
    """The line of `/proc/cpuinfo` that lists the instruction sets. Empty on other systems."""
    lines = _cpuinfo().splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def _cpuinfo() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""
