"""Tells users when a model does not give their sentence back, since all else then starts wrong."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lvae_jax.base.notices import log, quieted
from lvae_jax.cli.output import one_line
from lvae_jax.data.cleaning import listed

if TYPE_CHECKING:
    from lvae_jax.runtime.codec import Codec

_MOST_NAMED = 3


def warn_if_misread(texts: Sequence[str], returned: Sequence[str]) -> None:
    """`returned` holds what each sentence's own vector decodes to."""
    pairs = enumerate(zip(listed(texts), returned, strict=True), start=1)
    wrong = [(row, text, said) for row, (text, said) in pairs if text.split() != said.split()]
    for row, text, said in wrong[:_MOST_NAMED]:
        which = f" sentence {row:,}," if len(texts) > 2 else ""
        log.warning(one_line(f'the model reads{which} "{text}" as "{said}"'))
    if len(wrong) > _MOST_NAMED:
        log.warning(f"in all, {len(wrong):,} of {len(texts):,} sentences do not come back exactly")


def check_reading(model: "Codec", texts: Sequence[str]) -> None:
    from lvae_jax.probes.code_subject import subject_of

    subject = subject_of(model)
    with quieted("lvae_jax"):  # the command itself has said what was truncated
        returned = subject.say(list(subject.points(list(texts))))
    warn_if_misread(texts, returned)
