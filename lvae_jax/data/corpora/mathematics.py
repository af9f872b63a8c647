"""Machine-generated LaTeX expressions, and their derivatives and integrals."""

import re

from lvae_jax.data.corpora.builder import NO_LICENCE, TEXT, TEXTS, Corpus, Row, Splits
from lvae_jax.data.corpora.partition import with_validation
from lvae_jax.data.corpora.pinned import pin
from lvae_jax.data.corpora.worldtree import T5VQVAE, halves

EXPRESSION_FILES = pin(
    "math/MathSymbol",
    T5VQVAE + "MathSymbol/",
    {
        "both_tr.txt": "4e198d29c50d76fd72b62a6477aab92e70dbeccdddda0e252e90074b32de5110",
        "both_te.txt": "6d4cb343bf42aad444eb3c6cf9ae33d8b7ca60567ebbea3cfded96c6adef8c18",
    },
)
INFERENCE_FILES = pin(
    "math/MathSymbolInf",
    T5VQVAE + "MathSymbolInf/",
    {
        "both_tr.txt": "73853d6f900201ac3d4b39260601b0ac2e808b92d3d94e6a88b108b91153e766",
        "both_te.txt": "1b88c2595c2d4914e3dd6d83d16a262cf7dc39c0e864c9b8b397d95f08f0c14d",
    },
)
_VALIDATION_EXPRESSIONS = 1000


class _Mathematics(Corpus, skip_registration=True):  # type: ignore[call-arg]
    HOMEPAGE = "https://github.com/SnowYJ/T5VQVAE"
    CITATION = "Zhang et al. (2024)"
    LICENCE = NO_LICENCE


class LvaeMath(_Mathematics):
    """LaTeX expressions with their operator trees."""

    FIELDS = {"expression_tree": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": text, "expression_tree": tree} for text, tree in halves(file)]
            for file in EXPRESSION_FILES.values()
        )
        return with_validation(train, test, _VALIDATION_EXPRESSIONS)


class LvaeMathInference(_Mathematics):
    """Derivatives and integrals, each with its task as the premise."""

    FIELDS = {"premises": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": result, "premises": [task]} for task, result in halves(file)]
            for file in INFERENCE_FILES.values()
        )
        return with_validation(train, test, _VALIDATION_EXPRESSIONS, _expression)


def _expression(row: Row) -> str:
    """As `math` spells it, so that both corpora hold out the same expressions."""
    return re.sub(r"^performing \w+ for ", "", row["premises"][0])
