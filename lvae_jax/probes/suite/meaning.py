"""The scores of `lvae meaning` on a part of their validation cases, without any download."""

import dataclasses

from lvae_jax.nn import hosts
from lvae_jax.probes.meaning_scores import judges, scores
from lvae_jax.probes.meaning_scores.scores import MeaningScore, can_sample, group_by_kind
from lvae_jax.probes.suite.context import ProbeContext, ProbeResult, UnsupportedProbeError
from lvae_jax.runtime.model import Model, with_reranking

SHOWN, CASES_A_TRIAL = 4, 2
LEAST_EXACT = 0.1
"""Below this share of everyday sentences, the judged scores are not worth their minutes."""


def meaning(context: ProbeContext) -> ProbeResult:
    # As `lvae meaning` decodes, so that the two give the same scores.
    codec, limit = with_reranking(context.space.codec, True), CASES_A_TRIAL * context.setup.trials

    def measured(*names: str) -> scores.Meaning:
        try:
            return scores.meaning(codec, only=names, limit=limit, seed=context.setup.seed)
        except Exception as error:
            if isinstance(codec, Model):
                raise
            # A user's codec may have been written for the sentences of their data alone.
            raise UnsupportedProbeError(
                f"the codec failed on other text ({error!r:.80})"
            ) from error

    found = measured("exact", "analogies", "forms")
    if all(example["sentence"] is None for example in found.scores["exact"].examples):
        reason = next(iter(found.refused.values()))
        raise UnsupportedProbeError(f"the codec refuses ordinary English ({reason})")
    notes = [f"On up to {limit} validation cases of each kind, and not on the given data."]
    left_out = "Midpoints, noise and samples are left out, because"
    if found.scores["exact"].parts["everyday"] < LEAST_EXACT:
        notes.append(f"{left_out} few everyday sentences come back. lvae meaning scores them.")
    elif not all(hosts.exchange(judges.are_downloaded(), "looking for the judges")):
        notes.append(f"{left_out} their judges are not downloaded. lvae meaning downloads them.")
    else:
        judged = measured("midpoints", "noise", *["samples"] * can_sample(codec))
        found = dataclasses.replace(
            found, scores=found.scores | judged.scores, notes=found.notes + judged.notes
        )
    result = ProbeResult(notes=notes + found.notes, details={"examples": {}})
    for name, score in found.scores.items():
        for key, values in _outcomes(name, score).items():
            bounds = (-1, 1) if key.endswith("nearness") else (0, 1)
            result.scores[key] = context.mean_score(values, [], bounds)
        spacing = max(len(score.examples) // SHOWN, 1)  # which reaches each kind of case
        result.details["examples"][name] = score.examples[::spacing][:SHOWN]
    return result


def _outcomes(name: str, score: MeaningScore) -> dict[str, list[float]]:
    """Each case's figure, under the report's `group/measure`."""
    if name == "noise":
        groups = {f"noise {level}": own for level, own in group_by_kind(score.examples).items()}
    else:
        groups = group_by_kind(score.examples) if name in ("exact", "forms") else {}
    fields = {
        "exact": {"exact_match": "passed"},
        "forms": {"form": "passed"},
        "analogies": {"analogy": "passed"},
        "midpoints": {"midpoint": "passed", "new": "new", "fluent": "fluent", "between": "between"},
        "noise": {"fluent": "fluent", "nearness": "nearness"},
        "samples": {"grammatical": "grammatical"},
    }[name]
    return {
        f"{group}/{measure}": [example[field] for example in own]
        for group, own in (groups or {name: score.examples}).items()
        for measure, field in fields.items()
    }
