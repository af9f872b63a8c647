"""The Python that runs each peer. Missing ones are installed through the Makefile."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.turns import turn
from benchmarks.workers import ROOT


def python_of(peer: str) -> Path:
    if peer == "pytorch":
        if importlib.util.find_spec("torch"):
            return Path(sys.executable)
        return _installed(".venv/.parity")
    if given := os.environ.get("LANGVAE_PYTHON"):
        return Path(given).absolute()
    return _installed(".venv-langvae/.installed")


def _installed(marker: str) -> Path:
    python = (ROOT / marker).parent / "bin" / "python"
    if not (ROOT / marker).exists():
        print(f"installing {marker}; this is done once", file=sys.stderr)
        with turn():
            failed = subprocess.run(["make", marker], cwd=ROOT, stdout=sys.stderr).returncode
        if failed:
            sys.exit(f"`make {marker}` failed; without a network, leave that peer out of --peers")
    return python
