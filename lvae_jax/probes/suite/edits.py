"""Whether one role can be changed while the others stay."""

from collections.abc import Sequence
from typing import Any

from lvae_jax.control import Edit, Request, edit_many, roles_of
from lvae_jax.probes.code_subject import CodeSubject
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError
from lvae_jax.probes.suite.role_changes import Change, draw_changes, is_as_asked
from lvae_jax.runtime.annotators.examples import Labeller
from lvae_jax.runtime.codec import Codec
from lvae_jax.runtime.model import Model

SHOWN, ROUNDS = 8, 2


def edits(case: Case) -> Finding:
    study, codec = case.study, case.subject.codec
    if isinstance(case.subject, CodeSubject):
        raise UnsupportedError("edits move one vector, and this model has a code a token")
    if not (changes := draw_changes(study.examples, 2 * study.trials, study.random("edits"))):
        raise UnsupportedError("it needs a role that has two different phrases")
    labeller = study.measures.get("role_kept")
    try:
        made = attempted(codec, changes, labeller, rounds=ROUNDS, seed=study.seed)
    except Exception as error:
        if isinstance(codec, Model):
            raise
        # No other probe encodes text that is not in the data, which a codec need not allow.
        raise UnsupportedError(f"the codec failed on a changed sentence ({error!r:.80})") from error
    right = [
        x is not None and is_as_asked(change, x.text)
        for change, x in zip(changes, made, strict=True)
    ]
    first = [
        x is not None and is_as_asked(change, x.first)
        for change, x in zip(changes, made, strict=True)
    ]
    finding = Finding(
        scores={"success": case.mean(right, []), "first_success": case.mean(first, [])}
    )
    if labeller:
        verified = [bool(x and x.verified) for x in made]
        finding.scores["verified"] = case.mean(verified, [])
        if wrong := [not own for own, passed in zip(right, verified, strict=True) if passed]:
            finding.scores["wrongly_verified"] = case.mean(wrong, [])
    method = next((f", by the method {x.method}" for x in made if x), "")
    finding.notes.append(f"On {len(changes)} sentences{method}, each given another's phrase.")
    if not labeller:
        finding.notes.append("With no labeller, the data's roles are used and nothing is verified.")
    if missing := made.count(None):
        finding.notes.append(
            f"The labeller did not find the role in {missing}, which count as failed."
        )
    shown = [_shown(*own, bool(labeller)) for own in zip(changes, made, right, strict=True)]
    finding.details["examples"] = [example for example in shown if example][:SHOWN]
    return finding


def attempted(
    codec: Codec, changes: Sequence[Change], labeller: Labeller | None, **options: Any
) -> list[Edit | None]:
    """From the bare text if there is a labeller, and None where that finds no such role."""
    possible = [True] * len(changes)
    if labeller:
        found = roles_of([change.text for change in changes], labeller=labeller)
        possible = [change.role in own for change, own in zip(changes, found, strict=True)]
    requests = [
        Request(x.text, roles={x.role: x.content}, tags=None if labeller else x.tags)
        for x, can in zip(changes, possible, strict=True)
        if can
    ]
    made = iter(edit_many(codec, requests, labeller=labeller or _no_roles, **options))
    return [next(made) if can else None for can in possible]


def _no_roles(texts: Sequence[str]) -> list[list[str]]:
    return [["O"] * len(text.split()) for text in texts]


def _shown(change: Change, made: Edit | None, right: bool, checked: bool) -> dict[str, Any] | None:
    if made is None:
        return None
    return {
        "inputs": [change.text],
        "role": change.role,
        "content": change.content,
        "sentence": made.text,
        "success": right,
        "verified": made.verified if checked else None,
    }
