"""Teaches a SentencePiece vocabulary the characters that it lacks, such as T5's `\\ ^ { }`."""

import dataclasses
import itertools
import json
import string
from collections.abc import Iterable

import tokenizers

from lvae_jax.base.errors import InputError
from lvae_jax.nn.backbones.tokenizer import Tokenizer

_MOST_OF_VOCABULARY = 0.1


def with_characters(tokenizer: Tokenizer, texts: Iterable[str], *, verbatim: bool) -> Tokenizer:
    """One that spells all of `texts`. If `verbatim`, as a decoder must be, it also spells ASCII
    punctuation, and no longer rewrites characters of `texts`, such as "²" to "2".

    Each new character takes the id of one of the rarest longer pieces, whose text shorter ones
    still spell. So the table keeps its size, and the character has an embedding that was trained.
    """
    backend = tokenizer.backend
    if not isinstance(backend.model, tokenizers.models.Unigram):
        return tokenizer
    saved = json.loads(backend.to_str())
    vocabulary, characters = saved["model"]["vocab"], set(string.punctuation * verbatim)
    for text in texts:
        characters.update(text.replace(" ", ""))
    normalize = backend.normalizer.normalize_str if backend.normalizer else str
    if rewrites := verbatim and any(x not in normalize(x) for x in characters):
        saved["normalizer"] = None
    elif not verbatim:
        characters = set("".join(map(normalize, characters)))
    known = {piece for piece, _ in vocabulary}
    missing = sorted(x for x in characters - known if not x.isspace())
    if saved["model"].get("byte_fallback") or not (missing or rewrites):
        return tokenizer
    spare = (x for x in vocabulary if len(x[0]) > 3 and x[0].isalpha() and set(x[0]) <= known)
    most = int(_MOST_OF_VOCABULARY * len(vocabulary))
    rarest = list(itertools.islice(sorted(spare, key=lambda entry: entry[1]), most))
    needed = [x for x in missing if x not in string.punctuation]
    if len(needed) > len(rarest):
        raise InputError(
            f"the tokenizer lacks {len(needed):,} characters of the text, such as {needed[0]!r}, "
            f"and has room for {len(rarest):,}; choose a multilingual backbone"
        )
    in_order = sorted(missing, key=lambda x: x in string.punctuation)
    for entry, character in zip(rarest, in_order, strict=False):
        entry[0] = character
    return dataclasses.replace(tokenizer, backend=tokenizers.Tokenizer.from_str(json.dumps(saved)))
