"""Directions in a latent space: making one from examples, and moving sentences along some."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.notices import log
from lvae_jax.data.attributes import column_labels
from lvae_jax.data.cleaning import as_text_list, fold_case, normalize_number
from lvae_jax.data.example import Example, errors_with_origins
from lvae_jax.data.records import normalize_name
from lvae_jax.data.sources import Data, data_name, read_examples
from lvae_jax.data.splits import stable_sample
from lvae_jax.runtime.codec import Codec, check_codec, checked_latents, read_latents
from lvae_jax.runtime.semantic_moves import FORM_STEP, SemanticMoves, Vector, form_change
from lvae_jax.runtime.sequence_model import CodeModel
from lvae_jax.semantics.words import split_words

Direction = str | os.PathLike[str] | ArrayLike

_FORMS = {"past": "past", "present": "present", "future": "future", "negation": "negative"}
_FORMS |= {"question": "question", "passive": "passive", "plural": "plural"}
DIRECTIONS = (*_FORMS, "positive", "formal")
"""The names of the directions that a `semantic` model, such as `english`, has."""

MOST_EXAMPLES, MOST_STRENGTH = 2000, 100
_FORMAL_SHARE = 0.4  # further on, formal words replace those that they do not mean
_LEAST_OVERLAP = 0.3  # of words; unrelated sentences share about a tenth


class Examples(NamedTuple):
    """The sentences that a direction leads from and to."""

    sources: list[Example]
    targets: list[Example]
    paired: bool


def direction(
    model: Codec,
    source: Data,
    target: Data,
    *,
    data: Data | None = None,
    label: str | None = None,
    column: str | None = None,
    target_column: str | None = None,
    paired: bool | None = None,
) -> Float[np.ndarray, " latent"]:
    """Computes a steering direction from example sentences with and without a change.

    The direction is the difference between the mean vectors of the two sets. For a `semantic`
    model, it keeps only the change that the examples have in common. That may be a change of
    grammatical form, of some words, or of meaning.

    Args:
        model: A trained model, or any `Codec`.
        source: The sentences without the change, as a list or any other data. If you pass `data`,
            this is instead the label of those sentences.
        target: The sentences with the change. If you pass `data`, this is their label.
        data: Labelled sentences, from which both sets are taken.
        label: The column of `data` that contains the labels. It is needed only if several columns
            contain both labels.
        column: The text column, if the sentences are in a table.
        target_column: The text column of `target`, if it differs from `column`.
        paired: Whether each target is a rewrite of the source in the same row. By default, this is
            assumed if the two sets are equally long and most rows share their words.

    Returns:
        A vector to pass to `steer`. At most 2,000 sentences from each set are used.

    Example:
        ```python
        polite = lvae.control.direction(
            model, ["Sit down.", "Wait here."], ["Sit down, please.", "Wait here, please."]
        )
        ```
    """
    check_codec(model)
    examples = read_direction_examples(source, target, data, label, column, target_column, paired)
    return direction_of(model, examples)


def named_direction(model: Codec, name: str) -> Float[np.ndarray, " latent"]:
    """Returns one of the built-in directions of a `semantic` model, such as `past`.

    Args:
        model: `english`, or another model of the recipe `semantic`.
        name: One of `DIRECTIONS`.

    Returns:
        A vector to add to a sentence's vector. You can scale directions and add them together.

    Example:
        ```python
        past = lvae.control.named_direction(model, "past")
        print(model.decode(model.encode("The dog barks.") + past))
        ```
    """
    if name not in DIRECTIONS:
        raise unknown("direction", str(name), [*DIRECTIONS, "a .npy file"])
    if (moves := SemanticMoves.of_codec(model)) is None:
        raise InputError(
            f"only a semantic model, such as english, has the direction {name}; "
            "make one from examples with lvae direction"
        )
    if name in _FORMS:
        moves.require_forms()
        return moves.form(FORM_STEP * form_change(_FORMS[name]))
    lines = (resources.files(__package__) / "pairs" / f"{name}.tsv").read_text().splitlines()
    sources, targets = zip(*(line.split("\t") for line in lines[1:]), strict=True)
    differences = model.encode(targets) - model.encode(sources)
    step = moves.of_meaning(differences.mean(axis=0))
    if name == "formal":  # its pairs also write contractions in full
        step *= _FORMAL_SHARE
        wording = moves.space.groups["wording"]
        step[wording] = moves.shared_change(differences, sources, targets)[wording]
    return step


def named_directions(model: Codec) -> tuple[str, ...]:
    """The names that `named_direction` accepts for this model."""
    if (moves := SemanticMoves.of_codec(model)) is None:
        return ()
    return tuple(x for x in DIRECTIONS if x not in _FORMS or moves.space.knows_forms)


def steer(
    model: Codec,
    texts: str | Iterable[str],
    direction: Direction | Sequence[Direction] | Mapping[Any, float],
    strength: float = 1.0,
    **decoding: Any,
) -> list[str]:
    """Changes sentences by adding a direction to their vectors and decoding the result.

    Args:
        model: A trained model, or any `Codec`.
        texts: A sentence or a list of sentences.
        direction: A name from `DIRECTIONS`, a vector, or the path of a `.npy` file. Pass a list to
            add several directions, or a dictionary that maps names or paths to their strengths.
        strength: The factor that the direction is multiplied by. A negative value reverses it.
        **decoding: As for `Model.decode`.

    Returns:
        One sentence for each of `texts`.

    Example:
        ```python
        lvae.control.steer(model, "The dog chases the cat.", ["past", "question"])
        lvae.control.steer(model, "The soup was lovely.", "positive", strength=-1)
        ```
    """
    check_codec(model)
    _refuse_codes(model)
    parts = [
        (x, _checked_strength(own) * _checked_strength(strength)) for x, own in _parts(direction)
    ]
    if not (sentences := as_text_list(texts)):
        return []
    z = np.asarray(model.encode(sentences))
    step = sum(own * _vector(model, part, z.shape[1]) for part, own in parts)
    return model.decode((z + step).astype(z.dtype), **decoding)


def read_direction_examples(
    source: Data,
    target: Data,
    data: Data | None,
    label: str | None,
    column: str | None,
    target_column: str | None,
    paired: bool | None,
) -> Examples:
    """The arguments are those of `direction`."""
    if data is not None:
        if paired or target_column:
            raise InputError(
                "labelled sentences (--data) have no pairs, so leave out --paired and --to-column"
            )
        sources, targets = _by_label(data, label, column, source, target)
        paired = False
    elif label is not None:
        raise InputError("--label applies to a file given with --data")
    else:
        sources = read_examples(source, column=column)
        targets = read_examples(target, column=target_column or column)
        if paired is not False and any(getattr(x, "skip_empty", False) for x in (source, target)):
            whole = _complete_rows(sources, targets)
            if whole[0] and (paired or _are_pairs(*whole)):
                sources, targets = whole
    if paired and len(sources) != len(targets):
        raise InputError(
            f"pairs need as many targets ({len(targets):,}) as sources ({len(sources):,}); if the "
            "rows do not match, add --unpaired"
        )
    if Counter(x.text for x in sources) == Counter(x.text for x in targets):
        raise InputError(
            "the sources and the targets are the same sentences, so there is no direction"
        )
    if _are_pairs(sources, targets) if paired is None else paired:
        pairs = stable_sample(
            zip(sources, targets, strict=True), MOST_EXAMPLES, lambda x: x[0].text
        )
        return Examples([x for x, _ in pairs], [x for _, x in pairs], paired=True)
    sources, targets = (
        stable_sample(x, MOST_EXAMPLES, lambda x: x.text) for x in (sources, targets)
    )
    return Examples(sources, targets, paired=False)


def direction_of(model: Codec, examples: Examples) -> Vector:
    _refuse_codes(model)
    sources, targets = ([x.text for x in own] for own in examples[:2])
    sets = f"sets of {len(sources):,} and {len(targets):,} sentences"
    log.info(f"making a direction from {f'{len(sources):,} pairs' if examples.paired else sets}")
    with errors_with_origins(examples.sources):
        before = np.asarray(model.encode(sources), np.float32)
    with errors_with_origins(examples.targets):
        after = np.asarray(model.encode(targets), np.float32)
    difference: Vector = after.mean(axis=0) - before.mean(axis=0)
    if (moves := SemanticMoves.of_codec(model)) is None:
        return difference
    if examples.paired:
        return moves.between_pairs(after - before, sources, targets)
    return moves.between_sets(difference, sources, targets)


def _by_label(
    data: Data, label: str | None, column: str | None, *values: object
) -> list[list[Example]]:
    if not all(isinstance(value, str | Real) for value in values):
        raise InputError(
            "with data, the source and the target must be two of its labels, such as 'sad' and "
            "'glad'"
        )
    examples, where = read_examples(data, column=column), data_name(data)
    wanted = [normalize_number(fold_case(str(value).strip())) for value in values]
    columns = {
        name: [x and normalize_number(x) for x in column_labels(examples, name)]
        for name in dict.fromkeys(name for x in examples for name in x.annotations)
    }
    if not columns:
        raise InputError(f"{where}: has no column of labels beside its sentences")
    if label is None:
        found = [name for name, own in columns.items() if set(wanted) <= set(own)] or [*columns]
        if len(found) > 1:
            raise InputError(
                f"{where}: several columns could hold the labels; name one with --label: "
                f"{', '.join(found)}"
            )
        [label] = found
    if (labels := columns.get(normalize_name(label))) is None:
        raise InputError(f"{where}: {unknown('column', label, columns)}")
    for value in (x for x in wanted if x not in labels):
        raise InputError(f"{where}: {unknown(label, value, sorted(set(filter(None, labels))))}")
    return [
        [x for x, own in zip(examples, labels, strict=True) if own == value] for value in wanted
    ]


def _complete_rows(
    sources: Sequence[Example], targets: Sequence[Example]
) -> tuple[list[Example], list[Example]]:
    """A pair that lacks one sentence is left out whole, or all later pairs would shift."""
    both = {x.row for x in sources} & {x.row for x in targets}
    return [x for x in sources if x.row in both], [x for x in targets if x.row in both]


def _are_pairs(sources: Sequence[Example], targets: Sequence[Example]) -> bool:
    if len(sources) != len(targets):
        return False
    words = (
        [set(split_words(fold_case(x.text))) for x in own[:MOST_EXAMPLES]]
        for own in (sources, targets)
    )
    overlaps = [len(a & b) / len(a | b) for a, b in zip(*words, strict=True)]
    return bool(np.median(overlaps) >= _LEAST_OVERLAP)


def _parts(given: Any) -> list[tuple[Direction, float]]:
    if isinstance(given, Mapping):
        parts = list(given.items())
    else:
        is_list = isinstance(given, list | tuple) and not (given and isinstance(given[0], Real))
        parts = [(part, 1.0) for part in (given if is_list else [given])]
    if not parts:
        raise InputError("direction: give at least one direction to steer along")
    return parts


def _checked_strength(strength: object) -> float:
    if not (isinstance(strength, Real) and abs(float(strength)) <= MOST_STRENGTH):
        raise InputError(
            f"strength must be a number from -{MOST_STRENGTH} to {MOST_STRENGTH}, not {strength}"
        )
    return float(strength)


def _vector(model: Codec, given: Direction, size: int) -> Vector:
    where = "direction"
    if isinstance(given, str) and not (given.endswith(".npy") or os.sep in given):
        return named_direction(model, given)
    if isinstance(given, str | os.PathLike):
        where, given = str(given), read_latents(Path(given))
    try:
        rows = checked_latents(given, size)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    if len(rows) != 1:
        raise InputError(
            f"{where}: holds {len(rows):,} vectors, but a direction is one vector; lvae direction "
            "makes one"
        )
    return np.asarray(rows[0])


def _refuse_codes(model: Codec) -> None:
    if isinstance(model, CodeModel):
        raise InputError(
            "this model has one code for each token, but steering needs one vector for the sentence"
        )
