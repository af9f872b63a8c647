"""The probes that decode latents: reconstruction, interpolation, arithmetic and traversal."""

import math
from typing import Any

import numpy as np

from lvae_jax.metrics.text import bleu1
from lvae_jax.probes.geometry import dimension_sweep, random_walk
from lvae_jax.probes.language_models import Trigrams
from lvae_jax.probes.latent_space import TokenCodeSpace
from lvae_jax.probes.suite import context
from lvae_jax.probes.suite.context import ProbeContext, ProbeResult, UnsupportedProbeError
from lvae_jax.probes.text import PULL, Interpolation, score_path

_RECONSTRUCTIONS_SHOWN = 6


def reconstruction(case: ProbeContext) -> ProbeResult:
    texts = case.study.texts[: 8 * case.study.trials]
    order = np.argsort([len(text) for text in texts], kind="stable")  # so batches end together
    said, of_noise = case.subject.say([[side[row] for row in order] for side in case.sides])
    wanted = [texts[row] for row in order]
    measures = {"bleu1": bleu1, "exact_match": lambda a, b: a.split() == b.split()}
    return ProbeResult(
        scores={
            name: case.mean([*map(measure, said, wanted)], [*map(measure, of_noise, wanted)])
            for name, measure in measures.items()
        },
        notes=[f"On {len(texts)} sentences."],
        details={
            "examples": [
                {"inputs": [wanted[place]], "sentence": said[place]}
                for place in np.argsort(order)[:_RECONSTRUCTIONS_SHOWN]
            ]
        },
    )


PATH_STEPS, RETENTION_STEPS, _PATHS_SHOWN = 11, 5, 3
_FEWEST_TRIGRAM_SENTENCES = 20
_BOUNDS = {
    "smoothness": (0, 1),
    "largest_step": (0, 1),
    "distinct": (1, PATH_STEPS),
    "quality": (0, math.inf),
}


