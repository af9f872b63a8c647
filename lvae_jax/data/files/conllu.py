"""CoNLL-U, the format of Universal Dependencies."""

import itertools
import re
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import clean
from lvae_jax.data.example import Example
from lvae_jax.data.files.lines import Lines

_COLUMNS = 10
_KEPT = {"words": 1, "lemmas": 2, "upos": 3, "xpos": 4, "heads": 6, "relations": 7}


def read_conllu(lines: Lines) -> Iterator[Example]:
    """The text is the `# text` comment or, without one, the tokens as they were spaced."""
    for filled, block in itertools.groupby(lines, key=lambda item: bool(item[1].strip())):
        if filled and (example := _sentence(list(block), lines)):
            yield example


def _sentence(block: list[tuple[int, str]], lines: Lines) -> Example | None:
    comments: dict[str, str] = {}
    words: list[list[str]] = []
    surface, covered = "", 0
    for number, line in block:
        if line.startswith("#"):
            name, _, value = line[1:].partition("=")
            comments[name.strip()] = value.strip()
            continue
        where = lines.at(number)
        cells = [clean(cell, where) for cell in line.rstrip().split("\t")]
        if len(cells) != _COLUMNS:
            raise InputError(f"{where}: {len(cells)} tab-separated columns; CoNLL-U has {_COLUMNS}")
        if re.fullmatch(r"\d+\.\d+", cells[0]):  # an empty node, which is not in the text
            continue
        ids = re.fullmatch(rf"{len(words) + 1}(?:-(\d{{1,6}}))?", cells[0])
        if not ids:
            raise InputError(
                f"{where}: expected word {len(words) + 1}, not {cells[0][:20]!r}; "
                "sentences need one blank line between them and none inside"
            )
        if not re.fullmatch(r"_|\d{1,6}", cells[6]):
            raise InputError(f"{where}: the head must be a number or _, not {cells[6][:20]!r}")
        if len(words) >= covered:  # the words of a contraction have no surface of their own
            surface += cells[1] + ("" if "SpaceAfter=No" in cells[9] else " ")
        if ids[1]:
            covered = int(ids[1])
        else:
            words.append(cells)
    if not words:
        return None
    columns = {name: [cells[index] for cells in words] for name, index in _KEPT.items()}
    heads = [None if head == "_" else int(head) for head in columns["heads"]]
    named = {"id": comments["sent_id"]} if "sent_id" in comments else {}
    where = lines.at(block[0][0])
    if not (text := clean(comments.get("text") or surface, where)):
        raise InputError(f"{where}: the sentence is empty")
    return Example(text, {**named, **columns, "heads": heads}, where)
