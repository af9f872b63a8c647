"""Yelp review sentences, labelled by the stars of their whole review."""

from lvae_jax.data.corpora.builder import TEXT, Corpus, Row, Splits
from lvae_jax.data.corpora.partition import with_validation
from lvae_jax.data.corpora.pinned import github, pin
from lvae_jax.data.splits import split_key

SHEN_FILES = pin(
    "yelp/shen",
    github("shentianxiao/language-style-transfer", "f078a9d342705ea62b04dd3ac5926d3467c2ac63")
    + "data/yelp/",
    {
        "sentiment.dev.0": "405ef6d4bfbc8bb92c3c55b496f315069cb5edb49ed34a07b1206341b83c344b",
        "sentiment.dev.1": "3509f6573411bbda2d5c071ed72ad276c12356c15c06205b8fdf74b217970c61",
        "sentiment.test.0": "b7466e8859e9948892a859af7938a82c801c99b69f884014082fd072a155bbf2",
        "sentiment.test.1": "a66e0ec3f0e1230ad4d2c822750a381cf6d99a99fa9b5ae79546f21ff79ed5c3",
    },
)
LI_FILES = pin(
    "yelp/li",
    github("lijuncen/Sentiment-and-Style-Transfer", "14a48fa3f49a5d0020083830901037a4640deab4")
    + "data/yelp/",
    {
        "reference.0": "a0a162722a4dcbc2d38fd9770f37d39f383777e0c545a6df5cd7ac58247d7a77",
        "reference.1": "5cc4011b1e7fdd72a3c56786a02ab2e50caf08ffd3bbd70bde854322e809f734",
    },
)
_SENTIMENTS = ("negative", "positive")


class LvaeYelp(Corpus):
    """Review sentences with their sentiment; the published dev set serves as training data."""

    HOMEPAGE = "https://github.com/shentianxiao/language-style-transfer"
    CITATION = "Shen et al. (2017)"
    LICENCE = "The repository is Apache-2.0; the reviews are Yelp's."
    FIELDS = {"sentiment": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        test = _sentences("test")
        tested = {split_key(row["text"]) for row in test + _rewrites()}
        train = [row for row in _sentences("dev") if split_key(row["text"]) not in tested]
        return with_validation(train, test, 1000)


class LvaeYelpRewrites(LvaeYelp):
    """Trains as `yelp`, and tests on sentences with human rewrites of the opposite sentiment."""

    HOMEPAGE = "https://github.com/lijuncen/Sentiment-and-Style-Transfer"
    CITATION = "Li et al. (2018); Shen et al. (2017)"
    LICENCE = "The rewrites are CC BY-SA 4.0; the reviews are Yelp's."
    FIELDS = {"sentiment": TEXT, "rewrite": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        return super().splits() | {"test": _rewrites()}


def _sentences(part: str) -> list[Row]:
    return [
        {"text": line.strip(), "sentiment": sentiment, "rewrite": ""}
        for index, sentiment in enumerate(_SENTIMENTS)
        for line in SHEN_FILES[f"sentiment.{part}.{index}"].lines()
    ]


def _rewrites() -> list[Row]:
    return [
        {"text": text.strip(), "sentiment": sentiment, "rewrite": rewrite.strip()}
        for sentiment, file in zip(_SENTIMENTS, LI_FILES.values(), strict=True)
        for text, _, rewrite in (line.partition("\t") for line in file.lines())
    ]
