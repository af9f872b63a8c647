"""The `definition` layer's supertypes, scored against WordNet's hypernym links.

    python experiments/definition_supertypes.py

Labels the noun and verb glosses of `wordnet:test` and writes results/definition_supertypes.json.
"""

import argparse
import collections
import functools
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import lvae_jax as lvae
from lvae_jax.semantics import Definition, Tree, lemma

RESULT = Path(__file__).parent / "results" / "definition_supertypes.json"
WORDNET = Path(os.environ.get("LVAE_DATA_DIR") or "/usr/share", "wordnet").expanduser()
"""Where the corpus `wordnet` is read from. Its examples do not have the links."""
TAGS = {"noun": ("NNS",), "verb": ("VBZ", "VBD", "VBG")}


class Hypernyms:
    """The links `@` and `@i` of one part of speech. A name is reduced to its head word."""

    def __init__(self, pos: str) -> None:
        self.offsets: dict[tuple[str, ...], str] = {}
        self.heads: dict[str, set[str]] = {}
        self.parents: dict[str, list[str]] = {}
        for line in (WORDNET / f"data.{pos}").read_text(encoding="utf-8").splitlines():
            if line.startswith("  "):
                continue
            fields, gloss = line.partition(" | ")[0].split(), line.partition(" | ")[2]
            offset, count = fields[0], int(fields[3], 16)
            names = [name.replace("_", " ") for name in fields[4 : 4 + 2 * count : 2]]
            before_usage = re.split(r'[;:]\s*"', gloss)[0]
            self.offsets[" ".join(before_usage.split()).rstrip(";"), *names] = offset
            self.heads[offset] = {self._head(name, pos) for name in names}
            self.parents[offset] = [fields[i + 1] for i, x in enumerate(fields) if x in ("@", "@i")]

    @staticmethod
    def _key(row: dict[str, Any]) -> tuple[str, ...]:
        return (row["text"], row["word"], *row["synonyms"])

    @staticmethod
    def _head(name: str, pos: str) -> str:
        """The word "tree" of "fruit tree", "body" of "body of water" and "give" of "give up"."""
        return name.lower().partition(" of ")[0].split()[-1 if pos == "noun" else 0]

    def direct(self, row: dict[str, Any]) -> set[str]:
        return self._heads_of(self.parents[self.offsets[self._key(row)]])

    def ancestors(self, row: dict[str, Any]) -> set[str]:
        found = list(self.parents[self.offsets[self._key(row)]])
        for offset in found:  # grows as it goes
            found += [parent for parent in self.parents[offset] if parent not in found]
        return self._heads_of(found)

    def _heads_of(self, offsets: Iterable[str]) -> set[str]:
        return {head for offset in offsets for head in self.heads[offset]}


def examples(data: str) -> list[dict[str, Any]]:
    return [example.to_json() for example in lvae.read_data(data)]


@functools.cache
def forms(word: str, pos: str) -> frozenset[str]:
    return frozenset({word.lower(), *(lemma(word, tag) for tag in TAGS[pos])})


def guesses(definition: Definition, tree: Tree, pos: str) -> dict[str, Sequence[str]]:
    """The one word that each method offers. The ceiling may offer them all."""
    supertypes = [definition.text(x).split() for x in definition.spans if x.role == "supertype"]
    prefix = "NN" if pos == "noun" else "VB"
    tagged = [x for x, tag in zip(tree.words, tree.tags, strict=True) if tag.startswith(prefix)]
    return {
        "rules": [words[-1 if pos == "noun" else 0] for words in supertypes[:1]],
        f"first_{pos}": tagged[:1],
        "first_word": [x for x in tree.words if x.isalpha() and x not in ("a", "an", "the")][:1],
        "ceiling": tree.words,
    }


def scores(pos: str, glosses: Iterable[tuple[dict[str, Any], Definition, Tree]]) -> dict[str, Any]:
    links = Hypernyms(pos)
    hits: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    count = 0
    for row, definition, tree in glosses:
        if row["pos"] != pos or not links.direct(row):
            continue
        count += 1
        for method, words in guesses(definition, tree, pos).items():
            offered = {form for word in words for form in forms(word, pos)}
            hits[method]["direct"] += bool(offered & links.direct(row))
            hits[method]["ancestor"] += bool(offered & links.ancestors(row))
    shares = {name: {k: round(n / count, 3) for k, n in hit.items()} for name, hit in hits.items()}
    return {"glosses": count, **shares}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="wordnet:test")
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    rows = [row for row in examples(options.data) if row["pos"] in TAGS]
    texts = [row["text"] for row in rows]
    layers = [lvae.annotate(layer, texts) for layer in ("definition", "tree")]
    glosses = list(zip(rows, *layers, strict=True))
    result = {"data": options.data} | {pos: scores(pos, glosses) for pos in TAGS}
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
