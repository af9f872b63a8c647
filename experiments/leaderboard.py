"""Autoencoders on WorldTree, with one latent size and the same minutes of training.

    python experiments/leaderboard.py [--rows NAME...] [--split validation]

Writes results/leaderboard.json. A row is `RECIPE: SEED`. Run nothing else meanwhile.
"""

import functools
import time
from pathlib import Path

import numpy as np
from equal_budget import RUNS, SCORED, at_equal_budget, recipe_named, sentences
from recording import fluency, folder_for, mean, run_rows, share, shuffled, trained
from role_edits import drawn_changes, edits_of_tagged_text, no_roles, successes

import lvae_jax as lvae
from lvae_jax.probes import Trigrams

TOP = ("default", "pooled-vae")
OTHERS = ("beta-vae", "optimus", "langvae", "della", "bowman", "aae", "dae", "vmf-vae", "dg-vae")
PAIRS, POINTS, EDITS, FOR_FACTORS = 32, 7, 48, 1000


@functools.cache
def language_model() -> Trigrams:
    return Trigrams(sentences("train"))


def of_samples(said: list[str], split: str) -> dict:
    return fluency(said, sentences(split)[:SCORED], language_model())


def noise(model, count: int = SCORED) -> list[str]:
    return model.decode(np.random.default_rng(0).standard_normal((count, model.latent_size)))


def one_hot(words) -> np.ndarray:
    return np.identity(len(words))


def of_paths(model, texts: list[str]) -> dict:
    """All words are equally far apart here, so that no model is measured by its own vectors."""
    paths = [
        lvae.probes.interpolate(model, a, b, steps=POINTS, word_vectors=one_hot)
        for a, b in zip(texts[: 2 * PAIRS : 2], texts[1 : 2 * PAIRS : 2], strict=True)
    ]
    found = [path.smoothness for path in paths if path.smoothness is not None]
    return {
        "smoothness": mean(found) if len(found) > 1 else None,
        "middle": mean(language_model()([path.sentences[POINTS // 2] for path in paths])),
    }


def of_edits(model, split: str) -> dict:
    examples = shuffled(lvae.read_data(f"worldtree:{split}"))[:FOR_FACTORS]
    changes = drawn_changes(examples, EDITS)
    edits = edits_of_tagged_text(model, changes, labeller=no_roles, rounds=1)
    return share(successes(changes, edits))


def of_factors(model, split: str) -> dict:
    options = {"only": "disentanglement", "limit": FOR_FACTORS, "annotate": False}
    [found] = lvae.probe(model, f"worldtree:{split}", **options)["models"]
    return found["probes"]["disentanglement"]["scores"]


def speed(model, texts: list[str]) -> float:
    """Sentences a second through the encoder and the decoder, once both are compiled."""
    model.reconstruct(texts)
    began = time.monotonic()
    model.reconstruct(texts)
    return len(texts) / (time.monotonic() - began)


def model_of(name: str, seed: int, runs: Path) -> tuple:
    config = at_equal_budget(recipe_named(name), seed)
    return trained(config, None, "worldtree", folder_for(runs, f"{name} {seed}"))


def row(name: str, seed: int, split: str, runs: Path) -> dict:
    model, training = model_of(name, seed, runs)
    texts = sentences(split)[:SCORED]
    return {
        "scores": lvae.evaluate(model, texts, importance_samples=1),
        "samples": of_samples(model.sample(SCORED), split),
        **({"from_standard_normal": of_samples(noise(model), split)} if name == "default" else {}),
        "paths": of_paths(model, texts),
        "edits": of_edits(model, split),
        "factors": of_factors(model, split),
        "sentences_per_second": speed(model, texts[:64]),
        "training": training,
    }


def nearest(split: str, runs: Path) -> dict:
    """Its code is the number of a training sentence. Its samples are held-out real sentences."""
    model, train = model_of("default", 0, runs)[0], sentences("train")
    scores = lvae.evaluate(model, sentences(split)[:SCORED], baseline=train)
    copying = {name: scores[f"baseline_{name}"] for name in ("bleu1", "exact_match")}
    return {
        "scores": {**copying, "kl": float(np.log(len(train)))},
        "samples": of_samples(sentences(split)[-SCORED:], split),
    }


def rows(split: str, runs: Path) -> dict:
    seeded = [(x, 0) for x in TOP + OTHERS] + [(x, seed) for seed in (1, 2) for x in TOP]
    return {
        **{f"{x}: {seed}": functools.partial(row, x, seed, split, runs) for x, seed in seeded},
        "nearest sentence": functools.partial(nearest, split, runs),
    }


if __name__ == "__main__":
    run_rows(__doc__, "leaderboard", rows, RUNS)
