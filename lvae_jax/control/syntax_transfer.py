"""Syntax transfer: the meaning of one sentence in the syntactic form of another."""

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
    """Decodes the `semantic` group of one sentence with the `syntax` group of another.

    Args:
        model: A model with a `syntax` group, such as one of the `graph-vae` recipe.
        meaning: One sentence or several, whose content is kept.
        form: The sentences whose syntax is kept. A single sentence on either side is paired with
            all those on the other.
        trees: The trees of `form`, for a model that reads trees. Without them, `form` is parsed.
        **decoding: As for `Model.decode`.

    Returns:
        A sentence for each pair.

    Example:
        ```python
        lvae.control.transfer(model, "the baker sold a ladder", "do cats sleep ?")
        ```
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
