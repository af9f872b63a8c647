"""The Little Prince, annotated with Abstract Meaning Representation."""

import re

from lvae_jax.data.corpora.builder import NO_LICENCE, TEXT, Corpus, Splits
from lvae_jax.data.corpora.partition import three_ways
from lvae_jax.data.corpora.pinned import github, pin

FILES = pin(
    "amr",
    github("flipz357/AMR-World", "e088f76b928661a6028632dc7b0a4a0c419ba08a")
    + "data/reference_amrs/",
    {
        "amr-bank-struct-v1.6-training.txt": "6e1a444c4b0391e879e7749b33d8f9de59de178bf91ff360a4b8f6673370ba73",
    },
)


class LvaeAmr(Corpus):
    """Sentences with the AMR project's graphs, in PENMAN notation."""

    HOMEPAGE = "https://github.com/flipz357/AMR-World"
    CITATION = "Banarescu et al. (2013)"
    LICENCE = NO_LICENCE
    FIELDS = {"id": TEXT, "amr": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        [file] = FILES.values()
        rows = []
        for block in file.text().split("\n\n"):
            if said := dict(re.findall(r"^# ::(id|snt) (.*)", block, re.MULTILINE)):
                graph = " ".join(x.strip() for x in block.split("\n") if not x.startswith("#"))
                rows.append(
                    {"text": said["snt"].strip(), "id": said["id"].split()[0], "amr": graph.strip()}
                )
        return three_ways(rows, 125)
