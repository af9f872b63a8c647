"""`ordered` and `semantic` on WorldTree at an equal budget: exactness, and the meaning scores."""

import functools
from pathlib import Path

from recording import run_rows, trained

import lvae_jax as lvae

MINUTES, SENTENCES = 4, 300
CASES = {"similarity": 600, "exact": 48, "analogies": 32, "forms": 20, "midpoints": 24}


def compared(config, split: str, run: Path) -> dict:
    config = config.with_training(minutes=MINUTES, precision="float32")
    model, training = trained(config, None, "worldtree", run)
    own = lvae.evaluate(model, f"worldtree:{split}", limit=SENTENCES)
    scores = {}
    for name, limit in CASES.items():
        scores |= lvae.probes.meaning(model, split=split, only=name, limit=limit).figures()
    worldtree = {name: own[name] for name in ("examples", "exact_match", "bleu1")}
    return {"split": split, "worldtree": worldtree, "scores": scores, "training": training}


def rows(split: str, runs: Path) -> dict:
    recipes = {"ordered": lvae.recipes.default, "semantic": lvae.recipes.semantic}
    return {x: functools.partial(compared, recipes[x](), split, runs / x) for x in recipes}


if __name__ == "__main__":
    run_rows(__doc__, "worldtree_meaning", rows)
