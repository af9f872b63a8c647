"""Moves the sentiment of Yelp sentences, as a learned attribute.

    python experiments/sentiment.py

The judge reads character n-grams, and learns from reviews that the edits' own classifier never
saw. Adds to results/sentiment.json a row at a time.
"""

import argparse
from pathlib import Path

import numpy as np
from recording import RESULTS, Record, share, shuffled, training_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import lvae_jax as lvae
from lvae_jax.control import Request, edit_many
from lvae_jax.metrics import bleu1

CONFIG = lvae.recipes.pooled_vae().with_settings(
    {"max_length": 24, "training.buckets": 2, "training.steps": 300}
)
OPPOSITE = {"positive": "negative", "negative": "positive"}


def drawn(data: str, count: int) -> list:
    return shuffled(lvae.read_data(data))[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/yelp"))
    parser.add_argument("--result", type=Path, default=RESULTS / "sentiment.json")
    options = parser.parse_args()

    record, examples = Record(options.result), drawn("yelp-rewrites:test", 100)
    texts = [x.text for x in examples]
    wanted = [OPPOSITE[x.annotations["sentiment"]] for x in examples]
    sources = set(texts)
    known = [x for x in drawn("yelp:test", 30_000) if x.text not in sources]
    judge = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(3, 5), min_df=3),
        LogisticRegression(C=10, class_weight="balanced", max_iter=1000),
    ).fit([x.text for x in known], [x.annotations["sentiment"] for x in known])

    def scores(said: list[str]) -> dict:
        kept = np.mean([bleu1(a.lower(), b) for a, b in zip(said, texts, strict=True)])
        return {"moved": share(judge.predict(said) == wanted), "bleu1_to_source": kept}

    def edited() -> dict:
        requests = [
            Request(x, attributes={"sentiment": y}) for x, y in zip(texts, wanted, strict=True)
        ]
        edits = edit_many(model, requests, data="yelp:train")
        said, verified = [x.text for x in edits], np.array([x.verified for x in edits])
        return {
            **scores(said),
            "verified": share(verified),
            "wrongly_verified": share((judge.predict(said) != wanted)[verified]),
            "training": training_of(model, options.out),
        }

    reviews = [x.text for x in drawn("yelp:train", 10_000)]
    model = lvae.train(CONFIG, reviews, options.out, checkpoint_every=10_000)
    record.add("people's rewrites", lambda: scores([x.annotations["rewrite"] for x in examples]))
    record.add("reconstructions", lambda: scores(model.reconstruct(texts)))
    record.add("edits", edited)


if __name__ == "__main__":
    main()
