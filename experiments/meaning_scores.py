"""The meaning scores of two tricks and of `explanations`, and a check of the grammar proxy."""

import functools
from pathlib import Path

import numpy as np
from meaning_baselines import NearestSentence, TokenCopy
from recording import read_texts, run_rows, share

import lvae_jax as lvae
from lvae_jax.probes import Judges, are_grammatical, meaning, read_cases

LOOKUP_ENCODER, LOOKUP_SENTENCES = "sentence-transformers/all-MiniLM-L6-v2", 5000
UNJUDGED = ("similarity", "exact", "analogies", "forms")
JUDGED_CASES = {"midpoints": 100, "noise": 20, "samples": 50}
REAL_SENTENCES, MOST_LOSS_RATIO = 120, 0.65
CORRUPTIONS = ("swapped", "replaced", "spliced", "shuffled")


def meaning_scores(
    codec, split: str, training_data, judges: Judges, judged_cases: dict[str, int] = JUDGED_CASES
) -> dict:
    """Only numbers are kept, so that the result file shows no test sentence."""
    found = [meaning(codec, split=split, only=UNJUDGED)]
    for name, limit in judged_cases.items():
        data = training_data if name == "samples" else None
        options = {"limit": limit, "training_data": data, "judges": judges}
        found.append(meaning(codec, split=split, only=name, **options))
    return {
        "split": split,
        "scores": {name: x for own in found for name, x in own.figures().items()},
        "cases": {name: len(x.examples) for own in found for name, x in own.scores.items()},
        "refused": len({text for own in found for text in own.refused}),
    }


def token_copy(split: str, judges: Judges) -> dict:
    """It is given every word that it will be asked about, as a subword vocabulary would have."""
    cases, pairs = read_cases(split), lvae.read_data(f"stsb:{split}")
    texts = [*cases.everyday, *cases.news, *(text for x in cases.analogies for text in x)]
    texts += [text for row in cases.forms for text in row.values()]
    texts += [text for pair in pairs for text in (pair.text, pair.annotations["other"])]
    return meaning_scores(TokenCopy(texts), split, texts, judges)


def lookup(split: str, judges: Judges) -> dict:
    texts = read_texts("english:train", limit=LOOKUP_SENTENCES)
    return meaning_scores(
        NearestSentence(texts, lvae.load(LOOKUP_ENCODER).encode), split, texts, judges
    )


def corrupted(text: str, other: str, kind: str, random: np.random.Generator) -> str:
    """The first word and the final mark stay. Some results are still grammatical by chance."""
    words, others = text[:-1].split(), other[:-1].split()
    place = random.integers(1, len(words) - 1)
    if kind == "swapped":
        words[place : place + 2] = words[place + 1], words[place]
    elif kind == "replaced":
        words[place] = random.choice(others[1:])
    elif kind == "spliced":
        words = words[: max(len(words) // 2, 2)] + others[len(others) // 2 :]
    else:
        words[1:] = random.permutation(words[1:])
    return " ".join(words) + text[-1]


def grammar_proxy(split: str, judges: Judges) -> dict:
    """The shares of real and of corrupted sentences that the proxy calls grammatical."""
    real, random = read_texts(f"english:{split}", limit=REAL_SENTENCES), np.random.default_rng(0)
    groups = {"real": real}
    for start, kind in enumerate(CORRUPTIONS):
        rows = range(start, len(real), len(CORRUPTIONS))
        groups[kind] = [corrupted(real[row], real[row - 1], kind, random) for row in rows]
    passed = {
        name: share(are_grammatical(texts, judges, MOST_LOSS_RATIO))
        for name, texts in groups.items()
    }
    return {"split": split, "most_loss_ratio": MOST_LOSS_RATIO, "passed": passed}


def rows(split: str, runs: Path) -> dict:
    judges = Judges()
    return {
        "token copy": functools.partial(token_copy, split, judges),
        "nearest training sentence": functools.partial(lookup, split, judges),
        "explanations": lambda: meaning_scores(
            lvae.load("explanations"), split, "worldtree", judges
        ),
        "grammar proxy": functools.partial(grammar_proxy, split, judges),
    }


if __name__ == "__main__":
    run_rows(__doc__, "meaning_scores", rows)
