"""Results on standard output, as text or as one JSON value, and warnings about them."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lvae_jax.base.notices import log, quiet_logger
from lvae_jax.data.cleaning import as_text_list

if TYPE_CHECKING:
    from lvae_jax.runtime.codec import Codec

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def one_line(text: str) -> str:
    """Removes the line breaks and terminal escape codes that a model can decode."""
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
        print(f"{name:{width}}  {one_line(_format_value(value))}")


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_format_value, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


_MOST_NAMED = 3


def warn_if_not_reconstructed(texts: Sequence[str], returned: Sequence[str]) -> None:
    """Warns of sentences whose own vectors decode to something else, which `returned` holds.

    Whatever a command does with such a vector starts from the wrong sentence.
    """
    from lvae_jax.probes.meaning_scores.judges import is_exact

    pairs = enumerate(zip(as_text_list(texts), returned, strict=True), start=1)
    wrong = [(row, text, decoded) for row, (text, decoded) in pairs if not is_exact(decoded, text)]
    for row, text, decoded in wrong[:_MOST_NAMED]:
        which = f" sentence {row:,}," if len(texts) > 2 else ""
        log.warning(one_line(f'the model reads{which} "{text}" as "{decoded}"'))
    if len(wrong) > _MOST_NAMED:
        log.warning(f"in all, {len(wrong):,} of {len(texts):,} sentences do not come back exactly")


def check_reconstruction(model: "Codec", texts: Sequence[str]) -> None:
    from lvae_jax.probes.latent_space import latent_space_of

    space = latent_space_of(model)
    with quiet_logger("lvae_jax"):  # the command itself has said what was truncated
        returned = space.decode_points(list(space.encode_points(list(texts))))
    warn_if_not_reconstructed(texts, returned)
