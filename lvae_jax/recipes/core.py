"""Gaussian language VAEs of one sentence."""

from lvae_jax.models.bottlenecks.base import Bottleneck
from lvae_jax.models.bottlenecks.embedding import SentenceEmbedding
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.models.bottlenecks.hierarchical import Layered
from lvae_jax.models.bottlenecks.ordered import Ordered
from lvae_jax.models.bottlenecks.semantic import Semantic
from lvae_jax.models.config import Config, Training
from lvae_jax.models.decoder import Decoder
from lvae_jax.models.encoders import Encoder
from lvae_jax.models.injections import EmbeddingInjection, Memory, ProductInjection, Remainder
from lvae_jax.models.losses.kl import KL
from lvae_jax.models.losses.reconstruction import Reconstruction
from lvae_jax.models.losses.term import Term
from lvae_jax.nn.backbones.architecture import LSTM
from lvae_jax.nn.backbones.tuning import LstmSize
from lvae_jax.recipes.docstrings import recipe

BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FLAN_T5 = "google/flan-t5-base"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@recipe
def default(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128) -> Config:
    """The recommended recipe, which learns to reconstruct quickly. It is the same as `ordered`."""
    return ordered(encoder=encoder, decoder=decoder, latent_size=latent_size)


@recipe
def ordered(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128) -> Config:
    """A small autoencoder whose latent has pooled encoder features and the tokens in order."""
    space = Ordered(size=latent_size, variance="shared", initial_log_variance=-4, start="leading")
    config = pooled_vae(encoder=encoder, decoder=decoder, latent_size=latent_size)
    return config.with_settings({"bottleneck": space, "decoder.negatives": 3072})


@recipe
def semantic(
    *, encoder: str = MINILM, decoder: str = DISTILGPT2, latent_size: int = 1024
) -> Config:
    """The recipe of `english`: a sentence embedding, plus grammatical form and wording."""
    return Config(
        encoder=Encoder(backbone=encoder),
        bottleneck=Semantic(size=latent_size),
        injections=(Remainder(gates=384),),
        decoder=Decoder(backbone=decoder, tuning="adapter", negatives=3072),
        terms=(Reconstruction(),),
        training=Training(
            epochs=1,
            batch_size=64,
            optimizer="muon",
            learning_rate=2e-3,
            warmup_steps=10,
            decay=0.7,
        ),
    )


@recipe
def vec2text(*, encoder: str = MINILM, decoder: str = DISTILGPT2) -> Config:
    """A decoder for a sentence-transformers model's vectors, after Morris et al. (2023)."""
    config = semantic(encoder=encoder, decoder=decoder).with_training(learning_rate=3e-3)
    return config.with_settings(
        {"bottleneck": SentenceEmbedding(), "injections.remainder.gates": 768}
    )


