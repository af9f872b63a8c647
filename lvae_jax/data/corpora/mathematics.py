"""Machine-generated LaTeX expressions, and their derivatives and integrals."""

import abc
import json
import re
from collections.abc import Sequence

import filelock

from lvae_jax.base.files import cache_dir, read_json, write_text
from lvae_jax.base.notices import log
from lvae_jax.data.corpora.builder import (
    NO_LICENCE,
    TEXT,
    TEXTS,
    Corpus,
    CorpusRow,
    Splits,
    pin_files,
    with_validation,
)
from lvae_jax.data.corpora.worldtree import T5VQVAE, split_at_ampersand
from lvae_jax.data.example import SPLITS, Example

EXPRESSION_FILES = pin_files(
    "math/MathSymbol",
    T5VQVAE + "MathSymbol/",
    {
        "both_tr.txt": "4e198d29c50d76fd72b62a6477aab92e70dbeccdddda0e252e90074b32de5110",
        "both_te.txt": "6d4cb343bf42aad444eb3c6cf9ae33d8b7ca60567ebbea3cfded96c6adef8c18",
    },
)
INFERENCE_FILES = pin_files(
    "math/MathSymbolInf",
    T5VQVAE + "MathSymbolInf/",
    {
        "both_tr.txt": "73853d6f900201ac3d4b39260601b0ac2e808b92d3d94e6a88b108b91153e766",
        "both_te.txt": "1b88c2595c2d4914e3dd6d83d16a262cf7dc39c0e864c9b8b397d95f08f0c14d",
    },
)
_VALIDATION_EXPRESSIONS = 1000
_WHERE = " where the variable is "


class _Mathematics(Corpus, skip_registration=True):  # type: ignore[call-arg]
    HOMEPAGE = "https://github.com/SnowYJ/T5VQVAE"
    CITATION = "Zhang et al. (2024)"
    LICENCE = NO_LICENCE

    @classmethod
    def read(cls, split: str) -> Sequence[Example]:
        if split in SPLITS:
            return super().read(split)
        return [cls.example(cls._row_of(problem)) for problem in _generated(split)]

    @classmethod
    @abc.abstractmethod
    def _row_of(cls, problem: CorpusRow) -> CorpusRow:
        """A generated problem in the words of the published lines."""


class LvaeMath(_Mathematics):
    """LaTeX expressions with their operator trees."""

    FIELDS = {"expression_tree": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": text, "expression_tree": tree} for text, tree in split_at_ampersand(file)]
            for file in EXPRESSION_FILES.values()
        )
        return with_validation(train, test, _VALIDATION_EXPRESSIONS)

    @classmethod
    def _row_of(cls, problem: CorpusRow) -> CorpusRow:
        return {"text": problem["statement"], "expression_tree": problem["tree"]}


class LvaeMathInference(_Mathematics):
    """Derivatives and integrals, each with its task as the premise."""

    FIELDS = {"premises": TEXTS}

    @classmethod
    def splits(cls) -> Splits:
        train, test = (
            [{"text": result, "premises": [task]} for task, result in split_at_ampersand(file)]
            for file in INFERENCE_FILES.values()
        )
        return with_validation(train, test, _VALIDATION_EXPRESSIONS, _expression)

    @classmethod
    def _row_of(cls, problem: CorpusRow) -> CorpusRow:
        task = f"performing {problem['operation']} for {problem['statement']}"
        return {"text": f"the result is {problem['result']}", "premises": [task]}


def _expression(row: CorpusRow) -> str:
    """As `math` spells it, so that both corpora hold out the same expressions."""
    return re.sub(r"^performing \w+ for ", "", row["premises"][0])


def _generated(split: str) -> list[CorpusRow]:
    """The problems that both corpora share, made on first use and kept in the cache."""
    from lvae_jax.data.corpora.math_generator import VERSION, generate, latex, tree

    path = cache_dir("math") / f"{split}-{VERSION}.json"
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            published = split_at_ampersand(
                EXPRESSION_FILES["both_tr.txt"]
            )  # our train and validation
            seen = {statement.partition(_WHERE)[0] for statement, _ in published}
            log.info(f"generating the mathematics split {split}; this is done once")
            problems = [
                {
                    "statement": latex(problem.shown) + _WHERE + latex(problem.variable),
                    "tree": tree(problem.shown),
                    "operation": problem.operation,
                    "result": latex(problem.result),
                }
                for problem in generate(split, seen)
            ]
            write_text(path, json.dumps(problems))
    return read_json(path, list)
