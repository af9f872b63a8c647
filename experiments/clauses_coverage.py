"""How much the clause rules split, on the gold trees of the English Web Treebank's test split.

    python experiments/clauses_coverage.py

Writes results/clauses_coverage.json in under a minute. It counts what the rules do, and cannot
tell whether a split is right: there is no gold set for that.
"""

import argparse
import collections
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.semantics import CLAUSE_RULES, Clauses, Tree, clauses_of, lemma, split_words

RESULT = Path(__file__).parent / "results" / "clauses_coverage.json"


def gold_trees(data: str) -> list[Tree]:
    return [Tree.parse(example.annotations["tree"]) for example in lvae.read_data(data)]


def splits(clauses: Clauses) -> Iterator[Clauses]:
    if clauses.core:
        yield clauses
    for part in filter(None, (*clauses.core, clauses.context)):
        yield from splits(part)


def content_words(tree: Tree) -> list[tuple[str, str]]:
    """Nouns, verbs, adjectives and numbers, with their tags."""
    tagged = zip(tree.words, tree.tags, strict=True)
    return [(word, tag) for word, tag in tagged if tag.startswith(("NN", "VB", "JJ", "CD"))]


def lost_words(tree: Tree, clauses: Clauses) -> list[str]:
    """The content words that are in no simple sentence and no cue, in any inflection."""
    texts = [x.text for x in clauses.sentences] + [x.cue for x in splits(clauses)]
    said = {word.rstrip(".") for text in texts for word in split_words(text.lower())}
    lemmas = {lemma(word, tag) for word in said for tag in ("VBZ", "VBD", "NNS")} | said
    return [
        word
        for word, tag in content_words(tree)
        if lemma(word, tag).lower() not in lemmas
        and not {piece.rstrip(".") for piece in split_words(word.lower())} <= said
    ]


def mean_length(texts: list[str]) -> float:
    lengths = (sum(any(map(str.isalnum, word)) for word in split_words(text)) for text in texts)
    return round(statistics.mean(lengths), 2)


def lengths(results: list[Clauses]) -> dict[str, float]:
    return {
        "before": mean_length([clauses.text for clauses in results]),
        "after": mean_length([x.text for clauses in results for x in clauses.sentences]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="ewt:test")
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    trees = gold_trees(options.data)
    results = [clauses_of(tree) for tree in trees]
    # Sentences that stay whole keep every word, and would flatter the share.
    split = [(tree, clauses) for tree, clauses in zip(trees, results, strict=True) if clauses.core]
    words = sum(len(content_words(tree)) for tree, _ in split)
    lost = sum(len(lost_words(tree, clauses)) for tree, clauses in split)
    fired = collections.Counter(x.rule for clauses in results for x in splits(clauses))
    result = {
        "data": options.data,
        "sentences": len(trees),
        "share_split": round(len(split) / len(trees), 4),
        "simple_sentences": sum(len(clauses.sentences) for clauses in results),
        "most_from_one_sentence": max(len(clauses.sentences) for clauses in results),
        "words_a_sentence": lengths(results),
        "words_a_sentence_where_split": lengths([clauses for _, clauses in split]),
        "content_words_where_split": words,
        "content_words_lost": lost,
        "share_of_content_words_kept": round(1 - lost / words, 4),
        "rules": {rule: fired[rule] for rule in CLAUSE_RULES},
    }
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
