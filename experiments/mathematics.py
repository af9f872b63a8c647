"""T5VQVAE on LaTeX expressions: autoencoding, and derivatives and integrals.

    python experiments/mathematics.py [--tasks NAME...] [--scale pod]

Writes results/mathematics.json: the five generated splits, and a sample of the supplied test split
with and without the rows that training has.
"""

import argparse
import functools
import re
from pathlib import Path

import full_scale
from recording import Record, mean, options_of, share, shuffled, trained

import lvae_jax as lvae
from lvae_jax.metrics import bleu1

SPLITS = ("eval", "var", "easy", "eq", "len")
SUPPLIED_ROWS = 600
CONFIG = lvae.recipes.t5vqvae().with_settings({"max_length": 96})
TASKS = {"autoencoding": ("math", 120, 1), "derivation": ("math-inference", 600, 2)}
"""Each with its corpus, steps and buckets."""
AT_FULL_SCALE = full_scale.with_t5_base


def latex_tokens(text: str) -> str:
    """Without the words that every line has, which any model gets right."""
    formula = re.sub("where the variable is|the result is", " ", text)
    return " ".join(re.findall(r"\\[A-Za-z]+|\S", formula))


def given(example: lvae.Example) -> str:
    return example.annotations.get("premises", [example.text])[0]


def expression(example: lvae.Example) -> str:
    return re.sub(r"^performing \w+ for | where the variable is.*", "", given(example))


def scored(pairs: list[tuple[lvae.Example, str]]) -> dict:
    return {
        "exact": share([said.replace(" ", "") == x.text.replace(" ", "") for x, said in pairs]),
        "bleu1": mean([bleu1(said, x.text) for x, said in pairs]),
        "latex_bleu1": mean([bleu1(latex_tokens(said), latex_tokens(x.text)) for x, said in pairs]),
    }


def task_scores(name: str, runs: Path) -> dict:
    corpus, steps, buckets = TASKS[name]
    config = CONFIG.with_training(buckets=buckets)
    model, training = trained(config, steps, corpus, runs / name)
    splits = {split: lvae.read_data(f"{corpus}:{split}") for split in SPLITS}
    splits["supplied"] = shuffled(lvae.read_data(f"{corpus}:test"))[:SUPPLIED_ROWS]
    inputs = [given(x) for examples in splits.values() for x in examples]
    if name == "autoencoding":
        said = iter(model.reconstruct(inputs))
    else:
        said = iter(x.text for x in model.infer([[text] for text in inputs]))
    pairs = {split: [(x, next(said)) for x in examples] for split, examples in splits.items()}
    train = lvae.read_data(corpus)
    for label, key in {"new input": given, "new expression": expression}.items():
        seen = set(map(key, train))
        pairs[f"supplied, {label}"] = [x for x in pairs["supplied"] if key(x[0]) not in seen]
    return {"splits": {split: scored(own) for split, own in pairs.items()}, "training": training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = options_of(parser, "mathematics", Path("runs/mathematics"), AT_FULL_SCALE)
    record = Record(options.result)
    for name in options.tasks:
        record.add(name, functools.partial(task_scores, name, options.runs))


if __name__ == "__main__":
    main()
