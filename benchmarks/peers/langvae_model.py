"""The LangVAE package, set up as its README advises."""

import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from langvae import LangVAE
from langvae.data_conversion.tokenization import TokenizedDataSet
from langvae.decoders import SentenceDecoder
from langvae.encoders import SentenceEncoder
from langvae.trainers import (
    CyclicalScheduleKLThresholdTrainer,
    CyclicalScheduleKLThresholdTrainerConfig,
)
from pythae.models import VAEConfig

from benchmarks.peers.torch_side import DEVICE


def build(encoder: str, decoder: str, latent: int, max_length: int) -> LangVAE:
    torch.manual_seed(0)
    writer = SentenceDecoder(decoder, latent, max_length, device=DEVICE)
    reader = SentenceEncoder(encoder, latent, writer.tokenizer, caching=True, device=DEVICE)
    return LangVAE(VAEConfig(latent_dim=latent), reader, writer)


def dataset(model: LangVAE, texts: Sequence[str]) -> TokenizedDataSet:
    return TokenizedDataSet(list(texts), model.decoder.tokenizer, model.decoder.max_len)


def trainer(
    model: LangVAE, texts: Sequence[str], batch_size: int, callbacks: Sequence[Any] = ()
) -> CyclicalScheduleKLThresholdTrainer:
    """Its own trainer, which takes `texts` in the order given."""
    with tempfile.TemporaryDirectory() as unused:
        config = CyclicalScheduleKLThresholdTrainerConfig(
            output_dir=unused,
            num_epochs=20,
            learning_rate=1e-3,
            per_device_train_batch_size=batch_size,
            optimizer_cls="AdamW",
            max_beta=1.0,
            n_cycles=16,
            target_kl=2.0,
        )
        made = CyclicalScheduleKLThresholdTrainer(
            model, dataset(model, texts), training_config=config, callbacks=list(callbacks)
        )
        made.prepare_training()
    return made


@torch.no_grad()
def encode(model: LangVAE, texts: Sequence[str]) -> torch.Tensor:
    return model.eval().encoder(dataset(model, texts)[:]["data"].to(DEVICE)).embedding
