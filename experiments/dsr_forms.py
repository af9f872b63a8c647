"""The eight disentanglement scores of the three forms of `dsr-vae`, on WordNet's definitions.

    python experiments/dsr_forms.py

Definition roles are model-labelled. A factor is how many words a definition has in one group of
roles, up to 3. Adds to results/dsr_forms.json a row at a time.
"""

import argparse
import dataclasses
import functools
from pathlib import Path

import numpy as np
from recording import RESULTS, Record, shuffled, training_of

import lvae_jax as lvae
from lvae_jax.annotators.examples import word_tags
from lvae_jax.data.example import Example
from lvae_jax.data.sources import read_texts
from lvae_jax.metrics.suite import summary

FORMS = ("unsupervised", "supervised", "conditional")
FACTORS = {
    "supertype": ("supertype",),
    "quality": ("differentia-quality",),
    "event": ("differentia-event",),
    "location": ("origin-location", "event-location"),
    "modifier": ("quality-modifier", "event-time"),
    "statement": ("purpose", "associated-fact"),
    "accessory": ("accessory-determiner", "accessory-quality"),
}
MOST_WORDS = 20


def glosses(split: str, count: int) -> list[str]:
    texts = sorted({x for x in read_texts(f"wordnet:{split}") if len(x.split()) <= MOST_WORDS})
    return shuffled(texts)[:count]


def factors_of(texts: list[str]) -> np.ndarray:
    tagged = word_tags("definition", [Example(text) for text in texts])
    counts = [[sum(x.lower() in own for x in tags) for own in FACTORS.values()] for tags in tagged]
    return np.minimum(counts, 3)


def row(form: str, run: Path, train: list[str], test: list[str]) -> dict:
    config = lvae.recipes.dsr_vae(decoder="lstm", form=form).with_settings(
        {"decoder.lstm.vocabulary": 4000, "training.buckets": 2}
    )
    model = lvae.train(config, train, run, checkpoint_every=10_000)
    scores = summary(model.encode(test), factors_of(test), 0)
    return {
        **{name: dataclasses.asdict(score) for name, score in scores.items()},
        "held_out": lvae.evaluate(model, test, limit=256),
        "training": training_of(model, run),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--definitions", type=int, default=5000)
    parser.add_argument("--out", type=Path, default=Path("runs/dsr"))
    parser.add_argument("--result", type=Path, default=RESULTS / "dsr_forms.json")
    options = parser.parse_args()

    record = Record(options.result)
    train, test = glosses("train", options.definitions), glosses("test", 1500)
    seen = set(train)
    test = [text for text in test if text not in seen]
    present = dict(zip(FACTORS, (factors_of(test) > 0).sum(axis=0).tolist(), strict=True))
    record.add("data", lambda: {"train": len(train), "test": len(test), "present": present})
    for form in FORMS:
        record.add(form, functools.partial(row, form, options.out / form, train, test))


if __name__ == "__main__":
    main()
