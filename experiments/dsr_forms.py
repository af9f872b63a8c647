"""The eight disentanglement scores of the three forms of `dsr-vae`, on WordNet's definitions.

    python experiments/dsr_forms.py [--scale pod]

Definition roles are model-labelled. A factor is how many words a definition has in one group of
roles, up to 3. Adds to results/dsr_forms.json a row at a time.
"""

import argparse
import dataclasses
import functools
from pathlib import Path

import full_scale
import numpy as np
from recording import SCALE, Record, options_of, read_texts, shuffled, trained

import lvae_jax as lvae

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
AT_FULL_SCALE = functools.partial(full_scale.between_bert_and_gpt2, latent=None)


def glosses(split: str, count: int | None) -> list[str]:
    texts = sorted({x for x in read_texts(f"wordnet:{split}") if len(x.split()) <= MOST_WORDS})
    return shuffled(texts)[:count]


def factors_of(texts: list[str]) -> np.ndarray:
    tagged = lvae.tag_words("definition", texts)
    counts = [[sum(x.lower() in own for x in tags) for own in FACTORS.values()] for tags in tagged]
    return np.minimum(counts, 3)


def config_of(form: str):
    config = lvae.recipes.dsr_vae(decoder="lstm", form=form)
    return config.with_settings({"decoder.lstm.vocabulary": 4000, "training.buckets": 2})


def row(form: str, run: Path, train: list[str], test: list[str]) -> dict:
    model, training = trained(config_of(form), None, train, run)
    scores = lvae.metrics.summary(model.encode(test), factors_of(test), 0)
    return {
        **{name: dataclasses.asdict(score) for name, score in scores.items()},
        "held_out": lvae.evaluate(model, test, limit=256),
        "training": training,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--definitions", type=int, help="default: 5,000, or all on a pod")
    options = options_of(parser, "dsr_forms", Path("runs/dsr"), AT_FULL_SCALE)

    record = Record(options.result)
    count = options.definitions or (None if SCALE.is_pod else 5000)
    train, test = glosses("train", count), glosses("test", 1500)
    seen = set(train)
    test = [text for text in test if text not in seen]
    present = dict(zip(FACTORS, (factors_of(test) > 0).sum(axis=0).tolist(), strict=True))
    record.add("data", lambda: {"train": len(train), "test": len(test), "present": present})
    for form in FORMS:
        record.add(form, functools.partial(row, form, options.runs / form, train, test))


if __name__ == "__main__":
    main()
