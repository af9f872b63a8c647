"""The command that gives sentences their formal semantics."""

from typing import Annotated

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.cli.options import (
    Column,
    Encoding,
    Format,
    Json,
    Limit,
    OptionalData,
    Texts,
    Truncate,
    check_one_source,
    data_source,
    given_examples,
)
from lvae_jax.cli.output import one_line, print_json


def annotate(
    layer: Annotated[
        str, Argument(metavar="LAYER", help="roles, tree, logic, amr, clauses or definition.")
    ],
    texts: Texts = None,
    data: OptionalData = None,
    column: Column = None,
    format: Format = None,
    encoding: Encoding = None,
    limit: Limit = None,
    tokenized: Annotated[
        bool, Option("--tokenized", help="The words are already split; divide at spaces only.")
    ] = False,
    truncate: Truncate = False,
    as_json: Json = False,
) -> None:
    """Label English sentences with a layer of formal semantics."""
    check_one_source(texts, data, column)
    from lvae_jax.data.unreadable import naming_origins
    from lvae_jax.runtime.annotators.annotate import words_of
    from lvae_jax.runtime.annotators.examples import own_words

    lvae.annotate(layer, [])  # a wrong layer is named before any data is read
    examples = given_examples(texts, data_source(data, format, encoding), column, limit=limit)
    sentences = [
        words_of(
            x.text.split() if tokenized else own_words(x) or x.text,
            x.origin or f"{data}, sentence {n}",
        )
        for n, x in enumerate(examples, start=1)
    ]
    with naming_origins(examples):
        labelled = lvae.annotate(layer, sentences, truncate=truncate)
    rows = zip(examples, sentences, labelled, strict=True)
    if as_json:
        print_json([{"text": x.text, "words": words, layer: y.to_json()} for x, words, y in rows])
        return
    for example, _, found in rows:
        print(one_line(example.text))
        for line in str(found).split("\n"):
            print(one_line(f"    {line}"))
