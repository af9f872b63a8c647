"""Commands that train and score a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.cli.options import Column, Data, Json, Limit, ModelName, Seed
from lvae_jax.cli.output import print_table

_BACKBONE_HELP = "A Hugging Face id, a folder, tiny or lstm."


def train(
    recipe: Annotated[str, Argument(metavar="RECIPE", help="See lvae recipes.")],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    column: Column = None,
    encoder: Annotated[str | None, Option(metavar="BACKBONE", help=_BACKBONE_HELP)] = None,
    decoder: Annotated[str | None, Option(metavar="BACKBONE", help=_BACKBONE_HELP)] = None,
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Or this many passes over the data.")] = None,
    minutes: Annotated[float | None, Option(help="Or for this long.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Of first weights, order and noise.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Sentences a step, in all.")] = None,
    precision: Annotated[str | None, Option(help="auto, float32 or bfloat16.")] = None,
    checkpoint_every: Annotated[
        int | None, Option(min=1, metavar="N", help="Validate and save every N steps.")
    ] = None,
    mesh: Annotated[str | None, Option(help="Devices on each axis, as in data=2,fsdp=4.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting; see lvae recipes RECIPE."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a model. The same command again resumes."""
    from lvae_jax.recipes.catalog import recipe_named

    given = {"encoder": encoder, "decoder": decoder}
    backbones = {side: name for side, name in given.items() if name is not None}
    config = recipe_named(recipe)(**backbones).with_settings(dict(map(_setting, settings or ())))
    config = config.with_training(
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        batch_size=batch_size,
        precision=precision,
    )
    from lvae_jax.storage.run_log import last_scores
    from lvae_jax.training.train import train_folder

    train_folder(config, data, out, column=column, checkpoint_every=checkpoint_every, mesh=mesh)
    log.info(f"the model is in {out}")
    print_table({"model": str(out), **last_scores(out.expanduser())}, as_json)


def _setting(item: str) -> tuple[str, str]:
    key, equals, value = item.partition("=")
    if not equals:
        raise InputError(f"--set {item}: expected KEY=VALUE, as in bottleneck.size=32")
    return key.strip(), value.strip()


def evaluate(
    model: ModelName,
    data: Data,
    column: Column = None,
    limit: Limit = None,
    importance_samples: Annotated[
        int,
        Option(min=0, metavar="K", help="Add the ELBO and importance-weighted perplexity."),
    ] = 0,
    baseline: Annotated[
        str | None,
        Option(metavar="DATA", help="Add the scores of copying this data's nearest sentence."),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a model on held-out text. A corpus without a split means its test split."""
    scores = lvae.evaluate(
        lvae.load(model),
        data,
        column=column,
        limit=limit,
        importance_samples=importance_samples,
        baseline=baseline,
        seed=seed,
    )
    print_table(scores, as_json)
