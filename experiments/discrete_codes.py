"""T5VQVAE on WorldTree: reconstruction and rate, and its paths beside a Gaussian model's.

    python experiments/discrete_codes.py [--models NAME...] [--scale pod]

Writes results/discrete_codes.json. All paths are measured with the word vectors of T5.
"""

import argparse
import functools
from pathlib import Path

import full_scale
from recording import Record, mean, options_of, read_texts, shuffled, trained

import lvae_jax as lvae

PAIRS, POINTS, SOME = 100, 11, 500
CODES = lvae.recipes.t5vqvae()
NO_LOCKSTEP = CODES.with_settings({"bottleneck.lockstep": 0})
MODELS = {
    "t5vqvae": (CODES, 150, None),
    "no lockstep": (NO_LOCKSTEP, 150, None),
    "gumbel": (lvae.recipes.t5vqvae(codebook="gumbel").with_training(buckets=1), 60, SOME),
    "gaussian": (lvae.recipes.pooled_vae().with_training(buckets=1), 600, SOME),
}
"""Each with its steps, and how many test sentences it is scored on."""
PATHS = {
    "t5vqvae": ("linear", "stepwise", "aligned"),
    "no lockstep": ("linear", "stepwise"),
    "gaussian": ("linear",),
}
AT_FULL_SCALE = full_scale.with_t5_base


@functools.cache
def opened(name: str, runs: Path) -> tuple:
    return trained(*MODELS[name][:2], "worldtree", runs / name.replace(", ", "-").replace(" ", "-"))


def scores(name: str, runs: Path) -> dict:
    model, training = opened(name, runs)
    texts = shuffled(read_texts("worldtree:test"))[: MODELS[name][2]]
    return {"test": lvae.evaluate(model, texts), "training": training}


def paths(name: str, path: str, runs: Path) -> dict:
    texts = shuffled(read_texts("worldtree:test"))[: 2 * PAIRS]
    model, vectors = opened(name, runs)[0], opened("t5vqvae", runs)[0].word_vectors
    found = [
        lvae.probes.interpolate(model, a, b, steps=POINTS, path=path, word_vectors=vectors)
        for a, b in zip(texts[::2], texts[1::2], strict=True)
    ]
    return {
        measure: mean([value for x in found if (value := getattr(x, measure)) is not None])
        for measure in ("smoothness", "largest_step", "distinct")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = options_of(parser, "discrete_codes", Path("runs/codes"), AT_FULL_SCALE)
    record = Record(options.result)
    for name in options.models:
        record.add(name, functools.partial(scores, name, options.runs))
        for path in PATHS.get(name, ()):
            record.add(f"{name}: {path}", functools.partial(paths, name, path, options.runs))


if __name__ == "__main__":
    main()
