"""Whether `cvae` says a sentence with the roles that it is given, beside a plain VAE.

    python experiments/cvae_roles.py

Draws from the prior, with the role sequences of WorldTree's test sentences as conditions, and has
our labeller tag what is said. Adds to results/cvae_roles.json a row at a time.
"""

import argparse
import functools
import itertools
from pathlib import Path

from recording import RESULTS, Record, share, training_of

import lvae_jax as lvae

CONFIGS = {
    "unconditioned": lvae.recipes.cvae().with_settings({"condition": "none"}),
    "independent": lvae.recipes.cvae(),
    "dependent": lvae.recipes.cvae(prior="dependent"),
}


def following(said: list[str], wanted: list[list[str]]) -> dict:
    def order(tags: list[str]) -> list[str]:
        return [role for role, _ in itertools.groupby(tags) if role != "O"]

    pairs = list(zip(lvae.tag_words("roles", said), wanted, strict=True))
    return {
        "same_order_of_roles": share([order(a) == order(b) for a, b in pairs]),
        "same_tags": share([a == b for a, b in pairs]),
        "same_length": share([len(a) == len(b) for a, b in pairs]),
        "distinct": len(set(said)) / len(said),
    }


def row(name: str, run: Path, steps: int, data: str, wanted: list[list[str]]) -> dict:
    config = CONFIGS[name].with_training(buckets=3)
    model = lvae.train(config, "worldtree", run, steps=steps, checkpoint_every=steps)
    said = model.sample(len(wanted), roles=None if name == "unconditioned" else wanted)
    return {
        **following(said, wanted),
        "held_out": lvae.evaluate(model, data, limit=len(wanted)),
        "training": training_of(model, run),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--split", default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/cvae"))
    parser.add_argument("--result", type=Path, default=RESULTS / "cvae_roles.json")
    options = parser.parse_args()

    record, data = Record(options.result), f"worldtree:{options.split}"
    examples = lvae.read_data(data, limit=300)
    wanted = [example.annotations["roles"] for example in examples]
    record.add("real sentences", lambda: following([x.text for x in examples], wanted))
    for name in CONFIGS:
        run = options.out / name
        record.add(name, functools.partial(row, name, run, options.steps, data, wanted))


if __name__ == "__main__":
    main()
