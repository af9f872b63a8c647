"""How often an edit changes one role and keeps the rest, by model and method.

    python experiments/edits.py

Trains what it needs under runs/, and adds to results/edits.json a row at a time; delete that file
to score again.
"""

import argparse
import functools
from collections import defaultdict
from pathlib import Path

import numpy as np
from recording import RESULTS, Record, share, shuffled, training_of
from role_edits import drawn_changes, edits_of_raw_text, edits_of_tagged_text, successes

import lvae_jax as lvae
from lvae_jax.control import Request, edit_many

DEMO = lvae.recipes.pooled_vae(encoder="sentence-transformers/all-MiniLM-L6-v2").with_settings(
    {
        "max_length": 24,
        "training.buckets": 2,
        "training.validation_examples": 32,
        "training.steps": 130,
    }
)
"""The model of `lvae demo`."""
MODELS = {
    "grammar-default": (DEMO, "grammar"),
    "grammar-groups": (
        lvae.recipes.role_groups().with_settings({"training.steps": 60, "training.buckets": 2}),
        "grammar",
    ),
    "worldtree-default": (lvae.recipes.pooled_vae().with_training(steps=1200), "worldtree"),
    "worldtree-groups": (lvae.recipes.role_groups(), "worldtree"),
}
FACTORS = lvae.grammar.FACTORS
ROLE_OF = {"subject": "ARG0", "verb": "V", "object": "ARG1"}


def summary(edits, right, first, kinds) -> dict:
    verified = [bool(x and x.verified) for x in edits]
    by_kind = defaultdict(list)
    for kind, own in zip(kinds, right, strict=True):
        by_kind[kind].append(own)
    return {
        "success": share(right),
        "first_success": share(first),
        "verified": share(verified),
        "wrongly_verified": share([not x for x, v in zip(right, verified, strict=True) if v]),
        "role_not_found": edits.count(None),
        "mean_candidates": float(np.mean([x.candidates for x in edits if x])),
        "by_kind": {kind: [sum(own), len(own)] for kind, own in sorted(by_kind.items())},
    }


def on_grammar(model, examples, factors: list[str], data: str | None = None) -> dict:
    """One factor gets another value, and the result's exact parse must differ in that alone."""
    random, requests, wanted, kinds = np.random.default_rng(0), [], [], []
    for example in examples:
        old, factor = {name: example.annotations[name] for name in FACTORS}, random.choice(factors)
        new = old | {factor: str(random.choice([x for x in FACTORS[factor] if x != old[factor]]))}
        if factor == "subject":
            new["number"] = str(random.choice(FACTORS["number"]))
        if role := ROLE_OF.get(factor):
            donor = lvae.grammar.realize(new)
            tagged = zip(donor.text.split(), donor.annotations["roles"], strict=True)
            phrase = " ".join(word for word, tag in tagged if tag == role)
            asked = {"roles": {role: new["verb"] if role == "V" else phrase}}
        else:
            asked = {"attributes": {factor: new[factor]}}
        requests.append(Request(example.text, **asked))
        wanted.append(new)
        kinds.append(str(factor))
    edits = [None if x.error else x for x in edit_many(model, requests, data=data)]
    pairs = list(zip(edits, wanted, strict=True))
    right = [x is not None and lvae.grammar.parse(x.text) == new for x, new in pairs]
    return summary(
        edits,
        right,
        [x is not None and lvae.grammar.parse(x.first) == new for x, new in pairs],
        kinds,
    )


def on_spans(model, changes, spans_given: bool, **options) -> dict:
    if spans_given:
        edits = [None if x.error else x for x in edits_of_tagged_text(model, changes, **options)]
    else:
        edits = edits_of_raw_text(model, changes, **options)
    pairs = list(zip(changes, edits, strict=True))
    right = successes(changes, edits)
    first = [x is not None and lvae.probes.is_correct_edit(change, x.first) for change, x in pairs]
    return summary(edits, right, first, [change.role for change in changes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--split", default="test")
    parser.add_argument("--edits", type=int, default=400)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--result", type=Path, default=RESULTS / "edits.json")
    options = parser.parse_args()

    record = Record(options.result)
    for name in options.models:
        config, corpus = MODELS[name]
        model = lvae.train(config, corpus, run := options.out / name)
        examples = shuffled(lvae.read_data(data := f"{corpus}:{options.split}"))
        some = examples[: options.edits]
        rows = {
            "model": lambda model=model, data=data, run=run: {
                "latent_size": model.latent_size,
                **lvae.evaluate(model, data, limit=options.edits),
                "training": training_of(model, run),
            }
        }
        if corpus == "grammar":
            grammar = functools.partial(on_grammar, model, some)
            rows["roles"] = functools.partial(grammar, [*ROLE_OF])
            rows["tense and negation"] = functools.partial(grammar, ["tense", "negation"])
            learned = ["number", "question"]
            rows["learned attributes"] = functools.partial(grammar, learned, "grammar:train")
        else:
            changes = drawn_changes(examples, options.edits)
            rows["raw text"] = functools.partial(on_spans, model, changes, False)
        if name == "worldtree-groups":
            rows["spans given"] = functools.partial(on_spans, model, changes, True)
        for row, compute in rows.items():
            record.add(f"{name}: {row}", compute)


if __name__ == "__main__":
    main()
