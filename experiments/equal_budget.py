"""The one budget of the leaderboard and the reconstruction table, which share their runs."""

import functools
from pathlib import Path

from recording import shuffled, with_small_lstms

from lvae_jax.data.sources import read_texts
from lvae_jax.nn.backbones.pretrained import is_lstm
from lvae_jax.recipes.core import DISTILGPT2, GPT2

MINUTES, LATENT, SCORED, RUNS = 2, 128, 256, Path("runs/equal-budget")


def at_equal_budget(recipe, seed: int = 0):
    """Sized for two cores. A frozen decoder keeps its layers, since it cannot learn to lack any."""
    config = recipe(latent_size=LATENT)
    if is_lstm(config.decoder.backbone):
        config = with_small_lstms(config)
    else:
        if config.decoder.backbone == GPT2:
            config = recipe(decoder=DISTILGPT2, latent_size=LATENT)
        layers = None if config.decoder.tuning == "frozen" else 2
        config = config.with_settings(
            {"encoder.layers": 2, "decoder.layers": layers, "decoder.negatives": 3072}
        )
    if config.bottleneck.kind == "layered":
        config = config.with_settings({"bottleneck.size": LATENT // 2})
    if config.training.learning_rate < 1e-3:  # Optimus's one rate leaves its new layers unlearned
        config = config.with_training(learning_rate=1e-3, backbone_rate=0.05, warmup_steps=10)
    budget = {"minutes": MINUTES, "seed": seed, "buckets": 2, "validation_examples": 8}
    return config.with_settings({"max_length": 40}).with_training(**budget)


@functools.cache
def sentences(split: str, corpus: str = "worldtree") -> list[str]:
    return shuffled(read_texts(f"{corpus}:{split}"))
