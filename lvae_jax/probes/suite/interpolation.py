"""Linear and spherical paths between pairs of sentences."""

import math

import numpy as np

from lvae_jax.probes.interpolation import Interpolation, measured
from lvae_jax.probes.language_models import Trigrams
from lvae_jax.probes.suite import roles
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError

STEPS, RETENTION_STEPS, SHOWN = 11, 5, 3
_LEAST_KNOWN = 20
_BOUNDS = {
    "smoothness": (0, 1),
    "largest_step": (0, 1),
    "distinct": (1, STEPS),
    "quality": (0, math.inf),
}


def interpolation(case: Case) -> Finding:
    study = case.study
    if not (count := min(study.trials, len(study.texts) // 2)):
        raise UnsupportedError("it needs two different sentences")
    pairs, known = np.arange(2 * count).reshape(count, 2), study.texts[2 * count :]
    finding = Finding(details={"paths": []})
    finding.notes.append(f"On {count} pairs. Word vectors: {study.word_vectors_name}.")
    language_model = study.language_model or (
        Trigrams(known) if len(known) >= _LEAST_KNOWN else None
    )
    finding.notes.append(
        f"Language model: {study.language_model_name}."
        if language_model
        else "No quality: too few sentences are left to fit a language model."
    )
    for name, sides in zip(case.subject.paths, _decoded(case, pairs), strict=True):
        flat = [sentence for side in sides for path in side for sentence in path]
        losses = np.reshape(language_model(flat), (2, count, STEPS)) if language_model else None
        found, of_noise = (
            [
                measured(path, study.word_vectors, None if losses is None else losses[side, pair])
                for pair, path in enumerate(paths)
            ]
            for side, paths in enumerate(sides)
        )
        _score(case, finding, name, found, of_noise)
        for pair, path in zip(pairs[:SHOWN], sides[0], strict=False):
            ends = [study.texts[row] for row in pair]
            finding.details["paths"].append({"path": name, "ends": ends, "sentences": path})
    _score_retention(case, finding)
    return finding


def _decoded(case: Case, pairs: np.ndarray) -> list[list[list[list[str]]]]:
    """By kind of path, then for the codes and for noise, then by pair."""
    return case.subject.say([_walked(case, pairs, path, STEPS) for path in case.subject.paths])


def _walked(case: Case, pairs: np.ndarray, path: str, steps: int) -> list[list[list[np.ndarray]]]:
    walk = case.subject.paths[path]
    return [[list(walk(side[a], side[b], steps)) for a, b in pairs] for side in case.sides]


def _score(
    case: Case, finding: Finding, path: str, found: list[Interpolation], noise: list[Interpolation]
) -> None:
    def defined(paths: list[Interpolation], measure: str) -> list[float]:
        return [value for x in paths if (value := getattr(x, measure)) is not None]

    for measure, bounds in _BOUNDS.items():
        if values := defined(found, measure):
            ends = defined(found, "quality_of_ends") if measure == "quality" else []
            controls = {"ends": float(np.mean(ends))} if ends else {}
            score = case.mean(values, defined(noise, measure), bounds, controls)
            finding.scores[f"{path}/{measure}"] = score
    if left_out := len(found) - len(defined(found, "smoothness")):
        finding.notes.append(
            f"{left_out} {path} paths have no smoothness: their content words never change, or a "
            "sentence has none."
        )


def _score_retention(case: Case, finding: Finding) -> None:
    study = case.study
    if shared := study.contents.draw_shared(study.trials, 2, study.random("retention")):
        pairs = np.array([x.rows for x in shared])
        sides = _walked(case, pairs, "linear", RETENTION_STEPS)
        inner = case.subject.say([[path[1:-1] for path in paths] for paths in sides])
        for measure, labeller in roles.possible(shared, study.measures).items():
            shares = [roles.kept(shared, said, labeller).mean(axis=1) for said in inner]
            finding.scores[f"linear/{measure}"] = case.mean(*shares)
        finding.notes.append(f"Retention is on {len(shared)} other pairs, whose ends share a word.")
