"""How well unsupervised variables line up with the factors of dSentences.

    python experiments/factors.py [--rows NAME...] [--split validation]

Writes results/factors.json. The sentences are those of the first 20 verbs with their objects. Few
of them are in a held-out split, so a tenth of their training split stands in for `validation`, and
another for `test`. A row named `pretrained: NAME` has the backbones of `default`, and the others
have small LSTMs.
"""

import functools
from pathlib import Path

import numpy as np
from few_meanings import FACTORS, examples_of, written
from recording import (
    folder_for,
    run_rows,
    shuffled,
    text_hash,
    trained,
    with_default_backbones,
    with_small_lstms,
)

import lvae_jax as lvae

STEPS, MEANINGS, SEEDS = 800, 20, (0, 1)
PRETRAINED, PRETRAINED_STEPS = "pretrained: ", 400
CATEGORIES = (MEANINGS, 2, 2, 2, 2, 3, 2, 3, 2)
DCTC = lvae.recipes.dctc().with_settings({"bottleneck.categories": CATEGORIES})
MODELS = {
    "vae": lvae.recipes.dg_vae(latent_size=16).with_settings(
        {
            "terms": "reconstruction,kl",
            "terms.kl.beta": 0.5,
            "terms.kl.rest": 0,
            "terms.kl.rise": 0.2,
        }
    ),
    "joint-vae": lvae.recipes.joint_vae().with_settings(
        {"terms.capacity.continuous": round(np.log(MEANINGS))}
    ),
    "dctc, plain kl": DCTC.with_settings(
        {"terms.total_correlation.weight": DCTC.flat()["terms.total_correlation.beta"]}
    ),
    "dctc": DCTC,
}


@functools.cache
def parts() -> dict:
    found = {"train": [], "validation": [], "test": []}
    for example in shuffled(examples_of("train", MEANINGS)):
        found[{0: "validation", 1: "test"}.get(text_hash(example.text) % 10, "train")].append(
            example
        )
    return found


def row(name: str, seed: int, split: str, runs: Path) -> dict:
    if name in MODELS:
        config, steps = with_small_lstms(MODELS[name], vocabulary=500, buckets=1), STEPS
    else:
        own = MODELS[name.removeprefix(PRETRAINED)]
        config, steps = with_default_backbones(own, buckets=1), PRETRAINED_STEPS
    data, run = written(parts()["train"], runs), folder_for(runs, f"{name} {seed}")
    model, training = trained(config.with_training(seed=seed), steps, data, run)
    texts = [x.text for x in parts()[split]]
    factors = np.array(
        [[own.index(x.annotations[name]) for name, own in FACTORS.items()] for x in parts()[split]]
    )
    z = model.encode(texts)
    return {
        "mig": float(lvae.metrics.mig(z, factors)),
        "modularity": float(lvae.metrics.modularity(z, factors)),
        "exact": float(np.mean([a == b for a, b in zip(model.decode(z), texts, strict=True)])),
        "training": training,
    }


def rows(split: str, runs: Path) -> dict:
    return {
        f"{name}: {seed}": functools.partial(row, name, seed, split, runs)
        for seed in SEEDS
        for name in (*MODELS, *(PRETRAINED + x for x in MODELS))
    }


if __name__ == "__main__":
    run_rows(__doc__, "factors", rows)
