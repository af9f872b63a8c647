"""`lvae evaluate`."""

from typing import Annotated

from typer import Option

import lvae_jax as lvae
from lvae_jax.cli.hosts import Coordinator, HostTimeout, Processes, Rank, join
from lvae_jax.cli.options import (
    Column,
    Data,
    Encoding,
    Format,
    IncludeSeen,
    Json,
    Limit,
    Mesh,
    ModelName,
    Seed,
    Truncate,
    data_source,
    loaded_model,
    second_source,
)
from lvae_jax.cli.output import print_table


def evaluate(
    model: ModelName,
    data: Data,
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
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
    include_seen: IncludeSeen = False,
    seed: Seed = 0,
    mesh: Mesh = None,
    coordinator: Coordinator = None,
    processes: Processes = None,
    rank: Rank = None,
    host_timeout: HostTimeout = None,
    truncate: Truncate = False,
    as_json: Json = False,
) -> None:
    """Score a model on held-out text. A corpus without a split means its test split."""
    source = data_source(data, format, encoding)
    join(coordinator, processes, rank, host_timeout)
    scores = lvae.evaluate(
        loaded_model(model, mesh, truncate),
        source,
        column=column,
        limit=limit,
        importance_samples=importance_samples,
        baseline=second_source(baseline, source),
        seed=seed,
        mover_score=mover_score,
        include_seen=include_seen,
    )
    print_table(scores, as_json)
