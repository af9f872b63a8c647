"""Results on standard output, as text or as one JSON value."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def one_line(text: str) -> str:
    """A model can say a line break or a terminal's escape code; neither may reach the screen."""
    return _CONTROL.sub(" ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_sentences(sentences: Iterable[str], as_json: bool = False) -> None:
    if as_json:
        print_json(list(sentences))
        return
    for sentence in sentences:
        print(one_line(sentence))


def print_table(rows: Mapping[str, Any], as_json: bool = False) -> None:
    """Names and values. JSON has no infinity, so it is written as null."""
    if as_json:
        overflowed = (k for k, v in rows.items() if isinstance(v, float) and not math.isfinite(v))
        print_json({**rows, **dict.fromkeys(overflowed)})
        return
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:{width}}  {one_line(_shown(value))}")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
