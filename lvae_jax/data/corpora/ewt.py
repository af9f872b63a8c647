"""The English Web Treebank: words from Universal Dependencies, trees and roles from PropBank."""

from lvae_jax.data.corpora.builder import NESTED, TEXT, TEXTS, Corpus, Row, Splits
from lvae_jax.data.corpora.pinned import PinnedFile, github, pin
from lvae_jax.data.corpora.propbank import Skeleton, annotate, read_skeletons
from lvae_jax.data.example import SPLITS
from lvae_jax.data.files.conllu import read_conllu
from lvae_jax.data.files.lines import Lines

FILES = pin(
    "ewt/ud",
    github("UniversalDependencies/UD_English-EWT", "6e064999a75b9c941c515ce1be98352e6f9831e0"),
    {
        "en_ewt-ud-train.conllu": "74001b5c55bc997fc63394c46ed36207f0107d83e0e57c89699733b5dc999eae",
        "en_ewt-ud-dev.conllu": "9e0340da5b4ede956b52c4ad2b6ce2a3192c1c7e14d5addbd2f0679a41864432",
        "en_ewt-ud-test.conllu": "849d1814228f7b124daf22c1a1bd7428fcf6d2f3337698f714fe2ea7f0b7e600",
    },
)


class LvaeEwt(Corpus):
    """Web text with the LDC's gold trees and the PropBank project's gold roles."""

    HOMEPAGE = "https://github.com/propbank/propbank-release"
    CITATION = "Silveira et al. (2014); the PropBank project, University of Colorado; the LDC"
    LICENCE = "Annotations: CC BY-SA 4.0. The texts keep their owners' rights."
    FIELDS = {"id": TEXT, "pos": TEXTS, "tree": TEXT, "frames": NESTED}

    @classmethod
    def splits(cls) -> Splits:
        documents = read_skeletons()
        return {s: _join(file, documents) for s, file in zip(SPLITS, FILES.values(), strict=True)}


def _join(file: PinnedFile, documents: dict[str, list[Skeleton]]) -> list[Row]:
    """Leaves out the sentences that PropBank lacks, and one that it splits into other words."""
    rows = []
    for example in read_conllu(Lines(str(file.fetch()))):
        name, words = example.annotations["id"], example.annotations["words"]
        document, _, number = name.rpartition("-")
        if document in documents and len(module := documents[document][int(number) - 1]) == len(
            words
        ):
            rows.append({"id": name, **annotate(words, module)})
    return rows
