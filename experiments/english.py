"""Makes `english`, the model of ordinary English in the package, and scores it as users get it.

    python experiments/english.py [--split validation]

Trains `semantic` on a part of the corpus `english`. The run saves every 200 steps, and the same
command resumes it. Writes the weights into lvae_jax/storage/models, and
results/english.json.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
from recording import Record, mean, options_of, share, training_of

import lvae_jax as lvae
from lvae_jax.data.sources import read_examples
from lvae_jax.data.splits import stable_sample
from lvae_jax.model.model import runner_of
from lvae_jax.probes.meaning_scores.cases import read_cases
from lvae_jax.probes.meaning_scores.criteria import are_fluent, is_exact
from lvae_jax.probes.meaning_scores.scores import LEAST_NEARNESS
from lvae_jax.storage.shipped import ADAPTERS, SHIPPED, write_shipped

NAME, MINUTES = "english", 77
SENTENCES = {"tatoeba": 56_000, "common-voice": 20_000, "openstax": 16_000, "medquad": 4_000}
PATHS, POINTS, PARAPHRASES, LONG = 12, 9, 32, 32


def training_text() -> list[str]:
    """One Tatoeba sentence in six is about Tom, who would then be in everything that is decoded."""
    examples, chosen = read_examples("english:train"), []
    for source, count in SENTENCES.items():
        texts = (x.text for x in examples if x.annotations["source"] == source)
        usable = (text for text in texts if "Tom" not in text and len(text.split()) >= 5)
        chosen += stable_sample(usable, count, lambda text: f"{NAME} {text}")
    return chosen


def paths(model, cases) -> dict:
    z = model.encode([text for _, *ends in cases.midpoints[:PATHS] for text in ends])
    said = model.decode(np.linspace(z[::2], z[1::2], POINTS, axis=1).reshape(-1, z.shape[1]))
    distinct = [len(set(path)) for path in np.reshape(said, (PATHS, POINTS))]
    return {"distinct": mean(distinct), "five_or_more": share([x >= 5 for x in distinct])}


def without_wording(model, cases, judges) -> dict:
    z = model.encode(texts := cases.everyday[:PARAPHRASES])
    z[:, model.groups["wording"]] = 0
    said = model.decode(z)
    nearness = judges.nearness(said, texts)
    return {
        "nearness": mean(nearness),
        "near": share(nearness >= LEAST_NEARNESS),
        "fluent": share(are_fluent(said, [[text] for text in texts], judges)),
    }


def long_texts(model, cases) -> dict:
    """News sentences, joined into texts of 45 to 64 tokens."""
    joined = [" ".join(pair) for pair in itertools.pairwise(cases.news)]
    texts = [x for x, n in zip(joined, model.count_tokens(joined), strict=True) if 45 <= n <= 64]
    return share(list(map(is_exact, model.reconstruct(texts[:LONG]), texts)))


def scores(model, split: str, texts: list[str], examples: Path) -> dict:
    """The result file holds numbers alone, so that it shows no test sentence."""
    judges, cases = lvae.probes.Judges(), read_cases(split)
    found = lvae.probes.meaning(model, split=split, training_data=texts, judges=judges)
    examples.write_text(json.dumps(found.to_json(), indent=1))
    return {
        "split": split,
        "scores": found.figures(),
        "paths": paths(model, cases),
        "without_wording": without_wording(model, cases, judges),
        "long": long_texts(model, cases),
        "bytes": (SHIPPED / NAME / ADAPTERS).stat().st_size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    options = options_of(parser, NAME, Path("runs", NAME))
    config = lvae.recipes.semantic().with_training(minutes=MINUTES, precision="float32")
    model = lvae.train(config, texts := training_text(), options.runs, checkpoint_every=200)
    (folder := SHIPPED / NAME).mkdir(parents=True, exist_ok=True)
    write_shipped(folder, runner_of(model).blueprint, runner_of(model).weights)
    record, training = Record(options.result), {"training": training_of(model, options.runs)}
    record.rows.pop(NAME, None)  # the scores must be those of the weights just written
    examples = options.runs / f"meaning-{options.split}.json"
    record.add(NAME, lambda: scores(lvae.load(NAME), options.split, texts, examples) | training)


if __name__ == "__main__":
    main()
