"""The ways to move a latent towards a goal. Each gives a first step, and then other tries."""

import difflib
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.control.goal import EditGoal, text_of
from lvae_jax.data.cleaning import fold_case
from lvae_jax.models.bottlenecks.ordered import Ordered
from lvae_jax.models.bottlenecks.role_groups import LAYOUT_UNIT, RoleGroups
from lvae_jax.runtime.codec import Codec
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.stacked_models import FlowModel, base_of, centres_of, flow_of
from lvae_jax.runtime.trained_model import runner_of
from lvae_jax.semantics.morphology import role_head_words
from lvae_jax.semantics.roles import Phrase, words_of

Latents = Float[np.ndarray, "rows latent"]

CANDIDATES_PER_ROUND = 8
"""Candidates in each round after the first."""

STEP_SCALES = (1.25, 0.75, 1.5, 2.0, 0.5, 1.75, 2.5, 3.0)
_FILLER = "."


class BestCandidate(NamedTuple):
    """A search's best candidate so far."""

    goal: EditGoal
    z: Float[np.ndarray, " latent"]
    text: str


class EditMethod:
    name: ClassVar[str]
    scalable = True
    """Whether a longer or shorter first step means anything."""

    def __init__(self, codec: Codec) -> None:
        self._flow = flow_of(codec) if isinstance(codec, FlowModel) else None
        self.codec = base_of(codec) if isinstance(codec, FlowModel) else codec
        """The one in whose space the moves are made."""

    def encoded(self, sentences: Sequence[Sequence[Phrase]], truncate: bool = False) -> Latents:
        texts = list(map(text_of, sentences))
        if not isinstance(self.codec, Model):
            return np.asarray(self.codec.encode(texts))
        spec = runner_of(self.codec).spec
        is_ours = (
            spec.config.encodes_tags and getattr(spec.config.tag_reader, "layer", "") == "roles"
        )
        roles = list(map(_tags, sentences)) if is_ours else None
        return self.codec.encode(texts, roles=roles, truncate=truncate)

    def as_given(self, z: Latents) -> Latents:
        """In the space of the codec that the user gave."""
        return self._flow.forward(z) if self._flow else z

    def steps(self, goals: Sequence[EditGoal], z: Latents) -> Latents:
        raise NotImplementedError

    def corrections(self, standings: Sequence[BestCandidate]) -> Latents:
        return np.zeros_like([x.z for x in standings])

    def jitter(self, z: Float[np.ndarray, " latent"]) -> Float[np.ndarray, " latent"] | float:
        return 0.2 * float(z.std())


class ArithmeticEdit(EditMethod):
    """z + E(new words) - E(old words), with a filler in the place of each word that stays."""

    name = "arithmetic"

    def steps(self, goals: Sequence[EditGoal], z: Latents) -> Latents:
        return self._differences([(text_of(x.source), text_of(x.wanted)) for x in goals])

    def corrections(self, standings: Sequence[BestCandidate]) -> Latents:
        # A candidate that rambles past the model's length is no fault of the request.
        pairs = [(x.text, text_of(x.goal.wanted)) for x in standings]
        return self._differences(pairs, truncate=True)

    def _differences(self, pairs: Sequence[tuple[str, str]], truncate: bool = False) -> Latents:
        masked = [[Phrase("O", x)] for pair in pairs for x in _mask_shared_words(*pair)]
        return np.diff(self.encoded(masked, truncate).reshape(len(pairs), 2, -1), axis=1)[:, 0]


class SpliceEdit(EditMethod):
    """E(new start) + S(z - E(old start)), where a start ends with the last word that changes.

    S moves what is left of an ordered code by as many tokens as the start has grown.
    """

    name = "splice"
    scalable = False

    def __init__(self, codec: Codec) -> None:
        super().__init__(codec)
        if not (isinstance(self.codec, Model) and (layout := _ordered_bottleneck(self.codec))):
            raise InputError("the method splice needs bottleneck=ordered, as in the default recipe")
        self._layout, self._spec = layout, runner_of(self.codec).spec

    def steps(self, goals: Sequence[EditGoal], z: Latents) -> Latents:
        old, new = zip(
            *(_changed_prefixes(text_of(x.source), text_of(x.wanted)) for x in goals), strict=True
        )
        before, after = (self._spec.tokenize(x, "decoder").lengths for x in (old, new))
        rest = self._layout.shifted(jnp.asarray(z - self.codec.encode(list(old))), after - before)
        return np.asarray(self.codec.encode(list(new)) + rest - z)


