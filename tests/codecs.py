"""A codec of a user's own, whose every answer is known."""

import numpy as np

from lvae_jax.data.corpora import grammar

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
