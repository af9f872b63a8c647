"""Codebook features in DistilGPT2 on WorldTree: what codes mark, and what switching one on does.

    python experiments/codebook_features.py

Writes results/codebook_features.json. Codes are chosen on the validation split.
"""

import argparse
import functools
from pathlib import Path

from recording import RESULTS, Record, share, shuffled, trained

import lvae_jax as lvae
from lvae_jax.data.example import role_tags
from lvae_jax.data.sources import read_examples
from lvae_jax.probes.code_activations import CodeActivations

STEPS, TEST_SENTENCES, SAMPLES = 150, 600, 32
WORDS = ("water", "energy", "animals", "plants", "heat", "food")
ROLES = ("ARG0", "V", "ARG1", "ARG2")
STRENGTHS = (1, 3)


def activations(model, examples) -> CodeActivations:
    return CodeActivations(model, examples, list(map(role_tags, examples)))


def role_sign(role: str, known: CodeActivations, test: CodeActivations, sizes: list[int]) -> dict:
    """The code with the best F1 for a role on known sentences, scored on the others."""

    def hits(found: CodeActivations, code: str) -> int:
        return sum(found.role(*place) == role for place in found.places.get(code, ()))

    code = max(known.places, key=lambda x: hits(known, x) / (sizes[0] + len(known.places[x])))
    right = hits(test, code)
    return {"code": code, "precision": right / len(test.places[code]), "recall": right / sizes[1]}


def results(runs: Path) -> dict:
    config = lvae.recipes.codebook_features().with_settings(
        {"training.buckets": 1, "max_length": 20}
    )
    model, training = trained(config, STEPS, "worldtree", runs)
    sets = (
        read_examples("worldtree:validation"),
        shuffled(read_examples("worldtree:test"))[:TEST_SENTENCES],
    )
    known, test = (activations(model, examples) for examples in sets)
    tags = [[tag for x in examples for tag in role_tags(x)] for examples in sets]
    roles = {x: role_sign(x, known, test, [own.count(x) for own in tags]) for x in ROLES}
    for role, row in roles.items():
        row["share_of_words"] = tags[1].count(role) / len(tags[1])

    def having(word: str, **steering) -> list[bool]:
        return [word in text.lower().split() for text in model.sample(SAMPLES, **steering)]

    plain = [text.lower().split() for text in model.sample(SAMPLES * len(WORDS))]
    steered = {"off": share([word in words for word in WORDS for words in plain])}
    codes = {word: known.marking(word)[0] for word in WORDS}
    for strength in STRENGTHS:
        found = [x for word in WORDS for x in having(word, codes=codes[word], strength=strength)]
        steered[f"strength {strength}"] = share(found)
    return {
        "test": lvae.evaluate(model, [x.text for x in sets[1]]),
        "roles": roles,
        "codes": codes,
        "samples_with_the_word": steered,
        "training": training,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/features"))
    parser.add_argument("--result", type=Path, default=RESULTS / "codebook_features.json")
    options = parser.parse_args()
    Record(options.result).add("distilgpt2", functools.partial(results, options.runs))


if __name__ == "__main__":
    main()
