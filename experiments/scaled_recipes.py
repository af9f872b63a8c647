"""The scaled-down recipes and the sentences of the leaderboard and the reconstruction table."""

import functools

from recording import read_texts, shuffled, with_small_lstms

import lvae_jax as lvae

LATENT, SCORED = 128, 256
GPT2, DISTILGPT2 = "openai-community/gpt2", "distilbert/distilgpt2"


def recipe_named(name: str):
    """By its name on the command line."""
    return getattr(lvae.recipes, name.replace("-", "_"))


def scaled_down(name: str):
    """Sized for a CPU. A frozen decoder keeps its layers, since it cannot learn to lack any."""
    recipe = recipe_named(name)
    config = recipe(latent_size=LATENT)
    if name == "semantic":  # Its latent starts with the whole encoder's embedding, of 384 numbers.
        config = recipe().with_settings({"decoder.layers": 2})
    elif config.decoder.backbone == "lstm":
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
    return config.with_settings({"max_length": 40}).with_training(buckets=2, validation_examples=8)


@functools.cache
def sentences(split: str, corpus: str = "worldtree") -> list[str]:
    return shuffled(read_texts(f"{corpus}:{split}"))
