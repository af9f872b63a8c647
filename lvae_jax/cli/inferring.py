"""Commands that draw a conclusion, and that say what codes stand for."""

import dataclasses
from typing import Annotated

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.cli.options import (
    Beams,
    Column,
    Data,
    Encoding,
    Format,
    Json,
    ModelName,
    Truncate,
    data_source,
    given_sentences,
    loaded_model,
)
from lvae_jax.cli.output import one_line, print_json, print_sentences, print_table


def infer(
    model: ModelName,
    premises: Annotated[list[str], Argument(metavar="PREMISE...", help="Each quoted.")],
    kind: Annotated[
        str | None, Option("--type", metavar="TYPE", help="Of inference, such as ARG-SUB.")
    ] = None,
    all_types: Annotated[
        bool, Option("--all-types", help="Also the conclusion under every type.")
    ] = False,
    beams: Beams = 1,
    truncate: Truncate = False,
    as_json: Json = False,
) -> None:
    """Draw a conclusion from premises."""
    given = given_sentences(premises)
    if not isinstance(loaded := loaded_model(model, truncate=truncate), lvae.SequenceModel):
        raise InputError(f"{model}: draws no conclusions; train one with t5-inference")
    if all_types and not loaded.config.task.takes_type:
        raise InputError(f"--all-types: {model} takes no type; see task.type_as")
    types = [kind, *loaded.types * all_types]
    first, *others = loaded.infer([given] * len(types), type=types, beams=beams)
    by_type = {str(x.type): x.text for x in others}
    if as_json:
        print_json({**first._asdict(), **({"by_type": by_type} if all_types else {})})
    elif all_types:
        print_table({f"({'asked' if kind else 'no type'})": first.text, **by_type})
    else:
        print_sentences([first.text])


def codes(
    model: ModelName,
    data: Data,
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="Read the first N sentences.")] = 2000,
    code: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show this one, as in 17 or mlp3.17.")
    ] = None,
    word: Annotated[str | None, Option(help="Show the codes that best mark this word.")] = None,
    n: Annotated[int, Option("-n", min=1, help="How many codes.")] = 20,
    annotate: Annotated[bool, Option(help="Label roles if the data has none.")] = True,
    truncate: Truncate = False,
    as_json: Json = False,
) -> None:
    """List the words, roles and sentences that activate a model's codes."""
    if not isinstance(
        loaded := loaded_model(model, truncate=truncate), lvae.CodeModel | lvae.FeatureModel
    ):
        raise InputError(f"{model}: has no codes; t5vqvae and codebook-features do")
    found = lvae.probes.code_meanings(
        loaded,
        data_source(data, format, encoding),
        column=column,
        limit=limit,
        codes=code or (),
        word=word,
        n=n,
        annotate=annotate,
    )
    if as_json:
        print_json([dataclasses.asdict(meaning) for meaning in found])
        return
    for meaning in found:
        print(f"{meaning.code}  at {meaning.count:,} words")
        shares = (
            ", ".join(f"{name} {share:.0%}" for name, share in own.items())
            for own in (meaning.words, meaning.roles)
        )
        for line in filter(None, [*shares, *meaning.examples]):
            print(one_line(f"    {line}"))
