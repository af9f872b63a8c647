"""Any recipe at its smallest, data that suits it, and the uses that apply to its model."""

import numpy as np

import lvae_jax as lvae
from lvae_jax.recipes.catalog import RECIPES
from tests.support import SENTENCES, role_rows, write_rows

SMALL = {
    "layers": 1,
    "lora_targets": "up",
    "lstm.width": 16,
    "lstm.cells": 16,
    "lstm.vocabulary": 320,
    "max_length": 12,
    "condition.length": 6,
    "hidden": 16,
    "gates": 16,
    "decoder.negatives": 128,
    "blocks": 2,
    "field.solver_steps": 4,
    "training.buckets": 1,
    "training.batch_size": 8,
    "training.precision": "float32",
}


def labelled_rows():
    """`SENTENCES` with a column for every kind of recipe."""
    return [
        {
            **row,
            "kind": "farmer" if "farmers" in row["text"] or "dogs" in row["text"] else "animal",
            "negation": "yes" if " not " in row["text"] else "no",
            "premises": [row["text"].split()[0], row["text"].split()[-1]],
            "type": "ARG-SUB",
            "word": row["text"].split()[-1],
            "other": SENTENCES[number - 1],
            "score": number / 3,
        }
        for number, row in enumerate(role_rows())
    ]


def labelled_file(folder):
    return write_rows(folder / "labelled.jsonl", labelled_rows())


def smallest(name, base=None, **changes):
    """Keys use `__` for a dot."""
    config = RECIPES[name]()
    sides = {side: getattr(config, side).backbone for side in config.sides}
    given = {side: "lstm" if x == "lstm" else "tiny" for side, x in sides.items()}
    config = RECIPES[name](**given or {"base": base})
    settings = {
        key: value
        for key in config.flat()
        for ending, value in SMALL.items()
        if f".{key}".endswith(f".{ending}")
        and config.flat()[key] != 0
        and key != "codebooks.layers"
    }
    if config.flat().get("bottleneck") in ("coded", "labelled") or "sampler" in config.flat():
        settings["attributes.columns"] = "kind,negation"
    if name == "dprior":
        settings["attributes.columns"] = "kind"
    return config.with_settings(settings | {k.replace("__", "."): x for k, x in changes.items()})


def used(model):
    """Arrays and sentences, which are equal for equal models."""
    texts = SENTENCES[:8]
    if isinstance(model, lvae.CrossEncoder | lvae.SentenceEncoder):
        return model.similarity(texts, texts[::-1]), []
    if isinstance(model, lvae.FeatureModel):
        return np.zeros(0), model.sample(2)
    if isinstance(model, lvae.DefinitionModel):
        return model.encode(texts), model.define(["water"]) + model.lookup("cats sleep")[0]
    if isinstance(model, lvae.SequenceModel) and model.config.task.source != "text":
        return np.zeros(0), [x.text for x in model.infer([["cats", "sleep"]])]
    said = lvae.probes.interpolate(model, *texts[:2], steps=8).sentences
    if isinstance(model, lvae.Model):
        said += model.sample(8)
        for name, values in list(model.attributes.items())[:1]:
            wanted = {name: values[0]}
            said += model.sample(8, attributes=wanted)
            said.append(lvae.control.edit(model, texts[0], attributes=wanted, rounds=1).text)
    return model.encode(texts), said
