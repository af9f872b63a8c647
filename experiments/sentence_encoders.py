"""`sbert` under each objective, and `cross-encoder`, beside untrained encoders on STS-B.

    python experiments/sentence_encoders.py

Writes results/sentence_encoders.json after each row. Run it again to resume. Each run takes the
recipe's settings as they are, for a part of an epoch; `--steps 0` gives it the whole epoch.
"""

import argparse
import json
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.nn.sharding import Layout
from lvae_jax.recipes.similarity import BERT
from lvae_jax.runtime.storage.checkpoints import latest_step, read_progress
from lvae_jax.runtime.storage.load import open_stored, untrained_encoder
from lvae_jax.training.timing import machine

RESULT = Path(__file__).parent / "results" / "sentence_encoders.json"
UNTRAINED = {"bert-mean": BERT, "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2"}
TRAINED = {
    "sbert-regression": (lvae.recipes.sbert(objective="regression"), "stsb"),
    "sbert-triplet": (lvae.recipes.sbert(objective="triplet"), "snli"),
    "sbert-classification": (lvae.recipes.sbert(objective="classification"), "snli"),
    "cross-encoder": (lvae.recipes.cross_encoder(objective="regression"), "stsb"),
}


def row(name: str, runs: Path, steps: int | None) -> dict:
    if name in UNTRAINED:
        model = open_stored(untrained_encoder(UNTRAINED[name], Layout.parse()), Layout.parse())
        return {"stsb:test": lvae.evaluate(model, "stsb:test")}
    (config, data), run = TRAINED[name], runs / name
    model = lvae.train(config, data, run, steps=steps, precision="float32", checkpoint_every=steps)
    position = read_progress(run, latest_step(run))
    own = {"snli:test": lvae.evaluate(model, "snli:test", limit=1000)} if data == "snli" else {}
    return {
        "stsb:test": lvae.evaluate(model, "stsb:test"),
        **own,
        "data": data,
        "steps": position.step,
        "minutes": round(position.seconds / 60, 1),
        "config": model.config.to_json(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=180)
    parser.add_argument("--out", type=Path, default=Path("runs/encoders"))
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    result = {"machine": machine()}
    for name in (*UNTRAINED, *TRAINED):
        result[name] = row(name, options.out, options.steps or None)
        options.result.write_text(json.dumps(result, indent=2) + "\n")
        print(name, result[name]["stsb:test"], flush=True)


if __name__ == "__main__":
    main()
