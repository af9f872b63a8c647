"""How well predicted roles and trees agree with gold ones. Scores run from 0 to 100."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.trees import Tree

_PUNCTUATION = frozenset({",", ":", ".", "``", "''"})
_SAME_LABEL = {"PRT": "ADVP"}


def overlap(found: Iterable[Hashable], gold: Iterable[Hashable]) -> dict[str, float]:
    """Of two multisets. What has nothing to count is 0."""
    ours, theirs = Counter(found), Counter(gold)
    right = 100 * (ours & theirs).total()
    return {
        "precision": right / max(ours.total(), 1),
        "recall": right / max(theirs.total(), 1),
        "f1": 2 * right / max(ours.total() + theirs.total(), 1),
    }


def span_scores(found: Sequence[Roles], gold: Sequence[Roles]) -> dict[str, float]:
    """An argument is right if its predicate, ends and role all are (Carreras and Màrquez 2005).

    The predicate's own span is not counted, and a `C-` span is one argument with what it continues.
    """
    return overlap(_arguments(found), _arguments(gold))


def predicate_scores(found: Sequence[Roles], gold: Sequence[Roles]) -> dict[str, float]:
    ours, theirs = (
        [(row, frame.predicate) for row, roles in enumerate(side) for frame in roles]
        for side in (found, gold)
    )
    return overlap(ours, theirs)


def bracket_scores(found: Sequence[Tree], gold: Sequence[Tree]) -> dict[str, float]:
    """Labelled brackets as evalb counts them with Collins's settings.

    Parts of speech, the root and the gold tree's punctuation are left out, and PRT equals ADVP.
    """
    ours: list[Hashable] = []
    theirs: list[Hashable] = []
    for row, (tree, truth) in enumerate(zip(found, gold, strict=True)):
        before = [0, *itertools.accumulate(tag not in _PUNCTUATION for tag in truth.tags)]
        for brackets, own in ((ours, tree), (theirs, truth)):
            brackets += [
                (row, before[start], before[end], _SAME_LABEL.get(label, label))
                for start, end, label in own.spans()
                if label != "TOP" and before[start] < before[end]
            ]
    return overlap(ours, theirs)


def tag_accuracy(found: Sequence[Tree], gold: Sequence[Tree]) -> float:
    ours, theirs = (enumerate(tag for tree in side for tag in tree.tags) for side in (found, gold))
    return overlap(ours, theirs)["recall"]


def _arguments(sentences: Sequence[Roles]) -> Iterable[Hashable]:
    for row, roles in enumerate(sentences):
        for frame in roles:
            arguments: list[tuple[str, list[tuple[int, int]]]] = []
            for start, end, label in frame.spans:
                role = label.removeprefix("C-")
                begun = [pieces for own, pieces in arguments if own == role != label]
                if begun:
                    begun[-1].append((start, end))
                else:
                    arguments.append((role, [(start, end)]))
            yield from ((row, frame.predicate, x, *pieces) for x, pieces in arguments if x != "V")
