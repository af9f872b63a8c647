"""The command that measures throughput."""

from typing import Annotated, Any

from typer import Option

import lvae_jax as lvae
from lvae_jax.cli import recipe_options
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
from lvae_jax.cli.output import print_json, print_table

_MOST_SENTENCES = 100_000


def bench(
    recipe: recipe_options.Recipe = "default",
    data: Data = "grammar",
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    encoder: recipe_options.Backbone = None,
    decoder: recipe_options.Backbone = None,
    base: recipe_options.ExampleBase = None,
    batch_size: recipe_options.BatchSize = None,
    precision: recipe_options.Precision = None,
    settings: recipe_options.Settings = None,
    rounds: Annotated[int, Option(min=1, metavar="N", help="Time each batch N times.")] = 3,
    random_weights: Annotated[
        bool, Option("--random-weights", help="Of the backbones' sizes; nothing is downloaded.")
    ] = False,
    mesh: Mesh = None,
    micro_batches: recipe_options.MicroBatches = 1,
    scan: recipe_options.Scan = None,
    remat: recipe_options.Remat = None,
    fused_attention: recipe_options.FusedAttention = False,
    coordinator: Coordinator = None,
    processes: Processes = None,
    rank: Rank = None,
    host_timeout: HostTimeout = None,
    as_json: Json = False,
) -> None:
    """Measure how fast a recipe trains, encodes and decodes here."""
    config = recipe_options.config_of(recipe, encoder, decoder, settings, base)
    config = config.with_training(batch_size=batch_size, precision=precision)
    from lvae_jax.data.sources import read_texts
    from lvae_jax.nn.execution import Execution
    from lvae_jax.training.benchmarking.bench import bench

    execution = Execution(
        micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
    )
    join(coordinator, processes, rank, host_timeout)
    texts = read_texts(data_source(data, format, encoding), "train", column, _MOST_SENTENCES)
    found = bench(
        config,
        lvae.recipes.default(),
        texts,
        mesh,
        execution,
        rounds=rounds,
        random_weights=random_weights,
    )
    if as_json:
        print_json(found)
    else:
        print_table(_in_words(found))


def _in_words(found: dict[str, Any]) -> dict[str, str]:
    tasks = {
        task: f"{x['sentences_per_second']:,.1f} sentences/s (spread {x['spread']:.0%}), "
        f"{x['tokens_per_second']:,.0f} tokens/s, {x['share_of_peak']:.0%} of peak, "
        f"{x['compile_seconds']:.1f} s to compile"
        for task in ("train", "encode", "decode")
        if (x := found[task])
    }
    return tasks | {
        "batch": f"{found['batch_size']} sentences in {found['precision']}",
        "peak": f"{found['peak_flops_per_second'] / 1e9:,.0f} GFLOP/s in large matrix products",
        "memory": f"{found['peak_bytes'] / 1e9:.2f} GB at most",
    }
