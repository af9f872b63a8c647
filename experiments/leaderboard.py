"""Autoencoders on WorldTree, each trained for as many steps as it takes in ten minutes.

    python experiments/leaderboard.py [--rows NAME...] [--split validation]

Writes results/leaderboard.json. The rows `steps` and `speed` are timed, so run nothing else
meanwhile. After `steps`, the other rows do not depend on the clock, and can run in parallel.
"""

import functools
import time
from pathlib import Path

import numpy as np
from meaning_scores import meaning_scores
from recording import fluency, folder_for, mean, run_rows, share, shuffled, trained
from role_edits import drawn_changes, edits_of_tagged_text, no_roles, successes
from scaled_recipes import SCORED, scaled_down, sentences

import lvae_jax as lvae
from lvae_jax.probes import Judges, Trigrams

RECIPES = (
    *("default", "semantic", "pooled-vae", "beta-vae", "optimus", "langvae", "della"),
    *("bowman", "aae", "dae", "vmf-vae", "dg-vae"),
)
MINUTES, TIMED_MINUTES = 10, 0.33
JUDGED_CASES = {"midpoints": 50, "noise": 10, "samples": 50}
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


def steps_of(name: str, runs: Path) -> int:
    """From the pace of a short run, whose clock leaves out compiling, validating and saving."""
    run = folder_for(runs, f"pace {name}")
    trained(scaled_down(name).with_training(minutes=TIMED_MINUTES), None, "worldtree", run)
    history = lvae.read_run(run)
    return round(history.steps * 60 * MINUTES / history.seconds)


def model_of(name: str, runs: Path) -> tuple:
    return trained(scaled_down(name), steps_of(name, runs), "worldtree", folder_for(runs, name))


def speed(name: str, split: str, runs: Path) -> float:
    """Sentences a second through the encoder and the decoder, once both are compiled."""
    model, texts = model_of(name, runs)[0], sentences(split)[:64]
    model.reconstruct(texts)
    began = time.monotonic()
    model.reconstruct(texts)
    return len(texts) / (time.monotonic() - began)


def row(name: str, split: str, runs: Path, judges: Judges) -> dict:
    model, training = model_of(name, runs)
    texts = sentences(split)[:SCORED]
    # An LSTM's small vocabulary makes many sentences too long, and each would count as a failure.
    truncating = model.with_truncation()
    return {
        "scores": lvae.evaluate(model, texts, importance_samples=1),
        "meaning": meaning_scores(truncating, split, sentences("train"), judges, JUDGED_CASES),
        "samples": of_samples(model.sample(SCORED), split),
        **({"from_standard_normal": of_samples(noise(model), split)} if name == "default" else {}),
        "paths": of_paths(model, texts),
        "edits": of_edits(model, split),
        "factors": of_factors(model, split),
        "training": training,
    }


def nearest(split: str, runs: Path) -> dict:
    """Its code is the number of a training sentence. Its samples are held-out real sentences."""
    model, train = model_of("default", runs)[0], sentences("train")
    scores = lvae.evaluate(model, sentences(split)[:SCORED], baseline=train)
    copying = {name: scores[f"baseline_{name}"] for name in ("bleu1", "exact_match")}
    return {
        "scores": {**copying, "kl": float(np.log(len(train)))},
        "samples": of_samples(sentences(split)[-SCORED:], split),
    }


def rows(split: str, runs: Path) -> dict:
    judges = Judges()
    return {
        "steps": lambda: {name: steps_of(name, runs) for name in RECIPES},
        **{name: functools.partial(row, name, split, runs, judges) for name in RECIPES},
        "nearest sentence": functools.partial(nearest, split, runs),
        "speed": lambda: {name: speed(name, split, runs) for name in RECIPES},
    }


if __name__ == "__main__":
    run_rows(__doc__, "leaderboard", rows)
