"""`invertible-cvae` on WordNet, beside a nearest-neighbour and a linear baseline.

    python experiments/definitions.py

Trains an autoencoder of definitions and then the flow, on a sample of the training split, and
scores 1,000 entries whose words neither has been given. Adds to results/definitions.json.
"""

import argparse
import json
from pathlib import Path

from recording import RESULTS, Record, shuffled, training_of

import lvae_jax as lvae
from lvae_jax.data.sources import read_examples
from lvae_jax.recipes.demo import MINILM

# A sentence encoder's own vectors put a word near its definition, as BERT's first layers do not.
BASE = lvae.recipes.default(encoder=MINILM).with_settings(
    {
        "encoder.layers": None,
        "encoder.states": [-1],
        "encoder.pooling": "own",
        "max_length": 32,
        "training.buckets": 3,
        "training.epochs": 1,
    }
)


def sample(split: str, count: int, folder: Path) -> Path:
    entries, path = read_examples(f"wordnet:{split}"), folder / f"{split}.jsonl"
    path.write_text("".join(json.dumps(x.to_json()) + "\n" for x in shuffled(entries)[:count]))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=8000)
    parser.add_argument("--split", default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/definitions"))
    parser.add_argument("--result", type=Path, default=RESULTS / "definitions.json")
    options = parser.parse_args()

    (out := options.out).mkdir(parents=True, exist_ok=True)
    record = Record(options.result)
    train, test = sample("train", options.entries, out), sample(options.split, 1000, out)
    base = lvae.train(BASE, train, out / "base", checkpoint_every=10_000)
    record.add(
        "base",
        lambda: {
            **lvae.evaluate(base, test, limit=256),
            "training": training_of(base, out / "base"),
        },
    )
    model = lvae.train(lvae.recipes.invertible_cvae(base=out / "base"), train, out / "flow")
    record.add(
        "invertible-cvae",
        lambda: {
            **lvae.evaluate(model, test, baseline=train, mover_score=True),
            "training": training_of(model, out / "flow"),
        },
    )


if __name__ == "__main__":
    main()
