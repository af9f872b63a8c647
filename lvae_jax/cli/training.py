"""Commands that train and score a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.cli.hosts import Coordinator, HostTimeout, Processes, Rank, join
from lvae_jax.cli.options import Column, Data, Json, Limit, Mesh, ModelName, Seed
from lvae_jax.cli.output import print_table

if TYPE_CHECKING:
    from lvae_jax.model.config import AnyConfig, Config

_MEMORY = "Memory and speed (these may change when a run resumes)"
_LARGE = "Default: from a billion weights on."

Recipe = Annotated[str, Argument(metavar="RECIPE", help="See lvae recipes.")]
Backbone = Annotated[
    str | None, Option(metavar="BACKBONE", help="A Hugging Face id, a folder, tiny or lstm.")
]
BatchSize = Annotated[int | None, Option(min=1, help="Sentences a step, in all.")]
Precision = Annotated[str | None, Option(help="auto, float32 or bfloat16.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting; see lvae recipes RECIPE."),
]
MicroBatches = Annotated[
    int,
    Option(min=1, metavar="N", help="Accumulate gradients over N parts.", rich_help_panel=_MEMORY),
]
Scan = Annotated[
    bool | None, Option(help=f"Compile one layer and loop. {_LARGE}", rich_help_panel=_MEMORY)
]
Remat = Annotated[
    bool | None, Option(help=f"Recompute activations. {_LARGE}", rich_help_panel=_MEMORY)
]
FusedAttention = Annotated[
    bool, Option("--fused-attention", help="On a GPU or TPU, in bfloat16.", rich_help_panel=_MEMORY)
]


def train(
    recipe: Recipe,
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The run folder, or gs://BUCKET/FOLDER.")],
    column: Column = None,
    encoder: Backbone = None,
    decoder: Backbone = None,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="The trained model that the recipe builds on.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Or this many passes over the data.")] = None,
    minutes: Annotated[float | None, Option(help="Or for this long.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Of first weights, order and noise.")] = None,
    batch_size: BatchSize = None,
    precision: Precision = None,
    settings: Settings = None,
    checkpoint_every: Annotated[
        int | None, Option(min=1, metavar="N", help="Validate and save every N steps.")
    ] = None,
    keep: Annotated[
        int, Option(min=1, metavar="N", help="Keep the last N checkpoints, and the best.")
    ] = 2,
    profile: Annotated[
        Path | None, Option(metavar="DIR", help="Write a JAX trace of five steps here.")
    ] = None,
    mesh: Mesh = None,
    micro_batches: MicroBatches = 1,
    scan: Scan = None,
    remat: Remat = None,
    fused_attention: FusedAttention = False,
    coordinator: Coordinator = None,
    processes: Processes = None,
    rank: Rank = None,
    host_timeout: HostTimeout = None,
    as_json: Json = False,
) -> None:
    """Train a model. The same command again resumes."""
    config = config_of(recipe, encoder, decoder, settings, base).with_training(
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        batch_size=batch_size,
        precision=precision,
    )
    from lvae_jax.nn.execution import Execution
    from lvae_jax.storage.run_log import last_scores
    from lvae_jax.training.options import Options
    from lvae_jax.training.train import train_folder

    execution = Execution(
        micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
    )
    options = Options(
        checkpoint_every=checkpoint_every,
        keep=keep,
        mesh=mesh,
        execution=execution,
        profile=profile,
    )
    join(coordinator, processes, rank, host_timeout)
    home = train_folder(config, data, out, column=column, options=options)
    log.info(f"the model is in {home.root}")
    print_table({"model": str(home.root), **last_scores(home.folder)}, as_json)


def plan(
    recipe: Recipe,
    topology: Annotated[str, Option(metavar="CHIP:SHAPE", help="Such as v5e:4x4 or v4:2x2x4.")],
    encoder: Backbone = None,
    decoder: Backbone = None,
    batch_size: BatchSize = None,
    precision: Precision = None,
    settings: Settings = None,
    mesh: Annotated[str | None, Option(help="As for train. Default: all chips on fsdp.")] = None,
    micro_batches: MicroBatches = 1,
    scan: Scan = None,
    remat: Remat = None,
    fused_attention: FusedAttention = False,
    as_json: Json = False,
) -> None:
    """Compile a training step for a TPU pod, without one, and say what it needs."""
    from lvae_jax.nn.execution import Execution
    from lvae_jax.planning.plan import plan

    config = autoencoder_config(recipe, encoder, decoder, settings)
    execution = Execution(
        micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
    )
    config = config.with_training(batch_size=batch_size, precision=precision)
    found = plan(config, topology, mesh, execution)
    if not as_json:
        found |= {f"{kind}_bytes": size for kind, size in found.pop("collectives", {}).items()}
        found |= {name: f"{x / 1e6:,.1f} MB" for name, x in found.items() if "bytes" in name}
        found["flops_per_step"] = float(found["flops_per_step"])
    print_table(found, as_json)


def autoencoder_config(
    recipe: str, encoder: str | None, decoder: str | None, settings: list[str] | None
) -> "Config":
    if not isinstance(config := config_of(recipe, encoder, decoder, settings), lvae.Config):
        raise InputError(
            f"{recipe}: this command takes an autoencoder's recipe with a Gaussian latent"
        )
    return config


def config_of(
    recipe: str,
    encoder: str | None,
    decoder: str | None,
    settings: list[str] | None,
    base: str | None = None,
) -> "AnyConfig":
    from lvae_jax.recipes.catalog import recipe_named

    options = {"encoder": encoder, "decoder": decoder, "base": base}
    given = {option: name for option, name in options.items() if name is not None}
    for option in sorted(given.keys() - (recipe_named(recipe)().sides or ["base"])):
        raise InputError(f"--{option}: {recipe} has no {option}")
    return recipe_named(recipe)(**given).with_settings(dict(map(_setting, settings or ())))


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
    mover_score: Annotated[
        bool, Option("--mover-score", help="Add that score of definitions; it needs DistilBERT.")
    ] = False,
    seed: Seed = 0,
    mesh: Mesh = None,
    coordinator: Coordinator = None,
    processes: Processes = None,
    rank: Rank = None,
    host_timeout: HostTimeout = None,
    as_json: Json = False,
) -> None:
    """Score a model on held-out text. A corpus without a split means its test split."""
    join(coordinator, processes, rank, host_timeout)
    scores = lvae.evaluate(
        lvae.load(model, mesh=mesh),
        data,
        column=column,
        limit=limit,
        importance_samples=importance_samples,
        baseline=baseline,
        seed=seed,
        mover_score=mover_score,
    )
    print_table(scores, as_json)
