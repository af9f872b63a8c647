"""`lvae plan`."""

from typing import Annotated

from typer import Option

import lvae_jax as lvae
from lvae_jax.cli.options import (
    Backbone,
    BatchSize,
    ExampleBase,
    FusedAttention,
    Json,
    MicroBatches,
    Precision,
    Recipe,
    Remat,
    Scan,
    Settings,
    config_of,
)
from lvae_jax.cli.output import print_table


def plan(
    recipe: Recipe,
    topology: Annotated[str, Option(metavar="CHIP:SHAPE", help="Such as v5e:4x4 or v4:2x2x4.")],
    encoder: Backbone = None,
    decoder: Backbone = None,
    base: ExampleBase = None,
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
    from lvae_jax.training.planning.plan import plan

    config = config_of(recipe, encoder, decoder, settings, base)
    execution = Execution(
        micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
    )
    config = config.with_training(batch_size=batch_size, precision=precision)
    found = plan(config, lvae.recipes.default(), topology, mesh, execution)
    if not as_json:
        found |= {f"{kind}_bytes": size for kind, size in found.pop("collectives", {}).items()}
        found |= {name: f"{x / 1e6:,.1f} MB" for name, x in found.items() if "bytes" in name}
        found["flops_per_step"] = float(found["flops_per_step"])
    print_table(found, as_json)
