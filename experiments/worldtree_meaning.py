"""`ordered` and `semantic` on WorldTree at an equal budget: exactness, and similarity."""

import functools
from pathlib import Path

from recording import run_rows, trained

import lvae_jax as lvae

MINUTES, SENTENCES, PAIRS = 4, 200, 600


def compared(config, minutes: float | None, split: str, run: Path) -> dict:
    """Without `minutes`, the recipe trains for its own number of epochs."""
    config = config.with_training(minutes=minutes, precision="float32")
    model, training = trained(config, None, "worldtree", run)
    own = lvae.evaluate(model, f"worldtree:{split}", limit=SENTENCES)
    meaning = lvae.probes.meaning(model, split=split, only="similarity", limit=PAIRS)
    worldtree = {name: own[name] for name in ("examples", "exact_match", "bleu1")}
    return {"split": split, **worldtree, **meaning.figures(), "training": training}


def rows(split: str, runs: Path) -> dict:
    ordered, semantic = lvae.recipes.ordered(), lvae.recipes.semantic()
    return {
        "ordered": functools.partial(compared, ordered, MINUTES, split, runs / "ordered"),
        "semantic": functools.partial(compared, semantic, MINUTES, split, runs / "semantic"),
        "semantic, one epoch": functools.partial(
            compared, semantic, None, split, runs / "one-epoch"
        ),
    }


if __name__ == "__main__":
    run_rows(__doc__, "worldtree_meaning", rows)
