"""The eight scores, against factors from label columns or from roles."""

from collections import Counter

import numpy as np

from lvae_jax.metrics.suite import information_shares, settings, summary
from lvae_jax.probes.suite import labels
from lvae_jax.probes.suite.case import Case, Finding, Study, UnsupportedError

MOST_FACTORS, FEWEST_ROWS = 16, 30
_ABSENT, _RARE = "(absent)", "(rare)"


def disentanglement(case: Case) -> Finding:
    study, notes = case.study, []
    if len(study.texts) < FEWEST_ROWS:
        raise UnsupportedError(f"it needs {FEWEST_ROWS} different sentences")
    factors: dict[str, list[str]] = {}
    for source, candidates in _sources(study):
        factors, dropped = _usable(candidates, limit=None if study.factors else MOST_FACTORS)
        notes = [f"Factors: {source}.", *dropped]
        if len(factors) > 1:
            break
    if len(factors) < 2:
        found = f"found {', '.join(factors) or 'none'}"
        raise UnsupportedError(
            f"it needs two factors that vary, in label columns or roles; {found}"
        )
    numbered = np.transpose([np.unique(x, return_inverse=True)[1] for x in factors.values()])
    return Finding(
        scores=summary(case.codes, numbered, study.seed),
        notes=notes,
        details={
            "factors": {name: dict(Counter(x).most_common()) for name, x in factors.items()},
            "information": np.asarray(information_shares(case.codes, numbered)).T.tolist(),
            "settings": settings(),
        },
    )


Candidates = dict[str, tuple[labels.Values, bool]]
"""Each one's values, and whether it is a role."""


def _sources(study: Study) -> list[tuple[str, Candidates]]:
    """In the order in which they are tried."""
    mode = study.role_factors or labels.ROLE_FACTORS[0]
    roles = {name: (values, True) for name, values in labels.role_factors(study, mode).items()}
    if study.factors:
        asked = [labels.Asked.parse(name, study, "factor") for name in study.factors]
        chosen = {
            x.name: roles.get(x.name, (x.values(study), True))
            if x.is_role
            else (x.values(study), False)
            for x in asked
        }
        return [("as chosen", chosen)]
    names = labels.label_columns(study.examples)
    columns = {name: (labels.column(study.examples, name), False) for name in names}
    if study.role_factors:
        return [(f"the {mode} of roles", roles)]
    return [("label columns", columns), (f"the {mode} of roles", columns | roles)]


def _usable(candidates: Candidates, limit: int | None) -> tuple[dict[str, list[str]], list[str]]:
    """Rare values are merged into one, and having none is a value. Also gives notes on that."""
    factors: dict[str, list[str]] = {}
    merged, dropped = [], []
    for name, (values, is_role) in candidates.items():
        least = max(5, len(values) // 100)
        kept = labels.common(values, labels.MOST_CONTENTS if is_role else labels.MOST_VALUES, least)
        named = [_ABSENT if x is None else x if x in kept else _RARE for x in values]
        counts = Counter(named)
        varies = sum(count >= least for count in counts.values()) > 1
        if not varies or (not is_role and counts[_RARE] > len(values) / 2) or len(factors) == limit:
            dropped.append(name)
            continue
        factors[name] = named
        merged += [name] * (_RARE in counts)
    notes = [f"Rare values are merged in {', '.join(merged)}."] * bool(merged)
    reason = f"nearly constant, mostly of rare values, or past the first {MOST_FACTORS}"
    return factors, notes + [f"Left out, as {reason}: {', '.join(dropped)}."] * bool(dropped)
