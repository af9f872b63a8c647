"""Whether sentences with one label, or one role's content, lie together."""

from collections import Counter
from typing import Any

import numpy as np

from lvae_jax.probes.suite import maps
from lvae_jax.probes.suite.case import Case, Finding, Study, UnsupportedError
from lvae_jax.probes.suite.labels import Asked, common, label_columns
from lvae_jax.probes.suite.roles import CORE_ROLES
from lvae_jax.probes.suite.separation import separation

MOST_LABELS, MOST_CLASSES, MOST_CONTENTS = 10, 20, 4
LEAST_ROWS, MOST_ROWS, MOST_POINTS = 6, 480, 600


def clusters(case: Case) -> Finding:
    study, finding = case.study, Finding()
    if len(study.texts) < maps.FEWEST_POINTS:
        raise UnsupportedError(f"it needs at least {maps.FEWEST_POINTS} different sentences")
    labelled: dict[str, list[str | None]] = {}
    scored, sizes = [], {}
    for asked in _asked(study):
        values = asked.values(study)
        counts = Counter(values)
        most = MOST_CONTENTS if asked.is_role else MOST_CLASSES
        names = list(dict.fromkeys(asked.wanted)) or common(values, most, LEAST_ROWS)
        if rare := [name for name in names if counts[name] < LEAST_ROWS]:
            finding.notes.append(f"{asked.name}: too few sentences have {', '.join(rare)}.")
        if len(names := [name for name in names if name not in rare]) < 2:
            finding.notes.append(
                f"{asked.name} is left out: no two values have {LEAST_ROWS} sentences."
            )
            continue
        each = max(min(MOST_ROWS // len(names), *(counts[name] for name in names)), LEAST_ROWS)
        members = [[row for row, x in enumerate(values) if x == name][:each] for name in names]
        rows, classes = np.transpose(members).ravel(), np.tile(np.arange(len(names)), each)
        found = separation(case.codes[rows], case.noise[rows], classes, study.random(asked.name))
        finding.scores |= {f"{asked.name}/{measure}": score for measure, score in found.items()}
        labelled[asked.name] = [value if value in names else None for value in values]
        sizes[asked.name] = {
            "classes": {name: counts[name] for name in names},
            "used_of_each": each,
        }
        scored.append(rows)
    if not scored:
        finding.notes.append("No scores: they need a label column or roles.")
    finding.details = {"labels": sizes, "map": _map(case, scored, labelled)}
    return finding


def _asked(study: Study) -> list[Asked]:
    if study.labels:
        return [Asked.parse(text, study, "label") for text in study.labels]
    columns, roles = label_columns(study.examples), study.contents.roles
    core = [role for role in CORE_ROLES if role in roles] or roles[: len(CORE_ROLES)]
    return [Asked(name, False) for name in columns[:MOST_LABELS]] + [Asked(r, True) for r in core]


def _map(
    case: Case, scored: list[np.ndarray], labelled: dict[str, list[str | None]]
) -> dict[str, Any]:
    """Of an even share of each label's balanced rows, and then of any others."""
    first = [row for rows in scored for row in rows[: MOST_POINTS // len(scored)].tolist()]
    rows = list(dict.fromkeys([*first, *range(len(case.codes))]))[:MOST_POINTS]
    codes, seed = case.codes[rows], case.study.seed
    return {
        "sentences": [case.study.texts[row] for row in rows],
        "labels": {name: [values[row] for row in rows] for name, values in labelled.items()},
        "points": {name: maps.laid_out(name, codes, seed).tolist() for name in case.study.maps},
    }
