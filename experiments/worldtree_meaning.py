"""`ordered` and `semantic` on WorldTree at an equal budget: exactness, and the meaning scores."""

import functools
from pathlib import Path

from recording import run_rows, trained

import lvae_jax as lvae

MINUTES, SENTENCES = 4, 300
CASES = {"similarity": 600, "exact": 48, "analogies": 32, "forms": 20, "midpoints": 24}


def compared(config, minutes: float | None, split: str, run: Path) -> dict:
    """Without `minutes`, the recipe trains for its own number of epochs."""
    config = config.with_training(minutes=minutes, precision="float32")
    model, training = trained(config, None, "worldtree", run)
    own = lvae.evaluate(model, f"worldtree:{split}", limit=SENTENCES)
    scores = {}
    for name, limit in CASES.items():
        scores |= lvae.probes.meaning(model, split=split, only=name, limit=limit).figures()
    worldtree = {name: own[name] for name in ("examples", "exact_match", "bleu1")}
    return {"split": split, "worldtree": worldtree, "scores": scores, "training": training}


def rows(split: str, runs: Path) -> dict:
    recipes = {"ordered": lvae.recipes.ordered, "semantic": lvae.recipes.semantic}
    found = {
        x: functools.partial(compared, recipes[x](), MINUTES, split, runs / x) for x in recipes
    }
    whole = functools.partial(compared, lvae.recipes.semantic(), None, split, runs / "one-epoch")
    return found | {"semantic, one epoch": whole}


if __name__ == "__main__":
    run_rows(__doc__, "worldtree_meaning", rows)
