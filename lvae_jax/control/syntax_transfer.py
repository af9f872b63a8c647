"""Syntax transfer: the meaning of one sentence in the syntactic form of another."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_text_list
from lvae_jax.runtime.model import GivenTrees, Model, encode_without_syntax
from lvae_jax.runtime.semantic_moves import SemanticMoves


def transfer(
    model: Model,
    meaning: str | Iterable[str],
    form: str | Iterable[str],
    *,
    trees: GivenTrees | None = None,
    **decoding: Any,
) -> list[str]:
    """Rewrites one sentence in the grammatical form of another.

    It decodes the vector of `meaning`, with its `syntax` or `form` group taken from `form`.

    Args:
        model: A model with a `syntax` group, such as one from `graph-vae`, or with a `form` group,
            such as `english`. The `form` group covers tense, negation, questions and voice.
        meaning: The sentence or sentences that supply the content.
        form: The sentence or sentences that supply the form. If either argument is a single
            sentence, it is paired with every sentence of the other.
        trees: The parse trees of `form`, if the model uses trees. By default they are predicted.
        **decoding: As for `Model.decode`.

    Returns:
        A sentence for each pair.

    Example:
        ```python
        lvae.control.transfer(model, "the baker sold a ladder", "do cats sleep ?")
        ```
    """
    if not (isinstance(model, Model) and {"syntax", "form"} & set(model.groups)):
        raise InputError("transfer needs a model with a form or syntax group, such as english")
    meanings, forms = as_text_list(meaning), as_text_list(form)
    if len(meanings) != len(forms) and 1 not in (len(meanings), len(forms)):
        raise InputError(
            f"transfer: there are {len(meanings)} meanings but {len(forms)} forms; give one form "
            "for each meaning"
        )
    if not (meanings and forms):
        return []
    count, of_form = max(len(meanings), len(forms)), model.encode(forms, trees=trees)
    z = np.array(
        np.broadcast_to(encode_without_syntax(model, meanings), (count, model.latent_size))
    )
    if moves := SemanticMoves.of_codec(model):
        moves.require_forms()
        pairs = zip(z, np.broadcast_to(of_form, z.shape), strict=True)
        z += [moves.to_form_of(own, other) for own, other in pairs]
    else:
        z[:, model.groups["syntax"]] = of_form[:, model.groups["syntax"]]
    return model.decode(z, **decoding)
