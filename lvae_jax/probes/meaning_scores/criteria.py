"""What makes a decoded sentence exact, new, fluent or grammatical."""

import itertools
import re
from collections.abc import Sequence

from lvae_jax.probes.meaning_scores.judges import Judges

MOST_OVERLAP = 0.8
FEWEST_WORDS, MOST_LENGTH_RATIO = 3, 1.3
MOST_EXTRA_LOSS = 0.25
MOST_LOSS_RATIO = 0.65
"""Of a grammatical sentence to its words in reverse. docs/meaning.md says how often it errs."""

_WORD = re.compile(r"\w+(?:['\u2019.,-]\w+)*")


def words(text: str) -> list[str]:
    """In lower case, and without the punctuation around them."""
    return _WORD.findall(text.casefold())


def is_exact(said: str | None, expected: str) -> bool:
    return said is not None and said.split() == expected.split()


def overlap(first: str, second: str) -> float:
    """The intersection of the two sets of words over their union."""
    a, b = set(words(first)), set(words(second))
    return len(a & b) / max(len(a | b), 1)


def is_new(said: str | None, sources: Sequence[str]) -> bool:
    return said is not None and all(overlap(said, source) <= MOST_OVERLAP for source in sources)


def are_fluent(
    said: Sequence[str | None], sources: Sequence[Sequence[str]], judges: Judges
) -> list[bool]:
    """Whether each sentence reads about as well as the worst of those that it was made from."""
    judged = {
        row: [text, *own]
        for row, (text, own) in enumerate(zip(said, sources, strict=True))
        if text is not None
        and _is_plausible(text)
        and len(words(text)) <= MOST_LENGTH_RATIO * max(len(words(source)) for source in own)
    }
    judges.losses([text for texts in judged.values() for text in texts])  # in one call, to batch
    fluent = [False] * len(said)
    for row, texts in judged.items():
        loss, *of_sources = judges.losses(texts)
        fluent[row] = bool(loss <= max(of_sources) + MOST_EXTRA_LOSS)
    return fluent


def are_grammatical(texts: Sequence[str], judges: Judges) -> list[bool]:
    """A proxy: the language model finds the sentence far likelier than its words in reverse."""
    plausible = [text for text in texts if _is_plausible(text)]
    ratios = dict(zip(plausible, loss_ratios(plausible, judges), strict=True))
    return [text in ratios and ratios[text] <= MOST_LOSS_RATIO for text in texts]


def loss_ratios(texts: Sequence[str], judges: Judges) -> list[float]:
    """Each sentence's loss over that of its words in reverse.

    Rare words raise both losses, so the ratio tells more about word order than the loss does.
    """
    both = [_as_sentence(text, step) for text in texts for step in (1, -1)]
    losses = judges.losses(both)
    return (losses[::2] / losses[1::2]).tolist()


def _is_plausible(text: str) -> bool:
    pairs = list(itertools.pairwise(own := words(text)))
    return len(own) >= FEWEST_WORDS and len(set(pairs)) == len(pairs)


def _as_sentence(text: str, step: int) -> str:
    """With a capital and a final mark, which a model of lower-case text does not write."""
    body = text.strip().rstrip(".?! ")
    ordered = " ".join(body.split()[::step])
    return ordered[:1].upper() + ordered[1:] + (text.strip()[len(body) :].strip() or ".")
