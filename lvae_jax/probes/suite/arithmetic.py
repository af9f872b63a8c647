"""Whether what sentences have in common survives adding and subtracting their codes."""

import numpy as np

from lvae_jax.probes.suite import roles
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError

SHOWN = 2
OPERATIONS = {
    "sum": (1, 1, 0),
    "difference": (1, -1, 0),
    "average": (0.5, 0.5, 0),
    "analogy": (1, -1, 1),
}


def arithmetic(case: Case) -> Finding:
    study, random = case.study, case.study.random("arithmetic")
    if not (shared := study.contents.draw_shared(2 * study.trials, 3, random)):
        raise UnsupportedError("no three sentences share a role's content, or a content word")
    rows = np.array([x.rows for x in shared])
    unrelated = np.c_[rows[:, 0], random.integers(len(case.codes), size=(len(rows), 2))]
    points, noise = case.sides
    operands = [
        [[side[row] for row in own] for own in sets]
        for side, sets in [(points, rows), (noise, rows), (points, unrelated)]
    ]
    results = [
        [[case.subject.combined(own, signs) for own in side] for side in operands]
        for signs in OPERATIONS.values()
    ]
    measured = {"inputs": [points[row] for row in rows.flat]}
    measured |= {name: sides[0] for name, sides in zip(OPERATIONS, results, strict=True)}

    what = "content word" if shared[0].role == roles.ANY_ROLE else "role and its content"
    finding = Finding(notes=[f"On {len(shared)} sets of sentences that share a {what}."])
    finding.details = {
        "examples": [],
        "norms": {k: float(np.mean([*map(np.linalg.norm, own)])) for k, own in measured.items()},
    }
    for (name, signs), sides in zip(OPERATIONS.items(), case.subject.say(results), strict=True):
        for measure, labeller in roles.possible(shared, study.measures).items():
            found, of_noise, of_unrelated = (
                roles.kept(shared, [[text] for text in side], labeller)[:, 0] for side in sides
            )
            controls = {"unrelated": float(of_unrelated.mean())}
            finding.scores[f"{name}/{measure}"] = case.mean(found, of_noise, controls=controls)
        finding.details["examples"] += [
            {
                "operation": name,
                "shared": f"{x.role}: {x.content}",
                "inputs": [study.texts[row] for row in x.rows[: np.count_nonzero(signs)]],
                "sentence": sentence,
            }
            for x, sentence in zip(shared[:SHOWN], sides[0], strict=False)
        ]
    lengths = ", ".join(f"{name} {norm:.3g}" for name, norm in finding.details["norms"].items())
    finding.notes.append(f"Mean lengths of the vectors: {lengths}.")
    return finding
