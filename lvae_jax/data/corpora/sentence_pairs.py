"""Pairs of sentences with human judgements: STS Benchmark and SNLI."""

import csv
from operator import itemgetter

from lvae_jax.data.corpora.builder import NESTED, TEXT, Corpus, Row, Splits
from lvae_jax.data.corpora.partition import with_validation
from lvae_jax.data.corpora.pinned import github, pin
from lvae_jax.data.example import SPLITS

STSB_FILES = pin(
    "stsb",
    github("PhilipMay/stsb-multi-mt", "30de0dec4ee199b7f42351d3f1a0b19592955385") + "data/",
    {
        "stsb-en-train.csv": "e1e84fec60bbb598735552f54a35f4949904a484750fd2cb11e2720e49f63da6",
        "stsb-en-dev.csv": "d29586e96558c4eb52cf5ea5d14e9c24d3bf0e44f111b017caba43a5adc33226",
        "stsb-en-test.csv": "11523b625219e94e9ca05d2816b5f02cac1614c5894fe657376fa0806378d053",
    },
)
SNLI_FILES = pin(
    "snli",
    github("OanaMariaCamburu/e-SNLI", "7b585a3f077fdea899780eb0473940522ae44a2e")
    + "dataset/eSNLI/",
    {
        "s1.dev": "28a398b5478b10b4b851d4bb5b2e5767171519add6586015ed50b9436df11d00",
        "s2.dev": "a8c59709630b64ba103f7784c0cb7104a6baf23234562487264d9634714f5d2b",
        "labels.dev": "d164d72435c3289fe53cb01e983f7c06e104bf192c0cae9caf2e99bf2e15f974",
        "s1.test": "62cb8107dc3c56a4376e5e521842be24e0d61c92c346b94917da2bbf2a47d8be",
        "s2.test": "1174f3ad30a3c30fc0f9eeffc1b3b6a79e0514026c5a658968a8e2a324b311a1",
        "labels.test": "e25c363e5cc70d5494d6e6555d8053eced22dca836e0f03067530eaad3d4f5f5",
    },
)


class LvaeStsb(Corpus):
    """Sentence pairs with human similarity scores from 0 to 5."""

    HOMEPAGE = "https://github.com/PhilipMay/stsb-multi-mt"
    CITATION = "Cer et al. (2017), as packaged by Philip May"
    LICENCE = "Scores: CC BY-SA 4.0. The terms of the text vary by its source."
    FIELDS = {"other": TEXT, "score": NESTED}

    @classmethod
    def splits(cls) -> Splits:
        return {
            split: [
                {"text": first.strip(), "other": second.strip(), "score": float(score)}
                for first, second, score in csv.reader(file.lines())
            ]
            for split, file in zip(SPLITS, STSB_FILES.values(), strict=True)
        }


class LvaeSnli(Corpus):
    """Hypotheses with a premise and a crowd label; SNLI's dev set serves as training data."""

    HOMEPAGE = "https://github.com/OanaMariaCamburu/e-SNLI"
    CITATION = "Bowman et al. (2015), as tokenised by Camburu et al. (2018)"
    LICENCE = "CC BY-SA 4.0"
    FIELDS = {"premise": TEXT, "label": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        return with_validation(_snli("dev"), _snli("test"), 200, itemgetter("premise"))


def _snli(part: str) -> list[Row]:
    columns = (SNLI_FILES[f"{name}.{part}"].lines() for name in ("s1", "s2", "labels"))
    return [
        {"text": hypothesis.strip(), "premise": premise.strip(), "label": label.strip()}
        for premise, hypothesis, label in zip(*columns, strict=True)
    ]
