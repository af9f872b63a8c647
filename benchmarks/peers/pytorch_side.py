"""The PyTorch side of a comparison. It takes whichever precision and compiler are faster."""

import functools
import time
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor
from transformers import AutoTokenizer

from benchmarks.peers.pytorch_model import Autoencoder
from benchmarks.peers.torch_side import DEVICE, TorchSide, wait
from benchmarks.workers import serve

_COMPILED = {"train": "loss", "encode": "pooled", "decode": "hidden"}


class Batch(NamedTuple):
    source: Tensor | tuple[Tensor, Tensor]
    ids: Tensor
    real: Tensor
    lengths: Tensor


class PyTorchSide(TorchSide):
    def __init__(self, job: dict[str, Any]) -> None:
        self.job, self.texts = job, job["batches"]
        self.model = model = Autoencoder(job).to(DEVICE)
        model.take_new_weights(safetensors.torch.load_file(job["new_weights"]))
        self.reader, self.writer = map(
            AutoTokenizer.from_pretrained, (job["encoder"], job["decoder"])
        )
        self.halved = _product_seconds(torch.bfloat16) < _product_seconds(torch.float32)
        self.autocast = functools.partial(torch.autocast, DEVICE, torch.bfloat16, self.halved)
        if self.halved:
            model.halve_frozen_matrices()
        self.trained = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.trained, job["learning_rate"], weight_decay=0, fused=True
        )
        self.batches = [self._batch(texts) for texts in self.texts]
        self.z = torch.randn(len(self.texts[0]), job["latent"], device=DEVICE)

    def prepare(self, task: str, usual: int) -> dict[str, Any]:
        """Runs eagerly and compiled by turns, and keeps the faster."""
        choice: dict[str, Any] = {"precision": "bfloat16" if self.halved else "float32"}
        if not self.job["compile"]:
            return choice | {"compiled": False}
        eager = getattr(self.model, method := _COMPILED[task])
        ways = {"eager": eager, "compiled": torch.compile(eager, dynamic=True)}
        times: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(4):
            for name, way in ways.items():
                setattr(self.model, method, way)
                times[name].append(self.timed(task, usual))
        best = min(ways, key=lambda name: sum(times[name][1:]))
        setattr(self.model, method, ways[best])
        return choice | {"compiled": best == "compiled", "seconds_tried": times}

    @torch.no_grad()
    def loss(self, batch: int) -> float:
        with self.autocast():
            return self.model.loss(*self.batches[batch][:3], noisy=False).item()

    def train(self, batch: int) -> None:
        with self.autocast():
            loss = self.model.loss(*self.batches[batch][:3], noisy=True)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trained, self.job["clip_norm"])
        self.optimizer.step()
        self.optimizer.zero_grad()

    @torch.no_grad()
    def encode(self, batch: int) -> Tensor:
        with self.autocast():
            return self.model.posterior(self.model.pooled(*self._read(self.texts[batch])))[0].cpu()

    @torch.no_grad()
    def decode(self, batch: int) -> list[str]:
        with self.autocast():
            rows = self.model.generate(self.z, self.batches[batch].lengths).tolist()
        return self.writer.batch_decode([[token for token in row if token >= 0] for row in rows])

    def _read(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        limit = self.job["max_length"] + 2
        found = self.reader(
            texts, padding=True, truncation=True, max_length=limit, return_tensors="pt"
        )
        return found.input_ids.to(DEVICE), found.attention_mask.to(DEVICE)

    @torch.no_grad()
    def _batch(self, texts: list[str]) -> Batch:
        """Padded only to its own longest sentence."""
        pieces = self.writer([f" {text}" for text in texts], add_special_tokens=False).input_ids
        end, limit = self.writer.eos_token_id, self.job["max_length"]
        rows = [torch.tensor([*row[:limit], end], device=DEVICE) for row in pieces]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        source = self._read(texts)
        if self.job["frozen"]:
            with self.autocast():
                source = self.model.pooled(*source)
        real = ids >= 0
        return Batch(source, ids.clamp(min=0), real.flatten().nonzero()[:, 0], real.sum(1))


def _product_seconds(dtype: torch.dtype) -> float:
    rows = 32768 if DEVICE == "cuda" else 512
    x, kernel = (torch.ones(n, 768, dtype=dtype, device=DEVICE) for n in (rows, 3072))
    times = []
    for _ in range(4):
        began = time.perf_counter()
        torch.nn.functional.linear(x, kernel)
        wait()
        times.append(time.perf_counter() - began)
    return min(times)


if __name__ == "__main__":
    serve(PyTorchSide)
