"""Commands that list what there is."""

import json
from typing import Annotated

from typer import Argument

from lvae_jax.cli.options import Column, DataArgument, Encoding, Format, Json, Limit, data_source
from lvae_jax.cli.output import one_line, print_json, print_table


def recipes(
    name: Annotated[str | None, Argument(metavar="[RECIPE]", help="Show its settings.")] = None,
    as_json: Json = False,
) -> None:
    """List the recipes, or the settings of one."""
    from lvae_jax.recipes.catalog import RECIPES, recipe_named, summary

    if name is not None:
        print_table(recipe_named(name)().flat(), as_json)
    elif as_json:
        print_json([{"name": name, "summary": summary(name)} for name in RECIPES])
    else:
        print_table({name: summary(name) for name in RECIPES})


def corpora(as_json: Json = False) -> None:
    """List the corpora; with --json, also their licences and citations."""
    from lvae_jax.data.corpora.catalog import CORPORA, describe

    described = [describe(name) for name in CORPORA]
    if as_json:
        print_json(described)
    else:
        print_table({corpus["name"]: corpus["summary"] for corpus in described})


def show(
    data: DataArgument,
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Print examples as they were read."""
    from lvae_jax.data.sources import read_examples

    examples = read_examples(data_source(data, format, encoding), column=column, limit=limit)
    if as_json:
        print_json([example.to_json() for example in examples])
        return
    for example in examples:
        print(one_line(example.text))
        for name, value in example.annotations.items():
            print(one_line(f"    {name}: {_shown(value)}"))


def _shown(value: object) -> str:
    """Tags and words with spaces between them; other structures as JSON."""
    if isinstance(value, list) and all(isinstance(x, str) and " " not in x for x in value):
        return " ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
