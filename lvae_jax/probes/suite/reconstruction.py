"""Whether sentences come back from their codes, which every other decoded figure relies on."""

import numpy as np

from lvae_jax.metrics.text import bleu1
from lvae_jax.probes.suite.case import Case, Finding

SHOWN = 6


def reconstruction(case: Case) -> Finding:
    texts = case.study.texts[: 8 * case.study.trials]
    order = np.argsort([len(text) for text in texts], kind="stable")  # so batches end together
    said, of_noise = case.subject.say([[side[row] for row in order] for side in case.sides])
    wanted = [texts[row] for row in order]
    measures = {"bleu1": bleu1, "exact_match": lambda a, b: a.split() == b.split()}
    return Finding(
        scores={
            name: case.mean([*map(measure, said, wanted)], [*map(measure, of_noise, wanted)])
            for name, measure in measures.items()
        },
        notes=[f"On {len(texts)} sentences."],
        details={
            "examples": [
                {"inputs": [wanted[place]], "sentence": said[place]}
                for place in np.argsort(order)[:SHOWN]
            ]
        },
    )
