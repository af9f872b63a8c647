"""Trains `english`, the model of ordinary English in the package, and scores it.

    python experiments/english.py --pairs tatoeba-minimal.tsv.gz [--split validation]

Trains `semantic` on a part of the corpus `english` in stages, each of which goes on from the one
before. A stage saves every 100 steps, and the same command resumes it. With `--from-shipped`, only
the last stage runs, from the weights in the package. Writes results/english.json.

`python scripts/ship_model.py english`, with the same options, also replaces the package's weights.
"""

import argparse
import csv
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from recording import mean, options_of, record_model, share, text_hash, training_of

import lvae_jax as lvae

NAME = "english"
STAGES = ({"minutes": 77}, {"minutes": 85, "seed": 1, "learning_rate": 1.5e-3, "decay": 0.8})
RESTYLED, JOINED = 2_400, 900
SENTENCES = {"tatoeba": 56_000, "common-voice": 20_000, "openstax": 16_000, "medquad": 4_000}
PATHS, POINTS, PARAPHRASES, LONG = 12, 9, 32, 32
LEAST_NEARNESS = 0.7  # as in the meaning score `noise`


def training_text() -> list[str]:
    """One Tatoeba sentence in six is about Tom, who would then be in everything that is decoded."""
    examples, chosen = lvae.read_data("english:train"), []
    for source, count in SENTENCES.items():
        texts = (x.text for x in examples if x.annotations["source"] == source)
        usable = (text for text in texts if "Tom" not in text and len(text.split()) >= 5)
        chosen += sorted(usable, key=lambda text: text_hash(f"{NAME} {text}"))[:count]
    return chosen


def restyled(text: str, style: int) -> str:
    """As corpora and people also write: tokenised, without capitals, or without a full stop."""
    spaced = re.sub(r"(?<=\S)([.,?!;:](?!\d)|n't|'(?:s|re|ll|ve|m|d)\b)", r" \1", text)
    bare = text.rstrip(".?!")
    return (spaced.lower(), spaced.lower().rstrip(".?! "), bare.lower(), bare, spaced)[style % 5]


def minimal_pairs(path: Path) -> list[dict]:
    """Half of the pairs, by a hash of the source, so that the others can test directions."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        pairs = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    records = []
    for pair in pairs:
        source, target, change = pair["source"], pair["target"], pair["kind"]
        if (draw := zlib.crc32(source.encode()) % 4) >= 2 or "Tom" in source + target:
            continue
        if draw:
            source, target, change = target, source, f"{change}, reversed"
        records += [{"text": source}, {"text": target, "rewrite_of": source, "change": change}]
    return records


def later_text(texts: list[str], pairs: Path) -> list[dict]:
    """Adds people's minimal pairs, other styles of writing, and texts of two sentences."""
    some = sorted(texts, key=lambda text: text_hash(f"restyled {text}"))[:RESTYLED]
    long = sorted((x for x in texts if 17 <= len(x.split()) <= 23), key=text_hash)[: 2 * JOINED]
    more = [restyled(text, style) for style, text in enumerate(some)]
    more += map(" ".join, zip(long[::2], long[1::2], strict=True))
    records = {text: {"text": text} for text in (*texts, *more)}
    for record in minimal_pairs(pairs):
        records[record["text"]] = records.get(record["text"], {}) | record
    return list(records.values())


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
        "fluent": share(lvae.probes.are_fluent(said, [[text] for text in texts], judges)),
    }


def long_texts(model, cases) -> dict:
    """News sentences, joined into texts of 45 to 64 tokens."""
    joined = [" ".join(pair) for pair in itertools.pairwise(cases.news)]
    texts = [x for x, n in zip(joined, model.count_tokens(joined), strict=True) if 45 <= n <= 64]
    pairs = zip(model.reconstruct(texts[:LONG]), texts[:LONG], strict=True)
    return share([decoded.split() == text.split() for decoded, text in pairs])


def scores(model, split: str, texts: list[str], examples: Path) -> dict:
    """The result file holds numbers alone, so that it shows no test sentence."""
    judges, cases = lvae.probes.Judges(), lvae.probes.read_cases(split)
    found = lvae.probes.meaning(model, split=split, training_data=texts, judges=judges)
    examples.write_text(json.dumps(found.to_json(), indent=1))
    return {
        "split": split,
        "scores": found.figures(),
        "paths": paths(model, cases),
        "without_wording": without_wording(model, cases, judges),
        "long": long_texts(model, cases),
    }


def main(ship: Callable | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--pairs", type=Path, required=True, help="columns kind, source, target")
    parser.add_argument("--from-shipped", action="store_true")
    options = options_of(parser, NAME, Path("runs", NAME))
    first = training_text()
    records = later_text(first, options.pairs)
    texts, start = [x["text"] for x in records], NAME if options.from_shipped else None
    for stage in range(len(STAGES))[-1 if options.from_shipped else 0 :]:
        config = lvae.recipes.semantic().with_training(precision="float32", **STAGES[stage])
        run, data = options.runs / f"stage-{stage + 1}", records if stage else first
        model = lvae.train(config, data, run, start_from=start, checkpoint_every=100)
        start = run
    training = {"training": training_of(model, run)}
    examples = options.runs / f"meaning-{options.split}.json"

    def row(model) -> dict:
        return scores(model, options.split, texts, examples) | training

    record_model(options.result, NAME, model, row, ship)


if __name__ == "__main__":
    main()
