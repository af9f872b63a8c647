"""The corpora by name. A builder's module is imported when it is needed, since TFDS is slow to."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lvae_jax.data.corpora import grammar
from lvae_jax.data.example import Example

if TYPE_CHECKING:
    from lvae_jax.data.corpora.builder import Corpus

_MODULES = {
    "worldtree": "worldtree",
    "worldtree-parses": "worldtree",
    "entailmentbank": "entailment_bank",
    "entailmentbank-trees": "entailment_bank",
    "entailmentbank-facts": "entailment_bank",
    "math": "mathematics",
    "math-inference": "mathematics",
    "ewt": "ewt",
    "dsentences": "dsentences",
    "wordnet": "definitions",
    "dsr": "definitions",
    "codwoe-en": "definitions",
    "codwoe-es": "definitions",
    "stsb": "sentence_pairs",
    "snli": "sentence_pairs",
    "yelp": "yelp",
    "yelp-rewrites": "yelp",
    "amr": "amr",
}
CORPORA = ("grammar", *_MODULES)


def builder_of(name: str) -> "type[Corpus]":
    """`math-inference` is the class `LvaeMathInference`."""
    module = importlib.import_module(f"{__package__}.{_MODULES[name]}")
    return getattr(module, "Lvae" + name.title().replace("-", ""))


def read_corpus(name: str, split: str) -> Sequence[Example]:
    return grammar.generate(split) if name == "grammar" else builder_of(name).read(split)


def describe(name: str) -> dict[str, str]:
    if name == "grammar":
        summary = "Our own generated sentences with exact roles, trees and factors; no download."
        return {"name": name, "summary": summary, "licence": "Apache-2.0", "citation": "lvae_jax"}
    builder = builder_of(name)
    summary = builder.__doc__ or ""
    return {
        "name": name,
        "summary": summary,
        "licence": builder.LICENCE,
        "citation": builder.CITATION,
    }
