"""The one budget of the leaderboard and the reconstruction table, which share their runs."""

import functools
from pathlib import Path

from recording import read_texts, shuffled, with_small_lstms

import lvae_jax as lvae

MINUTES, LATENT, SCORED, RUNS = 2, 128, 256, Path("runs/equal-budget")
GPT2, DISTILGPT2 = "openai-community/gpt2", "distilbert/distilgpt2"


def recipe_named(name: str):
    """By its name on the command line. The rows that are called `default` are of `ordered`."""
    return getattr(lvae.recipes, "ordered" if name == "default" else name.replace("-", "_"))


def at_equal_budget(recipe, seed: int = 0):
    """Sized for two cores. A frozen decoder keeps its layers, since it cannot learn to lack any."""
    config = recipe(latent_size=LATENT)
    if config.decoder.backbone == "lstm":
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
