"""`sbert` under each objective, and `cross-encoder`, beside untrained encoders on STS-B.

    python experiments/sentence_encoders.py

Writes results/sentence_encoders.json after each row. Run it again to resume. Each run takes the
recipe's settings as they are, for a part of an epoch; `--steps 0` gives it the whole epoch.
"""

import argparse
import json
from pathlib import Path

import lvae_jax as lvae

RESULT = Path(__file__).parent / "results" / "sentence_encoders.json"
# Its adapters start at zero, so untrained it gives the mean of bert-base-uncased's last states.
BERT_MEAN = lvae.recipes.sbert(objective="regression").with_settings({"max_length": 510})
UNTRAINED = {
    "bert-mean": lambda: lvae.init(BERT_MEAN, "stsb"),
    "all-MiniLM-L6-v2": lambda: lvae.load("sentence-transformers/all-MiniLM-L6-v2"),
}
TRAINED = {
    "sbert-regression": (lvae.recipes.sbert(objective="regression"), "stsb"),
    "sbert-triplet": (lvae.recipes.sbert(objective="triplet"), "snli"),
    "sbert-classification": (lvae.recipes.sbert(objective="classification"), "snli"),
    "cross-encoder": (lvae.recipes.cross_encoder(objective="regression"), "stsb"),
}


def row(name: str, runs: Path, steps: int | None) -> dict:
    if name in UNTRAINED:
        return {"stsb:test": lvae.evaluate(UNTRAINED[name](), "stsb:test")}
    (config, data), run = TRAINED[name], runs / name
    model = lvae.train(config, data, run, steps=steps, precision="float32", checkpoint_every=steps)
    history = lvae.read_run(run)
    own = {"snli:test": lvae.evaluate(model, "snli:test", limit=1000)} if data == "snli" else {}
    return {
        "stsb:test": lvae.evaluate(model, "stsb:test"),
        **own,
        "data": data,
        "steps": history.steps,
        "minutes": round(history.seconds / 60, 1),
        "config": model.config.to_json(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=180)
    parser.add_argument("--out", type=Path, default=Path("runs/encoders"))
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    result = {"machine": lvae.describe_machine()}
    for name in (*UNTRAINED, *TRAINED):
        result[name] = row(name, options.out, options.steps or None)
        options.result.write_text(json.dumps(result, indent=2) + "\n")
        print(name, result[name]["stsb:test"], flush=True)


if __name__ == "__main__":
    main()
