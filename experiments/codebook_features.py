"""Codebook features in DistilGPT2 on WorldTree: what codes mark, and what switching one on does.

    python experiments/codebook_features.py

Writes results/codebook_features.json. Codes are chosen on the validation split.
"""

import argparse
import functools
from pathlib import Path

from recording import RESULTS, Record, share, shuffled, trained

import lvae_jax as lvae
from lvae_jax.probes import code_meanings

STEPS, TEST_SENTENCES, SAMPLES = 150, 600, 32
WORDS = ("water", "energy", "animals", "plants", "heat", "food")
ROLES = ("ARG0", "V", "ARG1", "ARG2")
STRENGTHS = (1, 3)


def role_counts(model, examples, role: str, **options) -> dict[str, tuple[int, int]]:
    """For each code, how many words it is active at: those that have the role, and all of them."""
    # A code's meaning lists only its commonest roles, so all the others become O.
    records = [
        {"text": x.text, "roles": [tag if tag == role else "O" for tag in x.annotations["roles"]]}
        for x in examples
    ]
    meanings = code_meanings(model, records, limit=len(records), annotate=False, **options)
    return {x.code: (round(x.roles.get(role, 0) * x.count), x.count) for x in meanings}


def role_sign(model, role: str, known: list, test: list, sizes: list[int]) -> dict:
    """The code with the best F1 for a role on known sentences, scored on the others."""
    counts = role_counts(model, known, role, n=len(model.codebooks) * model.config.codebooks.size)
    code = max(counts, key=lambda x: counts[x][0] / (sizes[0] + counts[x][1]))
    right, active = role_counts(model, test, role, codes=code)[code]
    return {"code": code, "precision": right / active, "recall": right / sizes[1]}


def word_sign(model, word: str, known: list) -> str:
    """The code with the best F1 for a word."""
    texts = [x.text for x in known]
    return code_meanings(model, texts, limit=len(texts), word=word, n=1, annotate=False)[0].code


def results(runs: Path) -> dict:
    config = lvae.recipes.codebook_features().with_settings(
        {"training.buckets": 1, "max_length": 20}
    )
    model, training = trained(config, STEPS, "worldtree", runs)
    model = model.with_truncation()
    known, test = sets = (
        lvae.read_data("worldtree:validation"),
        shuffled(lvae.read_data("worldtree:test"))[:TEST_SENTENCES],
    )
    tags = [[tag for x in examples for tag in x.annotations["roles"]] for examples in sets]
    roles = {x: role_sign(model, x, known, test, [own.count(x) for own in tags]) for x in ROLES}
    for role, row in roles.items():
        row["share_of_words"] = tags[1].count(role) / len(tags[1])

    def having(word: str, **steering) -> list[bool]:
        return [word in text.lower().split() for text in model.sample(SAMPLES, **steering)]

    plain = [text.lower().split() for text in model.sample(SAMPLES * len(WORDS))]
    steered = {"off": share([word in words for word in WORDS for words in plain])}
    codes = {word: word_sign(model, word, known) for word in WORDS}
    for strength in STRENGTHS:
        found = [x for word in WORDS for x in having(word, codes=codes[word], strength=strength)]
        steered[f"strength {strength}"] = share(found)
    return {
        "test": lvae.evaluate(model, [x.text for x in test]),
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
