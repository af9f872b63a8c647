"""`invertible-cvae` on WordNet, beside a nearest-neighbour and a linear baseline.

    python experiments/definitions.py [--scale pod]

Trains an autoencoder of definitions and then the flow, on a sample of the training split, and
scores 1,000 entries whose words neither has been given. Adds to results/definitions.json.
"""

import argparse
import functools
import json
from pathlib import Path

import full_scale
from recording import SCALE, Record, options_of, shuffled, trained

import lvae_jax as lvae

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# A sentence encoder's own vectors put a word near its definition, as BERT's first layers do not.
BASE = lvae.recipes.pooled_vae(encoder=MINILM).with_settings(
    {
        "encoder.layers": None,
        "encoder.states": [-1],
        "encoder.pooling": "own",
        "max_length": 32,
        "training.buckets": 3,
        "training.epochs": 1,
    }
)
AT_FULL_SCALE = full_scale.over_llamavae


def sample(split: str, count: int | None, folder: Path) -> Path:
    entries, path = lvae.read_data(f"wordnet:{split}"), folder / f"{split}.jsonl"
    path.write_text("".join(json.dumps(x.to_json()) + "\n" for x in shuffled(entries)[:count]))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, help="default: 8,000, or all on a pod")
    parser.add_argument("--split", default="test")
    options = options_of(parser, "definitions", Path("runs/definitions"), AT_FULL_SCALE)

    (out := options.runs).mkdir(parents=True, exist_ok=True)
    record = Record(options.result)
    count = options.entries or (None if SCALE.is_pod else 8000)
    train, test = sample("train", count, out), sample(options.split, 1000, out)
    base, training = trained(BASE, None, train, out / "base")
    record.add("base", lambda: {**lvae.evaluate(base, test, limit=256), "training": training})
    config = lvae.recipes.invertible_cvae(base=out / "base")
    model, of_flow = trained(config, None, train, out / "flow")
    scores = functools.partial(lvae.evaluate, model, test, baseline=train, mover_score=True)
    record.add("invertible-cvae", lambda: {**scores(), "training": of_flow})


if __name__ == "__main__":
    main()