@recipe
def pooled_vae(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128) -> Config:
    """A VAE with a frozen, pooled encoder and a LoRA decoder. Many other recipes build on it."""
    return Config(
        encoder=Encoder(
            backbone=encoder, layers=2, pooling="sqrt_mean", states=(0, -1), whiten=768
        ),
        bottleneck=Gaussian(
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


@recipe
def langvae(*, encoder: str = BERT, decoder: str = GPT2, latent_size: int = 128) -> Config:
    """LangVAE: frozen backbones, joined by key and value slots in every decoder layer."""
    return Config(
        encoder=Encoder(backbone=encoder),
        bottleneck=Gaussian(size=latent_size),
        injections=(Memory(slots=33, dropout=0.1),),
        decoder=Decoder(backbone=decoder),
        # LangVAE's beta of 1 weighs against a loss that it scales by the sentence length.
        terms=(Reconstruction(), KL(beta=0.1, cycles=16, threshold=0.5)),
        max_length=32,
        training=Training(epochs=20, batch_size=50, learning_rate=1e-3),
    )


@recipe
def optimus(*, encoder: str = BERT, decoder: str = GPT2, latent_size: int = 32) -> Config:
    """Optimus (Li et al. 2020): fine-tunes BERT and GPT-2, with a cyclical KL weight."""
    return Config(
        encoder=Encoder(backbone=encoder, tuning="full", pooling="pooler"),
        bottleneck=Gaussian(size=latent_size),
        injections=(Memory(tied=True, bias=False),),
        decoder=Decoder(backbone=decoder, tuning="full", first_position=1),
        terms=(Reconstruction(), KL(threshold=1.0)),
        training=Training(epochs=20, learning_rate=5e-5),
    )


@recipe
def beta_vae(
    *, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 128, beta: float = 0.5
) -> Config:
    """beta-VAE (Higgins et al. 2017): pooled-vae with a constant KL weight and no free bits."""
    terms = (Reconstruction(), KL(beta=beta, rest=0, rise=0))
    config = pooled_vae(encoder=encoder, decoder=decoder, latent_size=latent_size)
    return config.with_settings({"terms": terms, "bottleneck.variance": "both"})


@recipe
def llamavae(*, encoder: str = FLAN_T5, decoder: str = SMOLLM, latent_size: int = 768) -> Config:
    """LlaMaVAE (Zhang et al. 2023): a T5 encoder steers a frozen Llama through one memory slot."""
    return Config(
        encoder=Encoder(backbone=encoder, whiten=latent_size),
        bottleneck=Gaussian(size=latent_size, initial_log_variance=-3, start="leading"),
        injections=(Memory(hidden=latent_size),),
        decoder=Decoder(backbone=decoder),
        terms=(Reconstruction(), KL(beta=0.1, threshold=1.0)),
        training=Training(epochs=10, learning_rate=1e-3, warmup_steps=10),
    )


@recipe
def della(*, encoder: str | None = None, decoder: str = GPT2, latent_size: int = 32) -> Config:
    """DELLA (Hu et al. 2022): one GPT-2 both encodes and decodes, with a latent for each layer."""
    encoder = encoder or decoder
    return Config(
        encoder=Encoder(
            backbone=encoder,
            tuning="full",
            pooling="attention",
            states=(),
            bidirectional=True,
            shared=encoder == decoder,
        ),
        bottleneck=Layered(size=latent_size),
        injections=(ProductInjection(),),
        decoder=Decoder(backbone=decoder, tuning="full"),
        # DELLA averages the KL over GPT-2's 12 layers, where we sum it.
        terms=(Reconstruction(), KL(beta=1 / 12, rest=0, rise=0)),
        training=Training(epochs=10, learning_rate=1e-3, backbone_rate=0.05, warmup_steps=10),
    )


@recipe
def bowman(*, encoder: str = LSTM, decoder: str = LSTM, latent_size: int = 13) -> Config:
    """Bowman et al. (2016): LSTMs from scratch, with KL annealing and word dropout."""
    size = LstmSize(width=353, cells=191)
    return Config(
        encoder=Encoder(backbone=encoder, tuning="full", pooling="last", lstm=size),
        bottleneck=Gaussian(size=latent_size),
        injections=(Memory(),),
        decoder=Decoder(backbone=decoder, tuning="full", word_dropout=0.38, lstm=size),
        terms=(Reconstruction(), KL(rest=0, rise=0.8, shape="sigmoid")),
        training=Training(epochs=10, learning_rate=2e-3, backbone_rate=0.03, decay=0.2),
    )


# Annealing alone lets a small LSTM's KL fall to zero.
FREE_BITS = KL(rest=0, rise=0.2, threshold=0.5, per="batch_dimension")


def from_scratch(encoder: str, decoder: str, space: Bottleneck, *terms: Term) -> Config:
    """LSTMs that several papers share: z sets the decoder's first state and joins its inputs."""
    return Config(
        encoder=Encoder(backbone=encoder, tuning="full", pooling="sqrt_mean", bidirectional=True),
        bottleneck=space,
        injections=(Memory(), EmbeddingInjection()),
        decoder=Decoder(backbone=decoder, tuning="full"),
        terms=(Reconstruction(), *terms),
        training=Training(
            epochs=10, batch_size=64, learning_rate=2e-3, backbone_rate=0.03, decay=0.3
        ),
    )
