"""Walks from a few sentences, in units of each dimension's spread over the data."""

from typing import Any

import numpy as np

from lvae_jax.probes.code_subject import CodeSubject
from lvae_jax.probes.paths import along, random_walk
from lvae_jax.probes.suite.case import Case, Finding
from lvae_jax.probes.traversal import PULL

STARTS, DIMENSIONS, STEPS = 2, 4, 9
STEP_SIZE = 0.6


def traversal(case: Case) -> Finding:
    if isinstance(case.subject, CodeSubject):
        return _among_codes(case, case.subject)
    centre, spread = case.codes.mean(axis=0), case.codes.std(axis=0)
    widest, random = np.argsort(-spread, kind="stable")[:DIMENSIONS], case.study.random("walks")
    walks: list[dict[str, Any]] = []
    paths = []
    for text, start in zip(case.study.texts[:STARTS], case.codes, strict=False):
        for dimension in widest.tolist():
            paths.append(along(start, dimension, centre[dimension], spread[dimension], STEPS))
            walks.append({"walk": "dimension", "dimension": dimension, "start": text})
            walks[-1]["positions"] = paths[-1][:, dimension].tolist()
        kinds = [("brownian", 0.0, None), ("ou", PULL, None)]
        for name, pull, group in [*kinds, *(("ou", PULL, x) for x in case.subject.groups)]:
            moved = case.subject.groups[group] if group else slice(None)
            paths.append(np.tile(start, (STEPS, 1)))
            paths[-1][:, moved] = random_walk(start, STEPS, STEP_SIZE * spread, pull, random)[
                :, moved
            ]
            distances = np.linalg.norm(paths[-1] - start, axis=1).tolist()
            walks.append({"walk": name, "start": text, "positions": distances})
            walks[-1] |= {"group": group} if group else {}
    said = case.subject.decode(np.stack(paths))
    own = {w["start"]: s[0] for w, s in zip(walks, said, strict=True) if w["walk"] == "ou"}
    for walk, sentences in zip(walks, said, strict=True):
        walk |= {"decoded": own[walk["start"]], "sentences": sentences}
    return Finding(
        notes=["The dimensions shown are those that vary most over the data."],
        details={"walks": walks},
    )


def _among_codes(case: Case, subject: CodeSubject) -> Finding:
    walks: list[dict[str, Any]] = []
    paths = []
    for text, states in zip(case.study.texts[:STARTS], case.sides[0], strict=False):
        for place in subject.telling_places(states)[:DIMENSIONS]:
            paths.append(list(rows := subject.around(states, place, STEPS)))
            walks.append({"walk": "codes", "dimension": place, "start": text})
            walks[-1]["positions"] = rows[:, place].tolist()
    for walk, sentences in zip(walks, subject.say(paths), strict=True):
        walk |= {"decoded": sentences[0], "sentences": sentences}
    return Finding(
        notes=["One token takes its nearest codes in turn; the number is the code."],
        details={"walks": walks},
    )