def interpolation(case: ProbeContext) -> ProbeResult:
    study = case.study
    if not (count := min(study.trials, len(study.texts) // 2)):
        raise UnsupportedProbeError("it needs two different sentences")
    pairs, known = np.arange(2 * count).reshape(count, 2), study.texts[2 * count :]
    finding = ProbeResult(details={"paths": []})
    finding.notes.append(f"On {count} pairs. Word vectors: {study.word_vectors_name}.")
    language_model = study.language_model or (
        Trigrams(known) if len(known) >= _FEWEST_TRIGRAM_SENTENCES else None
    )
    finding.notes.append(
        f"Language model: {study.language_model_name}."
        if language_model
        else "No quality: too few sentences are left to fit a language model."
    )
    for name, sides in zip(case.subject.paths, _decode_paths(case, pairs), strict=True):
        flat = [sentence for side in sides for path in side for sentence in path]
        losses = (
            np.reshape(language_model(flat), (2, count, PATH_STEPS)) if language_model else None
        )
        found, of_noise = (
            [
                score_path(path, study.word_vectors, None if losses is None else losses[side, pair])
                for pair, path in enumerate(paths)
            ]
            for side, paths in enumerate(sides)
        )
        _score_paths(case, finding, name, found, of_noise)
        for pair, path in zip(pairs[:_PATHS_SHOWN], sides[0], strict=False):
            ends = [study.texts[row] for row in pair]
            finding.details["paths"].append({"path": name, "ends": ends, "sentences": path})
    _score_retention(case, finding)
    return finding


def _decode_paths(case: ProbeContext, pairs: np.ndarray) -> list[list[list[list[str]]]]:
    """By kind of path, then for the codes and for noise, then by pair."""
    return case.subject.say(
        [_path_points(case, pairs, path, PATH_STEPS) for path in case.subject.paths]
    )


def _path_points(
    case: ProbeContext, pairs: np.ndarray, path: str, steps: int
) -> list[list[list[np.ndarray]]]:
    walk = case.subject.paths[path]
    return [[list(walk(side[a], side[b], steps)) for a, b in pairs] for side in case.sides]


def _score_paths(
    case: ProbeContext,
    finding: ProbeResult,
    path: str,
    found: list[Interpolation],
    noise: list[Interpolation],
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


def _score_retention(case: ProbeContext, finding: ProbeResult) -> None:
    study = case.study
    if shared := study.contents.draw_shared(study.trials, 2, study.random("retention")):
        pairs = np.array([x.rows for x in shared])
        sides = _path_points(case, pairs, "linear", RETENTION_STEPS)
        inner = case.subject.say([[path[1:-1] for path in paths] for paths in sides])
        for measure, labeller in context.applicable_measures(shared, study.measures).items():
            shares = [context.keeps_content(shared, said, labeller).mean(axis=1) for said in inner]
            finding.scores[f"linear/{measure}"] = case.mean(*shares)
        finding.notes.append(f"Retention is on {len(shared)} other pairs, whose ends share a word.")


_SUMS_SHOWN = 2
OPERATIONS = {
    "sum": (1, 1, 0),
    "difference": (1, -1, 0),
    "average": (0.5, 0.5, 0),
    "analogy": (1, -1, 1),
}


def arithmetic(case: ProbeContext) -> ProbeResult:
    study, random = case.study, case.study.random("arithmetic")
    if not (shared := study.contents.draw_shared(2 * study.trials, 3, random)):
        raise UnsupportedProbeError("no three sentences share a role's content, or a content word")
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

    what = "content word" if shared[0].role == context.ANY_ROLE else "role and its content"
    finding = ProbeResult(notes=[f"On {len(shared)} sets of sentences that share a {what}."])
    finding.details = {
        "examples": [],
        "norms": {k: float(np.mean([*map(np.linalg.norm, own)])) for k, own in measured.items()},
    }
    for (name, signs), sides in zip(OPERATIONS.items(), case.subject.say(results), strict=True):
        for measure, labeller in context.applicable_measures(shared, study.measures).items():
            found, of_noise, of_unrelated = (
                context.keeps_content(shared, [[text] for text in side], labeller)[:, 0]
                for side in sides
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
            for x, sentence in zip(shared[:_SUMS_SHOWN], sides[0], strict=False)
        ]
    lengths = ", ".join(f"{name} {norm:.3g}" for name, norm in finding.details["norms"].items())
    finding.notes.append(f"Mean lengths of the vectors: {lengths}.")
    return finding


WALK_STARTS, SWEPT_DIMENSIONS, WALK_STEPS = 2, 4, 9
STEP_SIZE = 0.6


def traversal(case: ProbeContext) -> ProbeResult:
    if isinstance(case.subject, TokenCodeSpace):
        return _traverse_codes(case, case.subject)
    centre, spread = case.codes.mean(axis=0), case.codes.std(axis=0)
    widest, random = (
        np.argsort(-spread, kind="stable")[:SWEPT_DIMENSIONS],
        case.study.random("walks"),
    )
    walks: list[dict[str, Any]] = []
    paths = []
    for text, start in zip(case.study.texts[:WALK_STARTS], case.codes, strict=False):
        for dimension in widest.tolist():
            paths.append(
                dimension_sweep(start, dimension, centre[dimension], spread[dimension], WALK_STEPS)
            )
            walks.append({"walk": "dimension", "dimension": dimension, "start": text})
            walks[-1]["positions"] = paths[-1][:, dimension].tolist()
        kinds = [("brownian", 0.0, None), ("ou", PULL, None)]
        for name, pull, group in [*kinds, *(("ou", PULL, x) for x in case.subject.groups)]:
            moved = case.subject.groups[group] if group else slice(None)
            paths.append(np.tile(start, (WALK_STEPS, 1)))
            paths[-1][:, moved] = random_walk(start, WALK_STEPS, STEP_SIZE * spread, pull, random)[
                :, moved
            ]
            distances = np.linalg.norm(paths[-1] - start, axis=1).tolist()
            walks.append({"walk": name, "start": text, "positions": distances})
            walks[-1] |= {"group": group} if group else {}
    said = case.subject.decode(np.stack(paths))
    own = {w["start"]: s[0] for w, s in zip(walks, said, strict=True) if w["walk"] == "ou"}
    for walk, sentences in zip(walks, said, strict=True):
        walk |= {"decoded": own[walk["start"]], "sentences": sentences}
    return ProbeResult(
        notes=["The dimensions shown are those that vary most over the data."],
        details={"walks": walks},
    )


def _traverse_codes(case: ProbeContext, subject: TokenCodeSpace) -> ProbeResult:
    walks: list[dict[str, Any]] = []
    paths = []
    for text, states in zip(case.study.texts[:WALK_STARTS], case.sides[0], strict=False):
        for place in subject.telling_places(states)[:SWEPT_DIMENSIONS]:
            paths.append(list(rows := subject.around(states, place, WALK_STEPS)))
            walks.append({"walk": "codes", "dimension": place, "start": text})
            walks[-1]["positions"] = rows[:, place].tolist()
    for walk, sentences in zip(walks, subject.say(paths), strict=True):
        walk |= {"decoded": sentences[0], "sentences": sentences}
    return ProbeResult(
        notes=["One token takes its nearest codes in turn; the number is the code."],
        details={"walks": walks},
    )
