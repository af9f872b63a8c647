"""Model-labelled inference types for steps of two premises and a conclusion."""

from collections.abc import Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.runtime.annotators.annotate import annotate, words_of
from lvae_jax.runtime.annotators.cache import Sentence
from lvae_jax.semantics.inference import inference_type_of, statement_of

MOST_WORDS = 100
"""A longer text is no single statement, and is not parsed."""


def inference_types(steps: Sequence[tuple[Sequence[str], str]]) -> list[str]:
    """One of `TYPES` for each (premises, conclusion), whatever their case and final punctuation.

    A step without exactly two premises, or with an empty or over-long sentence, is `UNK`.
    """
    readable = [_sentences(premises, conclusion) for premises, conclusion in steps]
    distinct = list(dict.fromkeys(words for step in readable for words in step))
    graphs = annotate("amr", distinct, truncate=True) if distinct else []
    statements = dict(zip(distinct, map(statement_of, distinct, graphs), strict=True))
    return [
        inference_type_of(*(statements[x] for x in step)) if step else "UNK" for step in readable
    ]


def _sentences(premises: Sequence[str], conclusion: str) -> list[Sentence]:
    """All three, or none."""
    if isinstance(premises, str) or len(premises) != 2:
        return []
    sentences = [_words(text) for text in (*premises, conclusion)]
    return sentences if all(0 < len(words) <= MOST_WORDS for words in sentences) else []


def _words(text: str) -> Sentence:
    if not isinstance(text, str):
        raise InputError(f"a premise or conclusion must be text, not {type(text).__name__}")
    end = len(text)
    while end and not text[end - 1].isalnum():
        end -= 1
    try:
        return words_of(text[:end].casefold(), "a step")
    except InputError:  # too long, or not valid Unicode
        return ()
