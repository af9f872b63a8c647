"""What `--scale pod` makes of an experiment's configs: the papers' backbones, latents and epochs.

The slides give no batch size, and Optimus's public script gives the 30 epochs.
"""

import lvae_jax as lvae

BERT, GPT2 = "google-bert/bert-base-cased", "openai-community/gpt2"
LLAMA, T5_BASE = "huggyllama/llama-7b", "google-t5/t5-base"
LATENT, BUDGET = 768, {"epochs": 30, "batch_size": 256, "buckets": 4}


def as_published(config):
    """For a config that already has its paper's backbones."""
    return config.with_training(**BUDGET)


def between_bert_and_gpt2(config, latent: int | None = LATENT):
    """Both whole and trained, as in Optimus. The groups of a latent keep their shares."""
    sizes = {key: x for key, x in config.flat().items() if key.endswith(("neck.size", "ace.size"))}
    total = sum(sizes.values())
    settings = {key: size * (latent or total) // total for key, size in sizes.items()}
    for side, backbone in {"encoder": BERT, "decoder": GPT2}.items():
        settings |= {f"{side}.backbone": backbone, f"{side}.layers": None, f"{side}.tuning": "full"}
    settings |= {"encoder.whiten": 0, "encoder.states": [-1], "encoder.pooling": "pooler"}
    return _fine_tuned(config.with_settings(settings | {"bottleneck.start": "random"}), 5e-5)


def with_t5_base(config):
    """A Gaussian model beside it becomes Optimus."""
    if isinstance(config, lvae.Config):
        return as_published(lvae.recipes.optimus(latent_size=LATENT))
    settings = {f"{side}.backbone": T5_BASE for side in config.sides}
    settings |= {f"{side}.tuning": "full" for side in config.sides}
    if config.bottleneck.kind in ("ema", "gumbel"):
        settings["bottleneck.size"] = 10_000
    return _fine_tuned(config.with_settings(settings), 1e-4)


def over_optimus(config):
    """A flow stays as it is, and its base becomes Optimus."""
    return as_published(lvae.recipes.optimus()) if isinstance(config, lvae.Config) else config


def over_llamavae(config):
    if isinstance(config, lvae.Config):
        return as_published(lvae.recipes.llamavae(decoder=LLAMA))
    return config


def _fine_tuned(config, backbone_rate: float):
    """New layers learn at 1e-3."""
    rates = {"learning_rate": 1e-3, "backbone_rate": backbone_rate / 1e-3, "warmup_steps": 100}
    return as_published(config).with_training(optimizer="adamw", **rates)
