"""`lvae meaning`."""

from typing import Annotated, Any

from typer import Option

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.cli.options import (
    Column,
    Encoding,
    Format,
    Json,
    ModelName,
    Seed,
    autoencoder,
    data_source,
)
from lvae_jax.cli.output import one_line, print_json, print_table


def meaning(
    model: ModelName,
    split: Annotated[
        str, Option(help="The half of the cases: validation, or test for a final score.")
    ] = "validation",
    only: Annotated[
        list[str] | None,
        Option(
            metavar="SCORE",
            help="similarity, exact, midpoints, analogies, forms, noise or samples. Repeatable.",
        ),
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="At most N cases of each kind.")
    ] = None,
    examples: Annotated[
        int, Option(min=0, metavar="N", help="Also print each score's first N cases.")
    ] = 0,
    training_data: Annotated[
        str | None, Option(metavar="DATA", help="A sample that is one of these sentences fails.")
    ] = None,
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    language_model: Annotated[
        str | None, Option(metavar="BACKBONE", help="Judge fluency with this, in place of gpt2.")
    ] = None,
    embedder: Annotated[
        str | None,
        Option(metavar="MODEL", help="Judge meaning with this, in place of all-mpnet-base-v2."),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score whether a model's vectors carry meaning and give their sentences back."""
    from lvae_jax.probes.meaning_scores import judges, run

    if training_data is None and (column, format, encoding) != (None, None, None):
        raise InputError("--column, --format and --encoding apply to --training-data")
    found = run.meaning(
        autoencoder(model),
        split=split,
        only=only or None,
        limit=limit,
        training_data=data_source(training_data, format, encoding),
        column=column,
        judges=judges.Judges(language_model or judges.LANGUAGE_MODEL, embedder or judges.EMBEDDER),
        seed=seed,
    )
    if as_json:
        print_json(found.to_json())
    else:
        print_table({name: f"{figure:.3f}" for name, figure in found.figures().items()})
        for name, score in found.scores.items() if examples else ():
            print(f"\n{name}")
            for example in score.examples[:examples]:
                print(f"  {one_line(_shown(example))}")
    for note in found.notes:
        log.warning(one_line(note))


def _shown(example: dict[str, Any]) -> str:
    inputs = " | ".join(example["inputs"])
    if "cosine" in example:
        return f"rated {example['rating']:.1f}, cosine {example['cosine']:.2f}: {inputs}"
    said = "(refused)" if example["sentence"] is None else example["sentence"]
    kind = f"{example['kind']}: " if "kind" in example else ""
    arrow = " -> " if inputs else ""
    return f"{'pass' if example['passed'] else 'FAIL'}  {kind}{inputs}{arrow}{said}"
