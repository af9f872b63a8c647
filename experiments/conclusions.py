"""From two premises to a conclusion on EntailmentBank, with and without an inference type.

    python experiments/conclusions.py [--models NAME...] [--scale pod]

Writes results/conclusions.json. Types are model-labelled, and the labeller that made them also
judges whether a conclusion has the type that was asked for.
"""

import argparse
import functools
from pathlib import Path

import full_scale
import numpy as np
from recording import Record, mean, options_of, share, trained

import lvae_jax as lvae
from lvae_jax.metrics import bleu1

TWO_EPOCHS, BRIEF = 300, 60
COMMON_TYPES = ("ARG-SUB", "PRED-SUB", "FRAME-SUB", "COND-FRAME", "ARG-INS", "FRAME-CONJ")
MODELS = {
    "none": lvae.recipes.t5_inference(type_as="none"),
    "encoder_prefix": lvae.recipes.t5_inference(),
    "decoder_prefix": lvae.recipes.t5_inference(type_as="decoder_prefix"),
    "decoder_suffix": lvae.recipes.t5_inference(type_as="decoder_suffix"),
    "t5-bottleneck": lvae.recipes.t5_bottleneck(),
    "t5vqvae": lvae.recipes.t5vqvae(),
}
AT_FULL_SCALE = full_scale.with_t5_base


def steps(split: str) -> tuple[list[list[str]], list[str], list[str]]:
    examples = lvae.read_data(f"entailmentbank:{split}")
    premises, conclusions = (
        [x.annotations["premises"] for x in examples],
        [x.text for x in examples],
    )
    return (
        premises,
        conclusions,
        lvae.inference_types(list(zip(premises, conclusions, strict=True))),
    )


def model_of(name: str, runs: Path) -> tuple:
    if name == "t5vqvae":  # past its published figure by then
        return trained(MODELS[name].with_training(buckets=1), BRIEF, "entailmentbank", runs / name)
    return trained(MODELS[name], TWO_EPOCHS, "entailmentbank", runs / name)


def scores(name: str, runs: Path) -> dict:
    model, training = model_of(name, runs)
    premises, wanted, types = steps("test")

    def each(**options) -> list[float]:
        said = [x.text for x in model.infer(premises, **options)]
        return list(map(bleu1, said, wanted))

    row = {
        "test": lvae.evaluate(model, "entailmentbank:test"),
        "without_type": mean(plain := each()),
    }
    if model.config.task.takes_type:
        typed = each(type=types)
        row |= {"with_type": mean(typed), "gain": mean(np.subtract(typed, plain))}
    return row | {"training": training}


def control(name: str, runs: Path) -> dict:
    """Each step is asked for every common type but its own."""
    model, _ = model_of(name, runs)
    premises, _, own = steps("test")

    def labelled(rows: list[list[str]], types: list[str] | None) -> tuple[list[str], np.ndarray]:
        said = [x.text for x in model.infer(rows, type=types)]
        return said, np.array(lvae.inference_types(list(zip(rows, said, strict=True))))

    cases = [(row, kind) for row, its in enumerate(own) for kind in COMMON_TYPES if kind != its]
    rows, asked = map(np.array, zip(*cases, strict=True))
    said, found = labelled([premises[row] for row in rows], asked.tolist())
    usual, of_own = labelled(premises, own)
    unasked = labelled(premises, None)[1]
    return {
        "own_type": share(of_own == own),
        "another_type": share(found == asked),
        "that_type_unasked": share(unasked[rows] == asked),
        "conclusion_changes": share([x != usual[row] for x, row in zip(said, rows, strict=True)]),
        "by_type": {kind: share((found == asked)[asked == kind]) for kind in COMMON_TYPES},
    }


def exact_control(runs: Path) -> dict:
    """On generated steps, whose premises have a conclusion for each of several types."""
    model, training = trained(
        MODELS["encoder_prefix"].with_training(buckets=1), 125, "syllogisms", runs / "syllogisms"
    )
    test = lvae.read_data("syllogisms:test")
    premises, types = ([x.annotations[key] for x in test] for key in ("premises", "type"))

    def right(asked: list[str] | None) -> dict:
        said = model.infer(premises, type=asked)
        return share([x.text == example.text for x, example in zip(said, test, strict=True)])

    return {"exact_with_type": right(types), "exact_without": right(None), "training": training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = options_of(parser, "conclusions", Path("runs/conclusions"), AT_FULL_SCALE)
    record = Record(options.result)
    for name in options.models:
        record.add(name, functools.partial(scores, name, options.runs))
        if name == "encoder_prefix":
            record.add(f"{name}: control", functools.partial(control, name, options.runs))
    record.add("syllogisms", functools.partial(exact_control, options.runs))


if __name__ == "__main__":
    main()
