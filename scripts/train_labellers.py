"""For maintainers: replaces the two labellers that the package includes.

    python scripts/train_labellers.py
    python experiments/labellers.py

Trains the parser and the role labeller on the English Web Treebank, writes their last checkpoints
to lvae_jax/runtime/annotators/weights/, and describes the two runs in
experiments/results/labellers.json. Run it again to resume. The second command adds the scores.
"""

import argparse
import json
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime.annotators.labeller import SHIPPED, write_adapter
from lvae_jax.runtime.annotators.treebank import (
    CREDIT,
    augment_treebank,
    labeller_config,
    read_treebank,
)
from lvae_jax.runtime.storage.load import read_stored
from lvae_jax.training.loop import RunOptions
from lvae_jax.training.tasks.treebank import TreebankTask
from lvae_jax.training.train import run_task

RESULT = Path(__file__).parents[1] / "experiments" / "results" / "labellers.json"


def make(layer: str, runs: Path, weights: Path) -> dict:
    train, validation = (
        augment_treebank(read_treebank("ewt:train")),
        read_treebank("ewt:validation"),
    )
    config, run = labeller_config(layer, train), runs / layer
    run_task(lambda: TreebankTask(config, train, validation), run, RunOptions())
    spec, trained, *_ = read_stored(run, Layout.parse())
    write_adapter(path := weights / f"{layer}.safetensors", spec, trained, CREDIT)
    history = lvae.read_run(run)
    return {
        "bytes": path.stat().st_size,
        "weights": sum(weight.size for weight in trained.values()),
        "sentences": len(train),
        "minutes": round(history.seconds / 60, 1),
        "validation": [record for record in history.log if record["split"] != "train"],
        "training": config.training.to_json(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/labellers"))
    parser.add_argument("--weights", type=Path, default=SHIPPED)
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    options.weights.mkdir(parents=True, exist_ok=True)
    made = {layer: make(layer, options.out, options.weights) for layer in ("tree", "roles")}
    # The file's earlier scores were those of other weights, so they are not kept.
    result = {**made, "machine": lvae.describe_machine()}
    options.result.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main()
