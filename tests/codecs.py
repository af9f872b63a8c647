"""A codec of a user's own, whose every answer is known."""

import re

import numpy as np

from lvae_jax.data.corpora import grammar
from lvae_jax.data.corpora.grammar import parse

SIZES = [len(values) for values in grammar.FACTORS.values()]


class OneHotGrammar:
    """Each value of each of `grammar`'s factors has a dimension; decoding reads the largest."""

    def __init__(self):
        self.examples = {example.text: example for example in grammar.generate("test")}
        self.calls = []

    def encode(self, texts):
        rows = (self.examples[text].annotations for text in texts)
        values = [(name, value) for name, values in grammar.FACTORS.items() for value in values]
        return np.array([[row[name] == value for name, value in values] for row in rows], "f")

    def decode(self, z):
        self.calls.append(len(z))
        return [self._realize(row).text for row in z]

    def _realize(self, row):
        parts = zip(grammar.FACTORS.items(), np.split(row, np.cumsum(SIZES)[:-1]), strict=True)
        example = grammar.realize({name: values[x.argmax()] for (name, values), x in parts})
        self.examples[example.text] = example
        return example

    def roles(self, texts):
        return [self.examples[text].annotations["roles"] for text in texts]


class Numbers:
    """A sentence is its own vector, written out."""

    def encode(self, texts):
        return np.array([text.split() for text in texts], float)

    def decode(self, z):
        return [" ".join(f"{x:zg}" for x in row) for row in z]


def grammar_roles(texts):
    """The exact roles of the grammar's sentences, and none for any other."""
    parsed = zip(texts, map(parse, texts), strict=True)
    return [
        grammar.realize(x).annotations["roles"] if x else ["O"] * len(t.split()) for t, x in parsed
    ]


class BagOfWords:
    """Counts words, and decodes to the nearest of the sentences that it knows."""

    def __init__(self, sentences):
        self.sentences, self.encoded = list(sentences), []
        self.words = sorted({word for text in self.sentences for word in text.split()})
        self.codes = self._counts(self.sentences)

    def encode(self, texts):
        self.encoded += texts
        return self._counts(texts)

    def decode(self, z):
        distances = np.square(self.codes).sum(axis=1) - 2 * z @ self.codes.T
        return [self.sentences[row] for row in distances.argmin(axis=1)]

    def _counts(self, texts):
        rows = (re.findall(r"\w+|\?", text.lower()) for text in texts)
        return np.array([[row.count(word) for word in self.words] for row in rows], float)
