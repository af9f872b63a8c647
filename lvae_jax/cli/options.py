"""Arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated, overload

from typer import Argument, Option

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.data.data_file import FORMATS, DataFile
from lvae_jax.data.example import Example

if TYPE_CHECKING:
    from lvae_jax.model.model import Model
    from lvae_jax.model.sequence_model import SequenceModel

_DATA_HELP = "A corpus (worldtree:test, tfds:NAME), a file (txt, csv, tsv, json(l), conllu) or -."

ModelName = Annotated[str, Argument(metavar="MODEL", help="A run or model folder, or a Hub id.")]
DataArgument = Annotated[str, Argument(metavar="DATA", help=_DATA_HELP)]
Data = Annotated[str, Option("--data", metavar="DATA", help=_DATA_HELP)]
OptionalData = Annotated[str | None, Option("--data", metavar="DATA", help=_DATA_HELP)]
Column = Annotated[
    str | None,
    Option(metavar="NAME", help="The file's text column; its number if there is no header."),
]
Format = Annotated[
    str | None,
    Option("--format", metavar="FORMAT", help=f"Of the file: {', '.join(FORMATS)}."),
]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="Of a file that is not Unicode, as in cp1252."),
]
Truncate = Annotated[
    bool, Option("--truncate", help="Cut a sentence that is too long, instead of refusing it.")
]
Force = Annotated[bool, Option("--force", help="Replace what is already at --out.")]
Texts = Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="Sentences, each quoted.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Only the first N sentences.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Mesh = Annotated[
    str | None,
    Option(help="Devices on each axis, as in data=2,fsdp=4,tensor=2. Default: all on data."),
]
Seed = Annotated[int, Option(help="Makes random draws repeatable.")]

_PANEL = "Decoding (greedy by default)"
Temperature = Annotated[
    float | None, Option(help="Sample; lower is safer.", rich_help_panel=_PANEL)
]
TopK = Annotated[int | None, Option(help="Sample the k likeliest tokens.", rich_help_panel=_PANEL)]
TopP = Annotated[
    float | None, Option(help="Sample the likeliest tokens that hold p.", rich_help_panel=_PANEL)
]
Beams = Annotated[int, Option(help="Beam search of this width.", rich_help_panel=_PANEL)]
LengthPenalty = Annotated[
    float, Option(help="Above 0, beam search favours longer sentences.", rich_help_panel=_PANEL)
]


def autoencoder(name: str, mesh: str | None = None) -> "Model | SequenceModel":
    if isinstance(model := lvae.load(name, mesh=mesh), lvae.Model | lvae.SequenceModel):
        return model
    lacks = "encoder" if isinstance(model, lvae.FeatureModel) else "decoder"
    raise InputError(f"{name}: has no {lacks}, and this command needs an autoencoder")


@overload
def data_source(data: str, format: str | None, encoding: str | None) -> str | DataFile: ...
@overload
def data_source(data: None, format: str | None, encoding: str | None) -> None: ...
def data_source(
    data: str | None, format: str | None, encoding: str | None
) -> str | DataFile | None:
    """DATA, `--format` and `--encoding` as one value, which the library takes as `data`."""
    if format is None and encoding is None:
        return data
    if data is None:
        raise InputError("--format and --encoding apply to a file given with --data")
    return DataFile(data, format, encoding)


def assignments(option: str, items: list[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise InputError(f"{option} {item}: expected {form}")
        if found.setdefault(name, value) != value:
            raise InputError(f"{option}: {name} is given twice")
    return found


def check_one_source(texts: list[str] | None, data: str | None, column: str | None) -> None:
    if bool(texts) == (data is not None):
        raise InputError("give either sentences or --data" + (", not both" if texts else ""))
    if texts and column is not None:
        raise InputError("--column applies to a file given with --data")


def given_examples(
    texts: list[str] | None, data: str | None = None, column: str | None = None
) -> list[Example]:
    from lvae_jax.data.sources import read_examples

    check_one_source(texts, data, column)
    for number, text in enumerate(texts or (), start=1):
        if not text.strip():
            raise InputError(f"sentence {number} is empty")
    return list(map(Example, texts)) if texts else read_examples(str(data), column=column)


def given_sentences(texts: list[str]) -> list[str]:
    return [example.text for example in given_examples(texts)]
