"""What the experiments share: their options, result files that grow by rows, and intervals."""

import argparse
import csv
import dataclasses
import gzip
import hashlib
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from scipy.stats import binomtest, sem, t

import lvae_jax as lvae
from lvae_jax.probes import Trigrams

RESULTS = Path(__file__).parent / "results"


@dataclasses.dataclass
class Scale:
    """What the command line asked of every run."""

    enlarged: Callable | None = None
    mesh: str | None = None

    @property
    def is_pod(self) -> bool:
        return self.enlarged is not None


SCALE = Scale()


class Record:
    """A row that the file already has is not computed again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rows = (
            json.loads(path.read_text()) if path.exists() else {"machine": lvae.describe_machine()}
        )

    def add(self, name: str, compute: Callable[[], dict]) -> None:
        if name not in self.rows:
            began = time.monotonic()
            self.rows[name] = compute()
            if (here := lvae.describe_machine()) != self.rows["machine"]:
                self.rows[name]["machine"] = here
            if jax.process_index() == 0:
                self._path.write_text(json.dumps(self.rows, indent=2) + "\n")
            shown = {key: x for key, x in self.rows[name].items() if key != "training"}
            print(f"{name} ({time.monotonic() - began:.0f} s): {json.dumps(shown)}", flush=True)


def read_texts(data: str, limit: int | None = None) -> list[str]:
    return [example.text for example in lvae.read_data(data, limit=limit)]


def read_pairs(path: Path) -> list[dict]:
    """A gzipped table with tabs and a header, whose fields may hold bare quotes."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def text_hash(text: str) -> int:
    """A number that looks random and, unlike `hash`, is the same in every process."""
    return int(hashlib.sha256(text.encode()).hexdigest()[:16], 16)


def shuffled(items: Sequence) -> list:
    """In the same order on every run."""
    return [items[row] for row in np.random.default_rng(0).permutation(len(items))]


def share(outcomes: Sequence[bool]) -> dict:
    """With Wilson's 95% interval."""
    if not len(outcomes):
        return {"value": None, "of": 0}
    hits = int(sum(outcomes))
    low, high = binomtest(hits, len(outcomes)).proportion_ci(method="wilson")
    return {"value": hits / len(outcomes), "low": low, "high": high, "of": len(outcomes)}


def mean(values: Sequence[float]) -> dict:
    """With a 95% interval, by Student's t."""
    value, reach = float(np.mean(values)), float(t.ppf(0.975, len(values) - 1) * sem(values))
    return {"value": value, "low": value - reach, "high": value + reach, "of": len(values)}


def fluency(said: list[str], real: list[str], language_model: Trigrams) -> dict:
    """Nats a word. `reverse` is real text's under a model of the samples, which needs variety."""
    return {"forward": mean(language_model(said)), "reverse": mean(Trigrams(said)(real))}


def trained(config, steps: int | None, data, run: Path) -> tuple:
    """The model after `steps` or its own budget, and an account of that."""
    if SCALE.is_pod:
        config, steps = SCALE.enlarged(config), None
    every = None if SCALE.is_pod else steps or 10_000
    model = lvae.train(config, data, run, steps=steps, checkpoint_every=every, mesh=SCALE.mesh)
    return model, {**training_of(model, run), "validation": lvae.read_run(run).validation}


def training_of(model, run: Path) -> dict:
    history = lvae.read_run(run)
    minutes = round(history.seconds / 60, 1)
    return {"steps": history.steps, "config": model.config.to_json(), "minutes": minutes}


def with_small_lstms(config, vocabulary: int = 3000, buckets: int = 2):
    size = {"width": 96, "cells": 160, "vocabulary": vocabulary}
    small = config.with_settings({"encoder.lstm": size, "decoder.lstm": size})
    return small.with_training(buckets=buckets, learning_rate=8e-3, warmup_steps=10)


def with_default_backbones(config, buckets: int = 2):
    """The networks and the optimiser of `default`, around the config's own latent and terms.

    The features are not whitened, since that would hold a predicted log-variance's mean constant.
    """
    default = lvae.recipes.default()
    return dataclasses.replace(
        config,
        encoder=dataclasses.replace(default.encoder, noise=config.encoder.noise, whiten=0),
        decoder=dataclasses.replace(default.decoder, word_dropout=config.decoder.word_dropout),
        injections=default.injections,
        training=default.training,
    ).with_training(buckets=buckets)


def options_of(
    parser: argparse.ArgumentParser, name: str, runs: Path, enlarged: Callable | None = None
) -> argparse.Namespace:
    """Adds where things go and, if `enlarged` gives a config at its paper's size, the scale."""
    parser.add_argument("--runs", "--out", type=Path, help=f"default: {runs}")
    parser.add_argument("--result", type=Path, help=f"default: results/{name}.json")
    if enlarged:
        parser.add_argument("--scale", choices=("cpu", "pod"), default="cpu")
        parser.add_argument("--mesh", help="as for lvae train")
    options, ending = parser.parse_args(), ""
    SCALE.mesh = getattr(options, "mesh", None)
    if getattr(options, "scale", "cpu") == "pod":
        lvae.connect()
        SCALE.enlarged, ending = enlarged, "-pod"
    options.runs = options.runs or Path(f"{runs}{ending}")
    options.result = options.result or RESULTS / f"{name}{ending}.json"
    return options


def run_rows(
    description: str,
    name: str,
    rows: Callable[[str, Path], Mapping],
    runs: Path | None = None,
    enlarged: Callable | None = None,
) -> None:
    """A script's command line. `rows` takes the split to score and the folder for the runs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", nargs="+", metavar="NAME")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    options = options_of(parser, name, runs or Path("runs", name), enlarged)
    record, known = Record(options.result), rows(options.split, options.runs)
    for row in set(options.rows or ()) - known.keys():
        parser.error(f"unknown row {row!r}; choose from {', '.join(map(repr, known))}")
    for row in options.rows or known:
        record.add(row, known[row])


def record_model(
    result: Path, name: str, model, scores: Callable[..., dict], ship: Callable | None
) -> dict:
    """Scores a model that the package includes, and replaces its row.

    scripts/ship_model.py gives `ship`, which writes the weights into the package and returns their
    size in bytes. The scores are then those of the package's copy, as users get it.
    """
    size = {"bytes": ship(name, model)} if ship else {}
    record, row = Record(result), name if ship else f"{name}, not shipped"
    record.rows.pop(row, None)
    record.add(row, lambda: scores(lvae.load(name) if ship else model) | size)
    return record.rows[row]


def folder_for(runs: Path, row: str) -> Path:
    return runs / "-".join(re.findall(r"[\w-]+", row))
