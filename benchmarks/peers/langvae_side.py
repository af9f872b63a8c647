"""The LangVAE package's side of a comparison. It runs in LangVAE's own environment."""

from typing import Any

import torch

from benchmarks.peers import langvae_model
from benchmarks.peers.torch_side import DEVICE, TorchSide
from benchmarks.workers import serve


class LangVaeSide(TorchSide):
    compiles = False
    packages = (*TorchSide.packages, "langvae", "accelerate")

    def __init__(self, job: dict[str, Any]) -> None:
        self.batches = job["batches"]
        self.model = model = langvae_model.build(
            job["encoder"], job["decoder"], job["latent"], job["max_length"]
        )
        size = len(self.batches[0])
        self.trainer = langvae_model.trainer(model, self.batches[0], size)
        self.z = torch.randn(size, job["latent"], device=DEVICE)
        datasets = (langvae_model.dataset(model, texts) for texts in self.batches)
        self.loaders = [self.trainer.get_train_dataloader(dataset) for dataset in datasets]

    @torch.no_grad()
    def prepare(self, task: str, usual: int) -> dict[str, Any]:
        """It trains as in a later epoch, with the encoder's outputs in its cache."""
        self.model.encoder.caching = task == "train"
        if self.model.encoder.caching:
            for [inputs] in self.loaders:
                self.model.encoder(inputs["data"].to(DEVICE))
        return {"precision": "float32"}

    def train(self, batch: int) -> None:
        cached = len(self.model.encoder.cache)
        self.trainer.train_loader = self.loaders[batch]
        self.trainer.train_step(1)
        if len(self.model.encoder.cache) != cached:
            raise RuntimeError("LangVAE ran its encoder, so this time would be unfair to it")

    def encode(self, batch: int) -> None:
        langvae_model.encode(self.model, self.batches[batch])

    @torch.no_grad()
    def decode(self, batch: int) -> None:
        self.model.eval().decode_sentences(self.z)


if __name__ == "__main__":
    serve(LangVaeSide)
