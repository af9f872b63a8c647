"""What both peers share."""

from importlib.metadata import version
from typing import Any

import torch

from benchmarks.memory import peak_bytes
from benchmarks.workers import Side

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class TorchSide(Side):
    packages = ("torch", "transformers")

    def run(self, task: str, batch: int) -> None:
        getattr(self, task)(batch)
        wait()

    def facts(self) -> dict[str, Any]:
        return {
            "peak_bytes": torch.cuda.max_memory_allocated() if DEVICE == "cuda" else peak_bytes(),
            "device": DEVICE,
            "versions": {name: version(name) for name in self.packages},
        }


def wait() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