class RoleGroupEdit(EditMethod):
    """A new phrase is encoded alone and takes its role's group. The others keep their vectors."""

    name = "groups"
    scalable = False

    def __init__(self, codec: Codec) -> None:
        super().__init__(codec)
        if (layout := _role_groups(self.codec)) is None:
            raise InputError("the method groups needs a model of the role-groups recipe")
        self._layout = layout

    def steps(self, goals: Sequence[EditGoal], z: Latents) -> Latents:
        old = z.reshape(len(z), self._layout.groups, -1)
        held = [{text: x for x, text in self._texts(goal.source).items()} for goal in goals]
        wanted = [self._texts(goal.wanted) for goal in goals]
        fresh = sorted(
            {x for a, b in zip(wanted, held, strict=True) for x in a.values() if x not in b}
        )
        alone = self.encoded([[Phrase("O", text)] for text in fresh])
        lone_group = self._layout.ids(["O"], 1)[0] - 1
        vectors = dict(zip(fresh, alone.reshape(-1, *old.shape[1:])[:, lone_group], strict=True))
        new = np.zeros_like(old)
        for row, texts in enumerate(wanted):
            for place, (group, text) in enumerate(texts.items()):
                new[row, group] = old[row, held[row][text]] if text in held[row] else vectors[text]
                new[row, group, -1] = place * LAYOUT_UNIT
        return new.reshape(z.shape) - z

    def jitter(self, z: Float[np.ndarray, " latent"]) -> Float[np.ndarray, " latent"]:
        layout = self._layout
        return np.tile([layout.deviation] * layout.size + [0, 0], layout.groups)

    def _texts(self, phrases: Sequence[Phrase]) -> dict[int, str]:
        """By group, in the sentence's order."""
        words, found = text_of(phrases).split(), dict[int, list[str]]()
        for word, number in zip(words, self._layout.ids(_tags(phrases), len(words)), strict=True):
            found.setdefault(number - 1, []).append(word)
        return {group: " ".join(own) for group, own in found.items()}


class ClusterEdit(EditMethod):
    """In a flow's space, from the centre of the old content's cluster to that of the new one's."""

    name = "clusters"

    def __init__(self, codec: Codec) -> None:
        self._flow, self.codec = None, codec

    def steps(self, goals: Sequence[EditGoal], z: Latents) -> Latents:
        steps = np.zeros_like(z)
        for goal, start, step in zip(goals, z, steps, strict=True):
            new = role_head_words(text_of(goal.wanted), _tags(goal.wanted))
            for role in goal.contents:
                if not (centres := centres_of(self.codec, role)):
                    raise InputError(f"the method clusters needs an inn-cluster model of {role}")
                if new.get(role) not in centres:
                    raise unknown(f"cluster of {role}", new.get(role, ""), centres)
                known = np.array([*centres.values()])
                nearest = known[np.linalg.norm(known - start, axis=1).argmin()]
                old = role_head_words(text_of(goal.source), _tags(goal.source)).get(role, "")
                step += centres[new[role]] - centres.get(old, nearest)
        return steps


METHODS: dict[str, type[EditMethod]] = {
    mover.name: mover for mover in (RoleGroupEdit, SpliceEdit, ArithmeticEdit, ClusterEdit)
}


def edit_method_for(codec: Codec, method: str) -> EditMethod:
    if method == "auto":
        method = (
            "groups"
            if _role_groups(codec)
            else "splice"
            if _ordered_bottleneck(codec)
            else "arithmetic"
        )
    if method not in METHODS:
        raise unknown("method", str(method), ["auto", *METHODS, "attributes"])
    return METHODS[method](codec)


def _role_groups(codec: Codec) -> RoleGroups | None:
    reader = runner_of(codec).spec.config.tag_reader if isinstance(codec, Model) else None
    return reader if isinstance(reader, RoleGroups) else None


def _ordered_bottleneck(codec: Codec) -> Ordered | None:
    space = runner_of(codec).spec.config.bottleneck if isinstance(codec, Model) else None
    return space if isinstance(space, Ordered) else None


def _changed_prefixes(old: str, new: str) -> tuple[str, str]:
    """Each without the words that both end with, and neither empty."""
    before, after = old.split(), new.split()
    while min(len(before), len(after)) > 1 and before[-1] == after[-1]:
        del before[-1], after[-1]
    return " ".join(before), " ".join(after)


def _tags(phrases: Sequence[Phrase]) -> list[str]:
    return [word.role for word in words_of(phrases)]


def _mask_shared_words(old: str, new: str) -> tuple[str, str]:
    """The filler keeps each word at its place, in a text of its sentence's length."""
    before, after = old.split(), new.split()
    matcher = difflib.SequenceMatcher(None, fold_case(old).split(), fold_case(new).split(), False)
    for first, second, count in matcher.get_matching_blocks():
        before[first : first + count] = after[second : second + count] = [_FILLER] * count
    return " ".join(before), " ".join(after)
