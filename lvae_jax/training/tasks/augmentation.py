"""Geometric augmentation (Zhang et al. 2024): new sentences from between a cluster's own."""

from collections.abc import Collection, Sequence

import numpy as np

from lvae_jax.base.notices import log
from lvae_jax.data.cleaning import folded
from lvae_jax.data.splits import wording
from lvae_jax.models.losses.flow_targets import Clusters
from lvae_jax.runtime.annotators.examples import label_roles
from lvae_jax.runtime.autoencoder_runner import Latents
from lvae_jax.runtime.model import Model
from lvae_jax.semantics.contents import heads, stems

MOST_ATTEMPTS = 3
"""For each sentence that a cluster lacks."""


def neighbours(z: Latents, count: int, step: float, random: np.random.Generator) -> Latents:
    """Each is the average of two rows, with one coordinate moved towards a draw from N(0, 1)."""
    first = random.integers(len(z), size=count)
    second = (first + random.integers(1, len(z), size=count)) % len(z)
    points = (z[first] + z[second]) / 2
    moved = np.arange(count), random.integers(z.shape[1], size=count)
    points[moved] += step * (random.standard_normal(count) - points[moved])
    return points


def new_sentences(
    base: Model,
    z: Latents,
    content: str,
    target: Clusters,
    barred: Collection[str],
    random: np.random.Generator,
) -> tuple[list[str], int]:
    """Those that still have the role's content, and the number of attempts.

    None has a `wording` that is `barred`.
    """
    wanted, attempts = max(target.fill - len(z), 0), 0
    kept, seen = list[str](), set[str]()
    while len(kept) < wanted and attempts < MOST_ATTEMPTS * wanted:
        count = min(max(wanted - len(kept), 64), MOST_ATTEMPTS * wanted - attempts)
        said = {folded(x): x for x in base.decode(neighbours(z, count, target.step, random))}
        new = [x for key, x in said.items() if key not in seen and wording(x) not in barred]
        new = [text for text in new if content in stems(text)]  # which spares the labeller
        labelled = zip(new, label_roles(new), strict=True)
        kept += [text for text, tags in labelled if heads(text, tags).get(target.role) == content]
        seen, attempts = seen | said.keys(), attempts + count
    return kept[:wanted], attempts


def augmented(
    base: Model, clusters: Sequence[Latents], target: Clusters, barred: Collection[str], seed: int
) -> tuple[list[Latents], dict[str, float]]:
    """The new sentences are encoded again, so that each latent is a real sentence's."""
    random, filled, added, attempts = np.random.default_rng(seed), [], 0, 0
    for content, z in zip(target.contents, clusters, strict=True):
        texts, tried = new_sentences(base, z, content, target, barred, random)
        log.info(
            f"{target.role} {content}: {len(z):,} sentences, {len(texts):,} more in {tried:,} tries"
        )
        filled.append(np.concatenate([z, base.encode(texts, truncate=True)]))
        added, attempts = added + len(texts), attempts + tried
    return filled, {"augmented": added, "acceptance_rate": added / max(attempts, 1)}
