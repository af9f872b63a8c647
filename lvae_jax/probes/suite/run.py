"""Runs the probes on each model, and gathers what they find."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from lvae_jax.base.errors import unknown
from lvae_jax.base.notices import log
from lvae_jax.data.trees import TreeError
from lvae_jax.probes.code_subject import CodeSubject, subject_of
from lvae_jax.probes.subject import Subject
from lvae_jax.probes.suite.arithmetic import arithmetic
from lvae_jax.probes.suite.case import Case, Finding, Study, UnsupportedError
from lvae_jax.probes.suite.clusters import clusters
from lvae_jax.probes.suite.codes import codes
from lvae_jax.probes.suite.dimensions import dimensions
from lvae_jax.probes.suite.disentanglement import disentanglement
from lvae_jax.probes.suite.edits import edits
from lvae_jax.probes.suite.groups import groups
from lvae_jax.probes.suite.interpolation import interpolation
from lvae_jax.probes.suite.linguistic import linguistic
from lvae_jax.probes.suite.meaning import meaning
from lvae_jax.probes.suite.reconstruction import reconstruction
from lvae_jax.probes.suite.similarity import similarity
from lvae_jax.probes.suite.traversal import traversal
from lvae_jax.runtime.trained_model import TrainedModel

PROBES: dict[str, Callable[[Case], Finding]] = {
    probe.__name__: probe
    for probe in (
        reconstruction,
        codes,
        groups,
        dimensions,
        disentanglement,
        clusters,
        interpolation,
        arithmetic,
        edits,
        traversal,
        linguistic,
        similarity,
        meaning,
    )
}
_MOST_LOG_RECORDS = 400


def chosen(what: str, asked: Iterable[str] | None, known: Iterable[str]) -> list[str]:
    """Names given one by one or with commas, in the order of `known`; all of them for None."""
    if asked is None:
        return list(known)
    names = [x.strip() for text in listed(asked) for x in text.split(",") if x.strip()]
    for name in names:
        if name not in known:
            raise unknown(what, name, known)
    return [name for name in known if name in names]


def listed(asked: Iterable[str]) -> list[str]:
    return [asked] if isinstance(asked, str) else list(asked)


def examine(
    name: str,
    subject: Subject,
    study: Study,
    probes: Iterable[str],
    after_probe: Callable[[dict[str, Any]], None] = lambda results: None,
) -> dict[str, Any]:
    """One model's results. `after_probe` is given them as they stand after each probe."""
    # The user's sentences have been checked. STS-B's and those that probes make must not stop it.
    if isinstance(subject.codec, TrainedModel):
        subject = subject_of(subject.codec.with_truncation())
    case = Case(study, subject)
    results: dict[str, Any] = {
        "name": name,
        "latent_size": case.codes.shape[1],  # now, so that a bad tree is an error and no skip
        **({"discrete": True} if isinstance(subject, CodeSubject) else {}),
        "training": _curves(subject.training_log()),
        "probes": {},
        "skipped": {},
    }
    for probe in probes:
        began = time.monotonic()
        try:
            results["probes"][probe] = PROBES[probe](case).to_json()
            log.info(f"{name}: {probe} took {time.monotonic() - began:.0f} s")
        except (UnsupportedError, TreeError) as error:
            results["skipped"][probe] = str(error)
            log.info(f"{name}: {probe} is skipped: {error}")
        after_probe(results)
    return results


def _curves(records: list[dict[str, Any]]) -> dict[str, dict[str, list[list[float]]]]:
    """By measure and split, pairs of a step and a value; thinned evenly if there are many."""
    curves: dict[str, dict[str, list[list[float]]]] = {}
    for measure in ("loss", "nll", "kl", "code_perplexity", "bleu1"):
        for record in records:
            point: list[Any] = [record["step"], record.get(measure)]
            if all(isinstance(x, int | float) and abs(x) < float("inf") for x in point):
                curves.setdefault(measure, {}).setdefault(str(record["split"]), []).append(point)
    for splits in curves.values():
        for split, points in splits.items():
            splits[split] = points[:: -(-len(points) // _MOST_LOG_RECORDS)]
    return curves
