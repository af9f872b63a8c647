"""Models that sample and change attributes: autoencoders, and samplers over a trained one."""

from lvae_jax.base.files import PathLike
from lvae_jax.models.bottlenecks.attributed import Coded, Labelled
from lvae_jax.models.bottlenecks.dictionary import Dictionary
from lvae_jax.models.bottlenecks.priors import Mixed
from lvae_jax.models.config import Config, SamplerConfig, Training
from lvae_jax.models.losses.adversarial import Adversarial
from lvae_jax.models.losses.attributes import Control, Labels
from lvae_jax.models.losses.kl import KL
from lvae_jax.models.losses.reconstruction import Reconstruction
from lvae_jax.models.samplers.flow_matching import FlowMatching
from lvae_jax.models.samplers.latent_ops import LatentOps
from lvae_jax.models.samplers.plug_ins import PlugIns
from lvae_jax.nn.backbones.architecture import LSTM
from lvae_jax.recipes.core import BERT, DISTILGPT2, FREE_BITS, from_scratch, pooled_vae

_OF_SAMPLERS = Training(steps=2000, batch_size=128, learning_rate=2e-3, warmup_steps=20)


def controlled_vae(*, encoder: str = LSTM, decoder: str = LSTM, latent_size: int = 32) -> Config:
    """Hu et al. (2017): a code for each attribute, which a reader checks in what is said."""
    terms = FREE_BITS, Labels(weight=5), Control()
    config = from_scratch(encoder, decoder, Coded(size=latent_size), *terms)
    return config.with_training(optimizer="muon")


def dprior(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 32) -> Config:
    """DPrior (Fang et al. 2022): a dictionary of atoms as the prior, with a part for each value."""
    return pooled_vae(encoder=encoder, decoder=decoder).with_settings(
        {
            "bottleneck": Dictionary(size=latent_size, initial_log_variance=-2, start="leading"),
            "terms": (
                Reconstruction(),
                KL(beta=0.1, rest=0, rise=0),
                Adversarial(objective="dual", weight=1),
                Labels(weight=5),
            ),
        }
    )


def vae_dprior(*, encoder: str = BERT, decoder: str = DISTILGPT2, latent_size: int = 32) -> Config:
    """VAE-DPrior (Li et al. 2022): a latent for the label and one for the content, kept apart."""
    space = Labelled(size=latent_size, initial_log_variance=-1, start="leading", prior=Mixed())
    return pooled_vae(encoder=encoder, decoder=decoder).with_settings(
        {"bottleneck": space, "terms": (Reconstruction(), FREE_BITS, Labels(weight=5))}
    )


def ppvae(*, base: PathLike = "") -> SamplerConfig:
    """PPVAE (Duan et al. 2020): over a trained model, a small VAE for each attribute value."""
    return SamplerConfig(base=str(base), sampler=PlugIns(), training=_OF_SAMPLERS)


def latentops(*, base: PathLike = "") -> SamplerConfig:
    """LatentOps (Liu et al. 2023): over a trained model, an ODE that composes attributes."""
    return SamplerConfig(base=str(base), sampler=LatentOps(), training=_OF_SAMPLERS)


def flow_matching(*, base: PathLike = "") -> SamplerConfig:
    """Flow matching (Lipman et al. 2023): a learned prior over a trained model's latents."""
    return SamplerConfig(base=str(base), sampler=FlowMatching(), training=_OF_SAMPLERS)
