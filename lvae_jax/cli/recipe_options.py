"""The options of the commands that take a recipe, and the config that they make."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lvae_jax.base.errors import InputError

if TYPE_CHECKING:
    from lvae_jax.models.config import AnyConfig

_MEMORY = "Memory and speed (these may change when a run resumes)"
_LARGE = "Default: from a billion weights on."

Recipe = Annotated[str, Argument(metavar="RECIPE", help="See lvae recipes.")]
Backbone = Annotated[
    str | None, Option(metavar="BACKBONE", help="A Hugging Face id, a folder, tiny or lstm.")
]
ExampleBase = Annotated[
    str | None,
    Option(
        "--base", metavar="MODEL", help="Under a flow or a sampler. Default: an untrained default."
    ),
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
