"""Posteriors, priors and autoencoder baselines on Yelp, with equal networks and equal budgets.

    python experiments/spaces.py [--rows NAME...] [--split validation]

Writes results/spaces.json. Every latent has 32 numbers. A row named `pretrained: NAME` has the
backbones of `default`, and the others have small LSTMs.
"""

import functools
from pathlib import Path

import numpy as np
from recording import (
    fluency,
    folder_for,
    mean,
    read_texts,
    run_rows,
    shuffled,
    trained,
    with_default_backbones,
    with_small_lstms,
)
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

import lvae_jax as lvae
from lvae_jax.metrics import bleu1
from lvae_jax.probes import Trigrams

STEPS, SCORED, SAMPLES, NEIGHBOURS, DRAWS = 600, 512, 2048, 10, 10
PRETRAINED, PRETRAINED_STEPS, PRETRAINED_SENTENCES = "pretrained: ", 400, 16_000

VAE = lvae.recipes.flow_prior().with_settings(
    {"terms": "reconstruction,kl", "bottleneck.prior": "standard"}
)
MODELS = {
    "vae, no free bits": VAE.with_settings({"terms.kl.threshold": 0}),
    "vae": VAE,
    "mixture": VAE.with_settings({"bottleneck.prior": "mixture"}),
    "vamp": VAE.with_settings({"bottleneck.prior": "vamp"}),
    "flow-prior": lvae.recipes.flow_prior(),
    "apo-vae": lvae.recipes.apo_vae(),
    "vmf-vae": lvae.recipes.vmf_vae(),
    "dg-vae": lvae.recipes.dg_vae(),
    "ae": lvae.recipes.dae(latent_size=32).with_settings({"encoder.noise.drop": 0}),
    **{x: getattr(lvae.recipes, x)(latent_size=32) for x in ("dae", "aae", "laae", "daae")},
}


@functools.cache
def sentences(split: str) -> list[str]:
    return shuffled(list(dict.fromkeys(read_texts(f"yelp:{split}"))))


@functools.cache
def language_model() -> Trigrams:
    return Trigrams(sentences("train"))


def sample_quality(model, real: list[str]) -> dict:
    said = model.sample(SAMPLES)
    return {**fluency(said, real, language_model()), "distinct": len(set(said)) / len(said)}


def neighbour_recall(z: np.ndarray, texts: list[str]) -> dict:
    """The share of a sentence's nearest by words (Jaccard) that are among its nearest latents."""
    words = [set(text.split()) for text in texts]
    by_words = np.array([[1 - len(a & b) / len(a | b) for b in words] for a in words])
    nearest = (np.argsort(x, kind="stable")[:, 1 : NEIGHBOURS + 1] for x in (by_words, cdist(z, z)))
    return mean([len({*a} & {*b}) / NEIGHBOURS for a, b in zip(*nearest, strict=True)])


def without_a_word(text: str) -> str:
    words = text.split()
    return " ".join(words[: len(words) // 2] + words[len(words) // 2 + 1 :])


def model_of(name: str, run: Path) -> tuple:
    if name in MODELS:
        return trained(with_small_lstms(MODELS[name]), STEPS, "yelp", run)
    config = with_default_backbones(MODELS[name.removeprefix(PRETRAINED)])
    return trained(config, PRETRAINED_STEPS, sentences("train")[:PRETRAINED_SENTENCES], run)


def row(name: str, split: str, runs: Path) -> dict:
    model, training = model_of(name, folder_for(runs, name))
    texts = sentences(split)[:SCORED]
    lengths = [len(text.split()) for text in texts]
    posterior = model.posterior(texts)
    z, deviation = np.asarray(posterior.mean()), np.asarray(posterior.stddev())
    mended = model.reconstruct(list(map(without_a_word, texts)))
    return {
        "scores": lvae.evaluate(model, texts, importance_samples=DRAWS, include_seen=True),
        "samples": sample_quality(model, texts),
        "neighbour_recall": neighbour_recall(z, texts),
        "bleu1_without_a_word": mean(list(map(bleu1, mended, texts))),
        "deviation": float(deviation.mean()),
        "radius_by_length": spearmanr(np.linalg.norm(z, axis=1), lengths).statistic,
        "training": training,
    }


def rows(split: str, runs: Path) -> dict:
    names = [*MODELS, *(PRETRAINED + name for name in MODELS)]
    return {name: functools.partial(row, name, split, runs) for name in names}


if __name__ == "__main__":
    run_rows(__doc__, "spaces", rows)
