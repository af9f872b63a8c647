"""The moves of a semantic vector that its decoder is trained to follow.

Training, edits, directions and decoding all take their moves from here, so that they agree.
"""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.models.bottlenecks.semantic import FORMS, SemanticSpace
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.trained_model import TrainedModel, runner_of

Vector = Float[np.ndarray, " latent"]

TENSES = FORMS[:3]
FORM_STEP = 2.0
"""A form that lies outside 0 to 1 was asked for. One inside may be the encoder's mistake."""
MEANING_STEP = 4.0
"""The length of a direction of the meaning, at which a sentence changes one or two words."""
PHRASE_WEIGHTS = (0.8, 0.6, 0.45)
"""Of the first, second and third new phrase. They tell each from the sentence and the others."""
WITHOUT_FORMS = (
    "its training text has no simple English sentence with a capital and a full stop, such as "
    "'The dog barks.'; fine-tune english on the text instead, with --from english"
)

_TOKEN_STEP = 0.85  # a replaced token keeps a little weight, so that its place is still known
_LEAST_PAIRS, _LEAST_SHARE = 2, 0.03
_LEAST_FORM_CHANGE = 0.3
_MOSTLY = 0.5


class Replacement(NamedTuple):
    """A new phrase for the characters `start:stop` of a sentence. Either may be empty."""

    start: int
    stop: int
    phrase: str


