"""`lvae train`."""

from typing import Annotated

from typer import Option

from lvae_jax.base.notices import log
from lvae_jax.cli.hosts import Coordinator, HostTimeout, Processes, Rank, join
from lvae_jax.cli.options import (
    Column,
    Data,
    Encoding,
    Format,
    Json,
    Mesh,
    data_source,
)
from lvae_jax.cli.output import print_table
from lvae_jax.cli.recipe_options import (
    Backbone,
    BatchSize,
    FusedAttention,
    MicroBatches,
    Precision,
    Recipe,
    Remat,
    Scan,
    Settings,
    config_of,
)


def train(
    recipe: Recipe,
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The run folder, or gs://BUCKET/FOLDER.")],
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    encoder: Backbone = None,
    decoder: Backbone = None,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="The trained model that the recipe builds on.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Or this many passes over the data.")] = None,
    minutes: Annotated[
        float | None, Option(help="Or for this long, counting training steps alone.")
    ] = None,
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
        str | None, Option(metavar="DIR", help="Write a JAX trace of five steps here.")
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
    from lvae_jax.runtime.storage.run_log import last_scores
    from lvae_jax.training.diagnosis import final_warning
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
    home = train_folder(
        config, data_source(data, format, encoding), out, column=column, options=options
    )
    log.info(f"the model is in {home.root}")
    # Without --json, the warning is already among the notices.
    warning = {"warning": final_warning(home.folder)} if as_json else {}
    print_table({"model": str(home.root), **last_scores(home.folder), **warning}, as_json)
