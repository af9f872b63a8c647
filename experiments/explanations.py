"""Trains `explanations`, the model of science facts in the package, and scores it.

    python experiments/explanations.py

Trains `ordered` on EntailmentBank's facts, which are under Apache-2.0, and writes
results/explanations.json.

`python scripts/ship_model.py explanations` also replaces the package's weights and their card.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from recording import options_of, read_texts, record_model, share, shuffled, trained
from role_edits import drawn_changes, edits_of_raw_text, successes

import lvae_jax as lvae

NAME, CORPUS, EDITS = "explanations", "entailmentbank-facts", 200


def scores(model, training: dict) -> dict:
    texts = shuffled(read_texts(f"{CORPUS}:test"))
    tagged = zip(texts, lvae.tag_words("roles", texts), strict=True)
    changes = drawn_changes([lvae.Example(text, {"roles": tags}) for text, tags in tagged], EDITS)
    edits = edits_of_raw_text(model, changes, rounds=1)
    return {
        "test": lvae.evaluate(model, texts),
        "edits": share(successes(changes, edits)),
        "training": training,
    }


def main(ship: Callable | None = None) -> dict:
    parser = argparse.ArgumentParser(description=__doc__)
    options = options_of(parser, NAME, Path("runs/shipped"))
    model, training = trained(lvae.recipes.ordered(), None, CORPUS, options.runs)
    return record_model(options.result, NAME, model, lambda x: scores(x, training), ship)


if __name__ == "__main__":
    main()