@dataclasses.dataclass(frozen=True)
class SemanticMoves:
    """Each method gives a vector that is to be added to a sentence's."""

    space: SemanticSpace
    tokenizer: Tokenizer

    @classmethod
    def of(cls, runner: AutoencoderRunner) -> "SemanticMoves":
        assert isinstance(runner.bottleneck, SemanticSpace)
        return cls(runner.bottleneck, runner.spec.tokenizers["decoder"])

    @classmethod
    def of_codec(cls, codec: object) -> "SemanticMoves | None":
        """None unless it is a model with a semantic vector's groups."""
        has_groups = isinstance(codec, TrainedModel) and "wording" in getattr(codec, "groups", ())
        return cls.of(runner_of(codec)) if has_groups else None  # type: ignore[arg-type]

    def meaning(self, change: Float[np.ndarray, " features"]) -> Vector:
        """`change` is in units of a sentence's meaning, whose length is 1."""
        return self._in_group("meaning", self.space.unit * change)

    def form(self, change: Float[np.ndarray, " forms"]) -> Vector:
        return self._in_group("form", self.space.form_unit * change)

    def require_forms(self) -> None:
        """Without them, a move of the form would silently leave the sentence as it is."""
        if not self.space.knows_forms:
            raise InputError(f"this model cannot change a sentence's grammar: {WITHOUT_FORMS}")

    def to_form_of(self, z: Vector, other: Vector) -> Vector:
        """Asks for the other's tense, polarity, mood and voice. A subject keeps its own number."""
        own, wanted = (x[self.space.groups["form"]] / self.space.form_unit for x in (z, other))
        change, tenses = (wanted > _MOSTLY) - (own > _MOSTLY).astype(float), slice(len(TENSES))
        # After a modal there is no tense, either to give or to change.
        has_tenses = min(own[tenses].sum(), wanted[tenses].sum()) > _MOSTLY
        new, old = (np.eye(len(TENSES))[x[tenses].argmax()] for x in (wanted, own))
        change[tenses], change[FORMS.index("plural")] = has_tenses * (new - old), 0
        return self.form(FORM_STEP * change)

    def tokens(self, ids: Sequence[int], weights: Sequence[float]) -> Vector:
        code = self.space.code.of_tokens(np.array(ids, int), np.array(weights))
        return self._in_group("wording", self.space.token_unit * code)

    def phrases(self, text: str, replacements: Sequence[Replacement]) -> Vector:
        """Takes spans out of the wording, and adds the wording of each new phrase alone.

        No pair joins a new phrase to the sentence. The decoder must find its place, and make the
        two agree.
        """
        ordered = sorted(replacements)
        own, *phrases = self.tokenizer.pieces([text, *(x.phrase for x in ordered if x.phrase)])
        edges = self.tokenizer.count([text[:at] for x in ordered for at in x[:2]]).reshape(-1, 2)
        spans: list[list[int]] = []
        for start, stop in edges[edges[:, 0] < edges[:, 1]].tolist():
            if spans and spans[-1][1] >= start:  # or the pair between them would leave twice
                start = spans.pop()[0]
            spans.append([start, stop])
        ids = np.array([*own, self.space.code.end])
        return self.new_phrases(phrases) + sum(self.cut(ids, *span) for span in spans)

    def cut(self, ids: Int[np.ndarray, " seq"], start: int, stop: int) -> Vector:
        """Takes some of a sentence's tokens out of its wording, with all their pairs."""
        code = self.space.code.of_span(ids, start, stop)
        return self._in_group("wording", -self.space.token_unit * code)

    def new_phrases(self, phrases: Sequence[Sequence[int]]) -> Vector:
        """The wording of each phrase, as when it is encoded alone, but of less weight."""
        step = np.zeros(self.space.size, np.float32)
        for weight, own in zip(PHRASE_WEIGHTS[: len(phrases)], phrases, strict=True):
            step -= weight * self.cut(np.array([*own, self.space.code.end]), 0, len(own) + 1)
        return step

    @functools.cached_property
    def lexicon(self) -> tuple[Int[np.ndarray, " words"], Float[np.ndarray, "words features"]]:
        ids, meanings = (
            np.asarray(x[...]) for x in (self.space.lexicon.ids, self.space.lexicon.meanings)
        )
        is_used = meanings.any(axis=1)
        return ids[is_used], meanings[is_used]

    def shared_change(
        self, differences: Latents, sources: Sequence[str], targets: Sequence[str]
    ) -> Vector:
        """The mean of some pairs' differences, less what is peculiar to single pairs.

        A plain mean has a little of every word that any pair changes, and of its neighbours. That
        is noise to the decoder, which then no longer knows the order of the words.
        """
        shared = self._shared_tokens(self._token_changes(sources, targets))
        step = self.tokens(list(shared), [_TOKEN_STEP * x / len(sources) for x in shared.values()])
        mean = differences.mean(axis=0)
        meaning = self._in_group("meaning", mean[self.space.groups["meaning"]])
        return step + self.clear_form(mean) + meaning

    def between_pairs(
        self, differences: Latents, sources: Sequence[str], targets: Sequence[str]
    ) -> Vector:
        """The `shared_change`, if it is most of what changes. Otherwise the meaning must move."""
        step, mean = self.shared_change(differences, sources, targets), differences.mean(axis=0)
        changes = self._token_changes(sources, targets)
        shared = sum(map(abs, self._shared_tokens(changes).values()))
        is_lexical = shared >= _MOSTLY * sum(abs(x) for own in changes for x in own.values())
        return step if is_lexical or self._changes_form(mean) else self.of_meaning(mean)

    def between_sets(
        self, difference: Vector, sources: Sequence[str] = (), targets: Sequence[str] = ()
    ) -> Vector:
        """The form or the words in which two sets mostly differ, or else their meaning."""
        if self._changes_form(difference):
            return self.clear_form(difference)
        shares = collections.defaultdict[int, float](float)
        for sign, texts in ((-1, sources), (1, targets)):
            for token in (x for own in self.tokenizer.pieces(texts) for x in set(own)):
                shares[token] += sign / len(texts)
        # Among a few sentences, any common word may differ by chance.
        if tokens := {x: _TOKEN_STEP * share for x, share in shares.items() if abs(share) >= 0.75}:
            return self.tokens(list(tokens), list(tokens.values()))
        return self.of_meaning(difference)

    def of_meaning(self, difference: Vector) -> Vector:
        """A step along a difference's meaning alone, of a length that the decoder follows."""
        [unit] = normalize_rows(difference[None, self.space.groups["meaning"]])
        return self.meaning(MEANING_STEP * unit)

    def clear_form(self, difference: Vector) -> Vector:
        """A step that asks for the forms which a difference of vectors clearly changes."""
        change = difference[self.space.groups["form"]] / self.space.form_unit
        return self.form(FORM_STEP * change * (abs(change) >= _LEAST_FORM_CHANGE))

    def _changes_form(self, difference: Vector) -> bool:
        change = difference[self.space.groups["form"]] / self.space.form_unit
        return bool(abs(change).max() > _MOSTLY)

    def _token_changes(
        self, sources: Sequence[str], targets: Sequence[str]
    ) -> list[collections.Counter[int]]:
        changes = [collections.Counter(new) for new in self.tokenizer.pieces(targets)]
        for change, old in zip(changes, self.tokenizer.pieces(sources), strict=True):
            change.subtract(old)
        return changes

    def _shared_tokens(self, changes: Sequence[Mapping[int, int]]) -> dict[int, int]:
        """The total change of each token that several pairs change, and in the same way."""
        totals, pairs = collections.Counter[int](), collections.Counter[int]()
        for change in changes:
            totals.update(change)
            pairs.update(token for token, count in change.items() if count)
        least = min(max(_LEAST_PAIRS, _LEAST_SHARE * len(changes)), len(changes))
        shared = [x for x in totals if abs(totals[x]) >= max(least, 0.75 * pairs[x])]
        shared.sort(key=lambda x: -abs(totals[x]))
        return {x: totals[x] for x in shared[: self.space.config.candidates // 3]}

    def _in_group(self, group: str, values: np.ndarray) -> Vector:
        vector = np.zeros(self.space.size, np.float32)
        vector[self.space.groups[group]] = values
        return vector


def form_change(name: str) -> Float[np.ndarray, " forms"]:
    """Towards one of `FORMS`. A tense also leads away from the other two."""
    others = TENSES if name in TENSES else ()
    return np.array([1.0 if form == name else -1.0 * (form in others) for form in FORMS])
