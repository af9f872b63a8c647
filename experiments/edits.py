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

import lvae_jax as lvae
from lvae_jax.control import Request, edit_many
from lvae_jax.data.corpora.grammar import FACTORS, parse, realize
from lvae_jax.data.sources import read_examples
from lvae_jax.probes.suite.edits import attempt_edits, draw_role_changes, is_correct_edit
from lvae_jax.recipes.demo import pretrained_demo
from lvae_jax.runtime.annotators.examples import label_roles
from lvae_jax.semantics.roles import phrases_of

MODELS = {
    "grammar-default": (pretrained_demo(), "grammar"),
    "grammar-groups": (
        lvae.recipes.role_groups().with_settings({"training.steps": 60, "training.buckets": 2}),
        "grammar",
    ),
    "worldtree-default": (lvae.recipes.pooled_vae().with_training(steps=1200), "worldtree"),
    "worldtree-groups": (lvae.recipes.role_groups(), "worldtree"),
}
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
            donor = realize(new)
            phrase = dict(phrases_of(donor.text.split(), donor.annotations["roles"]))[role]
            asked = {"roles": {role: new["verb"] if role == "V" else phrase}}
        else:
            asked = {"attributes": {factor: new[factor]}}
        requests.append(Request(example.text, **asked))
        wanted.append(new)
        kinds.append(str(factor))
    edits = [None if x.error else x for x in edit_many(model, requests, data=data)]
    pairs = list(zip(edits, wanted, strict=True))
    right = [x is not None and parse(x.text) == new for x, new in pairs]
    return summary(
        edits, right, [x is not None and parse(x.first) == new for x, new in pairs], kinds
    )


def on_spans(model, changes, spans_given: bool, **options) -> dict:
    if spans_given:
        requests = [Request(x.text, roles={x.role: x.content}, tags=x.tags) for x in changes]
        edits = [None if x.error else x for x in edit_many(model, requests, **options)]
    else:
        edits = attempt_edits(model, changes, label_roles, **options)
    pairs = list(zip(changes, edits, strict=True))
    right = [x is not None and is_correct_edit(change, x.text) for change, x in pairs]
    first = [x is not None and is_correct_edit(change, x.first) for change, x in pairs]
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
        examples = shuffled(read_examples(data := f"{corpus}:{options.split}"))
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
            changes = draw_role_changes(examples, options.edits, np.random.default_rng(0))
            rows["raw text"] = functools.partial(on_spans, model, changes, False)
        if name == "worldtree-groups":
            rows["spans given"] = functools.partial(on_spans, model, changes, True)
        for row, compute in rows.items():
            record.add(f"{name}: {row}", compute)


if __name__ == "__main__":
    main()
