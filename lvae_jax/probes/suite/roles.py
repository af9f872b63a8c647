"""Role-contents such as ARG0-animal: a semantic role with the head word of its phrase."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lvae_jax.data.example import Example, role_tags
from lvae_jax.runtime.annotators.examples import Labeller, checked_tags
from lvae_jax.semantics.contents import heads, is_content, stems

Measures = Mapping[str, Labeller | None]
"""By the name of its score, each way to tell that a decoded sentence has kept a role-content."""

WORD_MATCH: Measures = {"word_kept": None}
ANY_ROLE = "word"
CORE_ROLES = ("ARG0", "V", "ARG1")


class Shared(NamedTuple):
    """A role-content, and the rows that have it."""

    role: str
    content: str
    rows: list[int]


class RoleContents:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._texts = [example.text for example in examples]
        self.tags = [role_tags(example) for example in examples]
        self.heads = [heads(t, x) if x else {} for t, x in zip(self._texts, self.tags, strict=True)]
        counts = Counter(role for found in self.heads for role in found)
        self.roles = [role for role, _ in counts.most_common()]

    def of(self, role: str) -> list[str | None]:
        return [found.get(role) for found in self.heads]

    def draw_shared(self, count: int, size: int, random: np.random.Generator) -> list[Shared]:
        """Sets of `size` sentences with a role-content in common; without roles, with a word.

        Each content is as likely as another, so that a common one does not decide the score.
        """
        roles = [role for role in CORE_ROLES if role in self.roles] or self.roles
        rows = defaultdict(list)
        for row, (text, found) in enumerate(zip(self._texts, self.heads, strict=True)):
            held = [(role, found[role]) for role in roles if role in found]
            for key in held if roles else [(ANY_ROLE, word) for word in sorted({*stems(text)})]:
                if is_content(key[1]):
                    rows[key].append(row)
        keys = [key for key in rows if len(rows[key]) >= size]
        chosen = [keys[i] for i in np.resize(random.permutation(len(keys)), count)] if keys else []
        drawn = (Shared(*k, random.choice(rows[k], size, replace=False).tolist()) for k in chosen)
        return list({(*x[:2], *sorted(x.rows)): x for x in drawn}.values())


def kept(
    shared: Sequence[Shared], said: Sequence[Sequence[str]], labeller: Labeller | None
) -> np.ndarray:
    """For each role-content, whether each of its sentences has it; without a labeller, its word."""
    flat = [(x, text) for x, texts in zip(shared, said, strict=True) for text in texts]
    if labeller is None:
        return np.reshape([x.content in stems(text) for x, text in flat], (len(shared), -1))
    labelled = zip(flat, checked_tags(labeller, [text for _, text in flat]), strict=True)
    found = [heads(text, tags).get(x.role) == x.content for (x, text), tags in labelled]
    return np.reshape(found, (len(shared), -1))


def possible(shared: Sequence[Shared], measures: Measures) -> Measures:
    """Of a shared word that has no role, only the word can be kept."""
    return WORD_MATCH if shared[0].role == ANY_ROLE else measures
