"""Corpora with labels for whole sentences or pairs: STS Benchmark, SNLI, Yelp and dSentences."""

import csv
from operator import itemgetter

import numpy as np

from lvae_jax.data.corpora.builder import (
    NESTED,
    NO_LICENCE,
    TEXT,
    Corpus,
    CorpusRow,
    Splits,
    github_url,
    pin_files,
    split_three_ways,
    with_validation,
)
from lvae_jax.data.example import SPLITS, Example
from lvae_jax.data.splits import split_key

STSB_FILES = pin_files(
    "stsb",
    github_url("PhilipMay/stsb-multi-mt", "30de0dec4ee199b7f42351d3f1a0b19592955385") + "data/",
    {
        "stsb-en-train.csv": "e1e84fec60bbb598735552f54a35f4949904a484750fd2cb11e2720e49f63da6",
        "stsb-en-dev.csv": "d29586e96558c4eb52cf5ea5d14e9c24d3bf0e44f111b017caba43a5adc33226",
        "stsb-en-test.csv": "11523b625219e94e9ca05d2816b5f02cac1614c5894fe657376fa0806378d053",
    },
)
SNLI_FILES = pin_files(
    "snli",
    github_url("OanaMariaCamburu/e-SNLI", "7b585a3f077fdea899780eb0473940522ae44a2e")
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

SHEN_FILES = pin_files(
    "yelp/shen",
    github_url("shentianxiao/language-style-transfer", "f078a9d342705ea62b04dd3ac5926d3467c2ac63")
    + "data/yelp/",
    {
        "sentiment.dev.0": "405ef6d4bfbc8bb92c3c55b496f315069cb5edb49ed34a07b1206341b83c344b",
        "sentiment.dev.1": "3509f6573411bbda2d5c071ed72ad276c12356c15c06205b8fdf74b217970c61",
        "sentiment.test.0": "b7466e8859e9948892a859af7938a82c801c99b69f884014082fd072a155bbf2",
        "sentiment.test.1": "a66e0ec3f0e1230ad4d2c822750a381cf6d99a99fa9b5ae79546f21ff79ed5c3",
    },
)
LI_FILES = pin_files(
    "yelp/li",
    github_url("lijuncen/Sentiment-and-Style-Transfer", "14a48fa3f49a5d0020083830901037a4640deab4")
    + "data/yelp/",
    {
        "reference.0": "a0a162722a4dcbc2d38fd9770f37d39f383777e0c545a6df5cd7ac58247d7a77",
        "reference.1": "5cc4011b1e7fdd72a3c56786a02ab2e50caf08ffd3bbd70bde854322e809f734",
    },
)
_SENTIMENTS = ("negative", "positive")

DSENTENCES_FILES = pin_files(
    "dsentences",
    github_url("mcharrak/discreteVAE", "c75f5986dae892e7165ca7242e0235b721e3769d") + "Dataset/",
    {
        "dSentences.npz": "98b486c90a1c546b366b9c05889b5bd428025f4c30755ebd2aae3fb5fd92d19a",
    },
)
DSENTENCES_FACTORS = {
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


def _snli(part: str) -> list[CorpusRow]:
    columns = (SNLI_FILES[f"{name}.{part}"].lines() for name in ("s1", "s2", "labels"))
    return [
        {"text": hypothesis.strip(), "premise": premise.strip(), "label": label.strip()}
        for premise, hypothesis, label in zip(*columns, strict=True)
    ]


class LvaeYelp(Corpus):
    """Review sentences with their sentiment; the published dev set serves as training data."""

    HOMEPAGE = "https://github.com/shentianxiao/language-style-transfer"
    CITATION = "Shen et al. (2017)"
    LICENCE = "The repository is Apache-2.0; the reviews are Yelp's."
    FIELDS = {"sentiment": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        test = _yelp_sentences("test")
        tested = {split_key(row["text"]) for row in test + _yelp_rewrites()}
        train = [row for row in _yelp_sentences("dev") if split_key(row["text"]) not in tested]
        return with_validation(train, test, 1000)


class LvaeYelpRewrites(LvaeYelp):
    """Trains as `yelp`, and tests on sentences with human rewrites of the opposite sentiment."""

    HOMEPAGE = "https://github.com/lijuncen/Sentiment-and-Style-Transfer"
    CITATION = "Li et al. (2018); Shen et al. (2017)"
    LICENCE = "The rewrites are CC BY-SA 4.0; the reviews are Yelp's."
    FIELDS = {"sentiment": TEXT, "rewrite": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        return super().splits() | {"test": _yelp_rewrites()}


def _yelp_sentences(part: str) -> list[CorpusRow]:
    return [
        {"text": line.strip(), "sentiment": sentiment, "rewrite": ""}
        for index, sentiment in enumerate(_SENTIMENTS)
        for line in SHEN_FILES[f"sentiment.{part}.{index}"].lines()
    ]


def _yelp_rewrites() -> list[CorpusRow]:
    return [
        {"text": text.strip(), "sentiment": sentiment, "rewrite": rewrite.strip()}
        for sentiment, file in zip(_SENTIMENTS, LI_FILES.values(), strict=True)
        for text, _, rewrite in (line.partition("\t") for line in file.lines())
    ]


class LvaeDsentences(Corpus):
    """Template sentences with nine generating factors."""

    HOMEPAGE = "https://github.com/mcharrak/discreteVAE"
    CITATION = "M'Charrak (2018)"
    LICENCE = NO_LICENCE
    FIELDS = {"factors": NESTED}  # one field prepares several times as fast as nine

    @classmethod
    def splits(cls) -> Splits:
        [file] = DSENTENCES_FILES.values()
        with np.load(file.fetch(), allow_pickle=False) as arrays:  # its pickles stay unread
            texts, factors = (
                arrays["sentences_array"].ravel().tolist(),
                arrays["latents_classes"].tolist(),
            )
        pairs = zip(texts, factors, strict=True)
        return split_three_ways(
            [{"text": t.decode().strip(), "factors": f} for t, f in pairs], 5000
        )

    @classmethod
    def example(cls, row: CorpusRow) -> Example:
        chosen = zip(DSENTENCES_FACTORS.items(), row["factors"], strict=True)
        return Example(row["text"], {name: values[index] for (name, values), index in chosen})
