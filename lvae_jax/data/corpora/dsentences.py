"""dSentences: template sentences with the factors that generated them."""

import numpy as np

from lvae_jax.data.corpora.builder import NESTED, NO_LICENCE, Corpus, Row, Splits
from lvae_jax.data.corpora.partition import three_ways
from lvae_jax.data.corpora.pinned import github, pin
from lvae_jax.data.example import Example

FILES = pin(
    "dsentences",
    github("mcharrak/discreteVAE", "c75f5986dae892e7165ca7242e0235b721e3769d") + "Dataset/",
    {
        "dSentences.npz": "98b486c90a1c546b366b9c05889b5bd428025f4c30755ebd2aae3fb5fd92d19a",
    },
)
FACTORS = {
    "verb_object": range(1100),
    "object_number": ("singular", "plural"),
    "question": ("statement", "question"),
    "gender": ("he", "she"),
    "number": ("singular", "plural"),
    "person": ("first", "second", "third"),
    "negation": ("affirmative", "negative"),
    "tense": ("past", "present", "future"),
    "aspect": ("simple", "progressive"),
}
"""In the order of the file's columns."""


class LvaeDsentences(Corpus):
    """Template sentences with nine generating factors."""

    HOMEPAGE = "https://github.com/mcharrak/discreteVAE"
    CITATION = "M'Charrak (2018)"
    LICENCE = NO_LICENCE
    FIELDS = {"factors": NESTED}  # one field prepares several times as fast as nine

    @classmethod
    def splits(cls) -> Splits:
        [file] = FILES.values()
        with np.load(file.fetch(), allow_pickle=False) as arrays:  # its pickles stay unread
            texts, factors = (
                arrays["sentences_array"].ravel().tolist(),
                arrays["latents_classes"].tolist(),
            )
        pairs = zip(texts, factors, strict=True)
        return three_ways([{"text": t.decode().strip(), "factors": f} for t, f in pairs], 5000)

    @classmethod
    def example(cls, row: Row) -> Example:
        chosen = zip(FACTORS.items(), row["factors"], strict=True)
        return Example(row["text"], {name: values[index] for (name, values), index in chosen})
