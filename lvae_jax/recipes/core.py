"""Gaussian language VAEs over a pretrained encoder and decoder."""

from lvae_jax.bottlenecks.gaussian import Bottleneck
from lvae_jax.decoders.causal import Decoder
from lvae_jax.encoders.pooled import Encoder
from lvae_jax.injections.memory import Memory
from lvae_jax.injections.remainder import Remainder
from lvae_jax.model.config import Config, Training
from lvae_jax.objectives.kl import KL
from lvae_jax.objectives.reconstruction import Reconstruction

BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"


def default(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128) -> Config:
    """Our best for the time it takes: a frozen encoder, LoRA and remainder injection."""
    return Config(
        encoder=Encoder(
            backbone=encoder, layers=2, pooling="sqrt_mean", states=(0, -1), whiten=768
        ),
        bottleneck=Bottleneck(
            size=latent_size, variance="shared", initial_log_variance=-4, start="leading"
        ),
        injections=(Remainder(),),
        decoder=Decoder(backbone=decoder, layers=2, tuning="lora"),
        terms=(
            Reconstruction(),
            KL(beta=0.2, rest=0, rise=0, threshold=1.5, per="batch_dimension"),
        ),
        training=Training(
            epochs=4,
            buckets=6,
            optimizer="muon",
            learning_rate=3e-3,
            backbone_rate=0.03,
            warmup_steps=10,
            decay=0.6,
        ),
    )


def langvae(*, encoder: str = BERT, decoder: str = GPT2, latent_size: int = 128) -> Config:
    """LangVAE: frozen backbones, joined by key and value slots in every decoder layer."""
    return Config(
        encoder=Encoder(backbone=encoder),
        bottleneck=Bottleneck(size=latent_size),
        injections=(Memory(slots=33, dropout=0.1),),
        decoder=Decoder(backbone=decoder),
        # LangVAE's beta of 1 weighs against a loss that it scales by the sentence length.
        terms=(Reconstruction(), KL(beta=0.1, cycles=16, threshold=0.5)),
        max_length=32,
        training=Training(epochs=20, batch_size=50, learning_rate=1e-3),
    )


def optimus(*, encoder: str = BERT, decoder: str = GPT2, latent_size: int = 32) -> Config:
    """Optimus (Li et al. 2020): both backbones trained, one memory slot, cyclical beta."""
    return Config(
        encoder=Encoder(backbone=encoder, tuning="full", pooling="pooler"),
        bottleneck=Bottleneck(size=latent_size),
        injections=(Memory(tied=True, bias=False),),
        decoder=Decoder(backbone=decoder, tuning="full", first_position=1),
        terms=(Reconstruction(), KL(threshold=1.0)),
        training=Training(epochs=20, learning_rate=5e-5),
    )


def beta_vae(
    *, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128, beta: float = 0.5
) -> Config:
    """beta-VAE (Higgins et al. 2017): the default model under a constant beta and no threshold."""
    terms = (Reconstruction(), KL(beta=beta, rest=0, rise=0))
    config = default(encoder=encoder, decoder=decoder, latent_size=latent_size)
    return config.with_settings({"terms": terms, "bottleneck.variance": "predicted"})
