"""Makes the two labellers that ship in the package, and scores them as shipped.

    python experiments/labellers.py

Trains the parser and the role labeller on the English Web Treebank, writes their last checkpoints
to lvae_jax/runtime/annotators/weights/, and writes results/labellers.json. Run it again to resume.
"""

import argparse
import json
import os
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.data.sources import read_examples
from lvae_jax.metrics.text import bracket_scores, predicate_scores, span_scores, tag_accuracy
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime.annotators.examples import main_roles
from lvae_jax.runtime.annotators.labeller import SHIPPED, write_adapter
from lvae_jax.runtime.annotators.treebank import (
    CREDIT,
    augment_treebank,
    labeller_config,
    read_treebank,
)
from lvae_jax.runtime.storage.checkpoints import read_progress
from lvae_jax.runtime.storage.load import read_stored
from lvae_jax.runtime.storage.run_folder import read_records
from lvae_jax.semantics import Frame, Roles, Tree
from lvae_jax.training.loop import RunOptions
from lvae_jax.training.tasks.treebank import TreebankTask
from lvae_jax.training.timing import machine
from lvae_jax.training.train import run_task

RESULT = Path(__file__).parent / "results" / "labellers.json"


def make(layer: str, runs: Path, weights: Path) -> dict:
    train, validation = (
        augment_treebank(read_treebank("ewt:train")),
        read_treebank("ewt:validation"),
    )
    config, run = labeller_config(layer, train), runs / layer
    run_task(lambda: TreebankTask(config, train, validation), run, RunOptions())
    spec, trained, _, step = read_stored(run, Layout.parse())
    write_adapter(path := weights / f"{layer}.safetensors", spec, trained, CREDIT)
    return {
        "bytes": path.stat().st_size,
        "weights": sum(weight.size for weight in trained.values()),
        "sentences": len(train),
        "minutes": round(read_progress(run, step).seconds / 60, 1),
        "validation": [record for record in read_records(run) if record["split"] != "train"],
        "training": config.training.to_json(),
    }


def on_treebank(data: str) -> dict:
    trees, roles = zip(*read_treebank(data), strict=True)
    words, seen = [x.words for x in roles], {x.roles.words for x in read_treebank("ewt:train")}
    parsed, found = lvae.annotate("tree", words), lvae.annotate("roles", words)
    given = lvae.annotate("roles", words, predicates=[[x.predicate for x in own] for own in roles])

    def unseen(structures):
        return [x for x, own in zip(structures, words, strict=True) if own not in seen]

    def of_verbs(structures):
        return [
            Roles(own.words, [x for x in own if tree.tags[x.predicate].startswith("VB")])
            for own, tree in zip(structures, trees, strict=True)
        ]

    return {
        "sentences": len(words),
        "brackets": bracket_scores(parsed, trees),
        "parts_of_speech": tag_accuracy(parsed, trees),
        "roles_given_predicates": span_scores(given, roles),
        "roles_given_verbs": span_scores(of_verbs(given), of_verbs(roles)),
        "predicates": predicate_scores(found, roles),
        "roles_end_to_end": span_scores(found, roles),
        "not_also_in_train": {
            "sentences": len(unseen(words)),
            "brackets": bracket_scores(unseen(parsed), unseen(trees)),
            "roles_given_predicates": span_scores(unseen(given), unseen(roles)),
        },
    }


def on_worldtree() -> dict:
    """Both corpora were labelled by other programs, so these are agreements, not accuracies."""
    theirs = []
    for example in read_examples("worldtree:test"):
        words, tags = example.text.split(), example.annotations["roles"]
        theirs.append(Roles(words, [Frame(words, tags.index("V"), tags)]))
    words = [own.words for own in theirs]
    given = lvae.annotate("roles", words, predicates=[[own[0].predicate] for own in theirs])
    trees = [Tree.parse(x.annotations["tree"]) for x in read_examples("worldtree-parses:test")]

    def same_tags(ours):
        pairs = (
            zip(main_roles(a), b[0].tags, strict=True) for a, b in zip(ours, theirs, strict=True)
        )
        return 100 * sum(a == b for pair in pairs for a, b in pair) / sum(map(len, words))

    # WorldTree's tags cannot keep two neighbouring spans of one role apart, so ours lose that too.
    plain = [Roles(x.words, [Frame(x.words, x[0].predicate, main_roles(x))]) for x in given]
    return {
        "sentences": len(words),
        "roles_given_predicates": span_scores(plain, theirs),
        "tags_given_predicates": same_tags(given),
        "tags_of_the_main_frame": same_tags(lvae.annotate("roles", words)),
        "trees": len(trees),
        "brackets": bracket_scores(lvae.annotate("tree", [tree.words for tree in trees]), trees),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/labellers"))
    parser.add_argument("--weights", type=Path, default=SHIPPED)
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    options.weights.mkdir(parents=True, exist_ok=True)
    os.environ["LVAE_LABELLERS"] = str(options.weights)
    made = {layer: make(layer, options.out, options.weights) for layer in ("tree", "roles")}
    scores = {"ewt:test": on_treebank("ewt:test"), "worldtree:test": on_worldtree()}
    result = {**scores, **made, "machine": machine()}
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(scores, indent=2))


if __name__ == "__main__":
    main()
