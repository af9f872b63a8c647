"""Trees in a short form, `(NP the/DT bee/NN)`, and results as lists that are easy to read."""

import re
from pathlib import Path

from lvae_jax.semantics.clauses.disembed import clauses_of
from lvae_jax.semantics.trees import Tree

_MARKS = {",": ",", ".": ".", "?": ".", "!": ".", ";": ":", "<<": "``", ">>": "''"}


def tree(short):
    """Punctuation needs no tag, and << and >> are quotes."""

    def preterminal(match):
        token = match[0]
        word, tag = (token, _MARKS[token]) if token in _MARKS else token.rsplit("/", 1)
        return "({} {})".format(tag, '"' if word in ("<<", ">>") else word)

    return Tree.parse(f"(TOP {re.sub(r'(?<= )[^ ()]+', preterminal, ' '.join(short.split()))})")


def split_lines(short):
    """The simple sentences, each after its relation if it has one."""
    sentences = clauses_of(tree(short)).sentences
    return [f"{x.relation}: {x.text}" if x.relation else x.text for x in sentences]


def rules_in(clauses):
    parts = [*clauses.core, *filter(None, [clauses.context])]
    return [clauses.rule, *(x for part in parts for x in rules_in(part))] if parts else []


def blocks(name):
    """Of each block of a file here: its first line, its tree and its lines that start with >."""
    found = []
    for block in (Path(__file__).parent / name).read_text().split("\n\n")[1:]:
        title, rest = block.strip().split("\n", 1)
        short, *expected = rest.split("\n> ")
        found.append((title, short, expected))
    return found


EXAMPLES = blocks("examples.txt")
