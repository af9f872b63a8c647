"""What the codes of a model with one code a token stand for."""

import dataclasses
from collections import Counter

import numpy as np

from lvae_jax.probes.code_subject import CodeSubject
from lvae_jax.probes.meanings import Activations
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError

SHOWN, LEAST_WORDS = 30, 5


def codes(case: Case) -> Finding:
    if not isinstance(subject := case.subject, CodeSubject):
        raise UnsupportedError("its latent is not discrete")
    found = Activations(subject.codec, case.study.examples, case.study.contents.tags)
    ranked = found.commonest()
    common = [found.meaning(x) for x in ranked if len(found.places[x]) >= LEAST_WORDS]
    finding = Finding(
        notes=[
            f"{len(ranked):,} of {len(subject.codec.codebook):,} codes are used here. The scores "
            f"are means over the {len(common):,} that have at least {LEAST_WORDS} words."
        ],
        details={"codes": [dataclasses.asdict(found.meaning(x)) for x in ranked[:SHOWN]]},
    )
    if common:
        finding.scores["word_purity"] = case.mean([max(x.words.values()) for x in common], [])
    if tagged := [x for x in common if x.roles]:
        roles = [tag for tags in case.study.contents.tags for tag in tags or ()]
        random = case.study.random("codes' roles")
        drawn = (Counter(random.choice(roles, x.count)) for x in tagged)
        chance = np.array([max(counts.values()) / counts.total() for counts in drawn])
        finding.scores["role_purity"] = case.mean([max(x.roles.values()) for x in tagged], chance)
    return finding
