"""The `amr` layer and two trivial baselines, scored with Smatch against The Little Prince.

    python experiments/amr_smatch.py

Needs the `dev` extra, for the `smatch` package, and writes results/amr_smatch.json.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import smatch

import lvae_jax as lvae
from lvae_jax.semantics import Tree, lemma

RESULT = Path(__file__).parent / "results" / "amr_smatch.json"
SPLITS = ("test", "validation", "train")

Counts = tuple[int, int, int]
"""Triples that match, that were predicted and that the reference has."""


def examples(data: str) -> list[dict[str, str]]:
    return [example.to_json() for example in lvae.read_data(data)]


def flat_graph(tree: Tree) -> str:
    """The content words' lemmas, all as `:ARG1` of the first verb. Verbs get the sense -01."""
    concepts = [
        lemma(word, tag).lower() + "-01" * tag.startswith("VB")
        for word, tag in zip(tree.words, tree.tags, strict=True)
        if tag.startswith(("NN", "VB", "JJ", "RB", "PRP")) and word.isalpha()
    ]
    concepts = [name for name in dict.fromkeys(concepts) if name != "be-01"]
    top, *rest = sorted(concepts, key=lambda name: not name.endswith("-01")) or ["amr-empty"]
    return f"(t / {top}" + "".join(f" :ARG1 (v{i} / {x})" for i, x in enumerate(rest)) + ")"


def counts(graph: str, reference: str) -> Counts:
    smatch.match_triple_dict.clear()  # its cache is only valid for one pair
    return smatch.get_amr_match(graph, reference)


def scores(rows: Sequence[Counts]) -> dict[str, float]:
    values = smatch.compute_f(*map(sum, zip(*rows, strict=True)))
    names = ("precision", "recall", "f1")
    return {name: round(value, 3) for name, value in zip(names, values, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    splits = {split: examples(f"amr:{split}") for split in SPLITS}
    rows = [row for split in splits.values() for row in split]
    texts = [row["text"] for row in rows]
    systems = {
        "rules": [graph.to_json() for graph in lvae.annotate("amr", texts)],
        "flat_lemmas": [flat_graph(tree) for tree in lvae.annotate("tree", texts)],
        "one_fixed_graph": ["(s / say-01 :ARG0 (i / i) :ARG1 (t / thing))"] * len(rows),
    }
    counted = {
        name: [counts(graph, row["amr"]) for graph, row in zip(graphs, rows, strict=True)]
        for name, graphs in systems.items()
    }
    sizes = {"test": len(splits["test"]), "all_including_development_data": len(rows)}
    result = {
        part: {"graphs": size} | {name: scores(found[:size]) for name, found in counted.items()}
        for part, size in sizes.items()
    }
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
