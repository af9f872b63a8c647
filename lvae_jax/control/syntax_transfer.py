"""Says one sentence in the form of another."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_text_list
from lvae_jax.runtime.model import GivenTrees, Model, encode_without_syntax


def transfer(
    model: Model,
    meaning: str | Iterable[str],
    form: str | Iterable[str],
    *,
    trees: GivenTrees | None = None,
    **decoding: Any,
) -> list[str]:
    """Decodes each `meaning`'s `semantic` group with its `form`'s `syntax` group.

    A single sentence on either side goes with all on the other. A model that reads trees parses
    `form`, unless its `trees` are given. `decoding` is as for `Model.decode`.
    """
    if not (isinstance(model, Model) and "syntax" in model.groups):
        raise InputError("transfer needs a model with a syntax group, such as graph-vae")
    meanings, forms = as_text_list(meaning), as_text_list(form)
    if len(meanings) != len(forms) and 1 not in (len(meanings), len(forms)):
        raise InputError(f"transfer: {len(meanings)} meanings but {len(forms)} forms")
    if not (meanings and forms):
        return []
    count, syntax = max(len(meanings), len(forms)), model.groups["syntax"]
    of_form = model.encode(forms, trees=trees)[:, syntax]
    z = np.array(
        np.broadcast_to(encode_without_syntax(model, meanings), (count, model.latent_size))
    )
    z[:, syntax] = of_form
    return model.decode(z, **decoding)
