"""Scores the parser and the role labeller on the English Web Treebank and on WorldTree.

    python experiments/labellers.py

Writes the scores into results/labellers.json, beside what scripts/train_labellers.py has recorded
there about their training. Set `LVAE_LABELLERS` to score others than the package's.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.metrics import bracket_scores, span_scores
from lvae_jax.semantics import Frame, Roles, Tree

RESULT = Path(__file__).parent / "results" / "labellers.json"


def read_treebank(data: str) -> tuple[list[Tree], list[Roles]]:
    rows = [example.annotations for example in lvae.read_data(data)]
    trees = [Tree.parse(row["tree"]) for row in rows]
    pairs = zip(rows, trees, strict=True)
    return trees, [Roles.from_json(row["frames"], tree.words) for row, tree in pairs]


def tag_accuracy(found: list[Tree], gold: list[Tree]) -> float:
    ours, theirs = ([tag for tree in trees for tag in tree.tags] for trees in (found, gold))
    return 100 * sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(theirs)


def predicate_scores(found: list[Roles], gold: list[Roles]) -> dict[str, float]:
    def predicates(sentences: list[Roles]) -> Counter:
        return Counter((row, x.predicate) for row, roles in enumerate(sentences) for x in roles)

    ours, theirs = predicates(found), predicates(gold)
    right, sizes = 100 * (ours & theirs).total(), (ours.total(), theirs.total())
    return {"precision": right / sizes[0], "recall": right / sizes[1], "f1": 2 * right / sum(sizes)}


def main_roles(roles: Roles) -> list[str]:
    """The tags, without B- and I-, of the frame that covers the most words."""
    frames = [[re.sub("^[BI]-", "", tag) for tag in frame.tags] for frame in roles]
    return min(frames, key=lambda tags: tags.count("O"), default=["O"] * len(roles.words))


def on_treebank(data: str) -> dict:
    trees, roles = read_treebank(data)
    words, seen = [x.words for x in roles], {x.words for x in read_treebank("ewt:train")[1]}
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
    for example in lvae.read_data("worldtree:test"):
        words, tags = example.text.split(), example.annotations["roles"]
        theirs.append(Roles(words, [Frame(words, tags.index("V"), tags)]))
    words = [own.words for own in theirs]
    given = lvae.annotate("roles", words, predicates=[[own[0].predicate] for own in theirs])
    trees = [Tree.parse(x.annotations["tree"]) for x in lvae.read_data("worldtree-parses:test")]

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
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    scores = {"ewt:test": on_treebank("ewt:test"), "worldtree:test": on_worldtree()}
    result = (json.loads(options.result.read_text()) if options.result.exists() else {}) | scores
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(scores, indent=2))


if __name__ == "__main__":
    main()
