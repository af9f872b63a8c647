"""Optimus, LlaMaVAE and their baselines, scored by the papers' protocol and by ours.

    python experiments/reconstruction.py [--rows NAME...] [--scale pod]

Writes results/reconstruction.json. A row is `CORPUS: RECIPE` or `CORPUS: RECIPE BETA`. At the CPU
scale the corpus is WorldTree, and the budget is two minutes, except in a row that ends in
`, longer`. Run nothing else meanwhile.
"""

import functools
from pathlib import Path

import full_scale
import numpy as np
from recording import SCALE, folder_for, mean, run_rows, trained
from scaled_recipes import SCORED, recipe_named, scaled_down, sentences

import lvae_jax as lvae
from lvae_jax.metrics import bleu1

CORPORA = ("worldtree", "wordnet")
BETAS = [(name, beta) for name in ("optimus", "llamavae") for beta in (0.0, 0.1, 0.5, 1.0)]
MODELS = [*BETAS, *((name, None) for name in ("aae", "laae", "daae", "beta-vae", "default"))]
MINUTES = 2
LONGER_MINUTES = {("optimus", 0.1): 30.0, ("llamavae", 0.1): 10.0}
AT_FULL_SCALE = full_scale.as_published


def config_of(name: str, beta: float | None, pod: bool):
    recipe, settings = recipe_named(name), {} if beta is None else {"terms.kl.beta": beta}
    if not pod:
        return scaled_down(name).with_training(minutes=MINUTES).with_settings(settings)
    larger = {"decoder": full_scale.LLAMA} if name == "llamavae" else {}
    return recipe(latent_size=full_scale.LATENT, **larger).with_settings(settings)


def as_the_papers_do(model, texts: list[str]) -> dict:
    """Both the latent and the tokens are drawn."""
    posterior = model.posterior(texts)
    z, deviation = np.asarray(posterior.mean()), np.asarray(posterior.stddev())
    drawn = z + deviation * np.random.default_rng(0).standard_normal(z.shape)
    return mean(list(map(bleu1, model.decode(drawn, temperature=1.0), texts)))


def row(corpus: str, name: str, beta: float | None, split: str, runs: Path) -> dict:
    run = folder_for(runs, f"{name} {corpus} beta {beta}")
    return scored(config_of(name, beta, SCALE.is_pod), corpus, split, run)


def longer(name: str, beta: float, split: str, runs: Path) -> dict:
    config = config_of(name, beta, pod=False).with_training(minutes=LONGER_MINUTES[name, beta])
    return scored(config, "worldtree", split, folder_for(runs, f"{name} {beta} longer"))


def scored(config, corpus: str, split: str, run: Path) -> dict:
    model, training = trained(config, None, corpus, run)
    texts = sentences(split, corpus)[: None if SCALE.is_pod else SCORED]
    return {
        "drawn_bleu1": as_the_papers_do(model, texts),
        "scores": lvae.evaluate(model, texts, importance_samples=1, include_seen=True),
        "training": training,
    }


def rows(split: str, runs: Path) -> dict:
    return {
        f"{corpus}: {name}{'' if beta is None else f' {beta}'}": functools.partial(
            row, corpus, name, beta, split, runs
        )
        for corpus in (CORPORA if SCALE.is_pod else CORPORA[:1])
        for name, beta in MODELS
    } | {
        f"worldtree: {name} {beta}, longer": functools.partial(longer, name, beta, split, runs)
        for name, beta in (() if SCALE.is_pod else LONGER_MINUTES)
    }


if __name__ == "__main__":
    run_rows(__doc__, "reconstruction", rows, enlarged=AT_FULL_SCALE)
