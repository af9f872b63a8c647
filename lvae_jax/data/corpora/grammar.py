"""The embedded `grammar` corpus: generated sentences with exact roles, trees and factors.

Each (subject, verb, object) belongs to one split, so held-out sentences are new combinations of
familiar words.
"""

import itertools
import math
import re
from collections.abc import Mapping

from lvae_jax.data.corpora.grammar_lexicon import MODIFIERS, OBJECTS, SUBJECTS, VERBS
from lvae_jax.data.example import Example
from lvae_jax.data.splits import stable_rank

FACTORS: dict[str, tuple[str, ...]] = {
    "subject": tuple(SUBJECTS),
    "verb": tuple(VERBS),
    "object": tuple(OBJECTS),
    "number": ("singular", "plural"),
    "tense": ("past", "present", "future"),
    "negation": ("affirmative", "negative"),
    "question": ("statement", "question"),
    "modifier": tuple(MODIFIERS),
}
SIZES = {"train": 12_000, "validation": 500, "test": 1_000}

_SPLIT_BY_REMAINDER = ("test", "validation", *["train"] * 8)
_LEAF = re.compile(r"\([^ ()]+ ([^ ()]+)\)")


def generate(split: str) -> list[Example]:
    """The distinct sentences of a split, the same on every machine."""
    examples: dict[str, Example] = {}
    for draw in itertools.count():
        factors = _draw_factors(f"{split} {draw}")
        if _split_of(factors) == split:
            example = realize(factors)
            examples[example.text] = example
            if len(examples) == SIZES[split]:
                break
    return list(examples.values())


def _draw_factors(seed: str) -> dict[str, str]:
    number = stable_rank(seed) % math.prod(map(len, FACTORS.values()))
    factors = {}
    for name, values in FACTORS.items():
        number, index = divmod(number, len(values))
        factors[name] = values[index]
    return factors


def _split_of(factors: Mapping[str, str]) -> str:
    # A Latin cube: every pair of words occurs in training, though not every triple.
    total = sum(FACTORS[name].index(factors[name]) for name in ("subject", "verb", "object"))
    return _SPLIT_BY_REMAINDER[total % len(_SPLIT_BY_REMAINDER)]


def realize(factors: Mapping[str, str]) -> Example:
    """The sentence that has these factors, with a PropBank role a word and a Penn-style tree."""
    plural, asks = factors["number"] == "plural", factors["question"] == "question"
    noun = f"(NNS {SUBJECTS[factors['subject']]})" if plural else f"(NN {factors['subject']})"
    subject, thing = f"(NP (DT the) {noun})", OBJECTS[factors["object"]]
    negation = "(RB not)" if factors["negation"] == "negative" else ""
    auxiliary, verb = _verb_group(factors, plural, needs_auxiliary=asks or bool(negation))
    modifier = MODIFIERS[factors["modifier"]]

    predicate = _node("VP", verb, thing, modifier.tree)
    if asks:
        tree = _node("SQ", auxiliary, subject, negation, predicate, "(. ?)")
    elif auxiliary:
        tree = _node("S", subject, _node("VP", auxiliary, negation, predicate))
    else:
        tree = _node("S", subject, predicate)

    opening = [(subject, "ARG0"), (auxiliary, "ARGM-MOD" if factors["tense"] == "future" else "O")]
    phrases = [
        *(reversed(opening) if asks else opening),
        (negation, "ARGM-NEG"),
        (verb, "V"),
        (thing, "ARG1"),
        (modifier.tree, modifier.role),
        ("(. ?)" if asks else "", "O"),
    ]
    roles = [role for phrase, role in phrases for _ in _LEAF.findall(phrase)]
    return Example(" ".join(_LEAF.findall(tree)), {"roles": roles, "tree": tree, **factors})


def _verb_group(factors: Mapping[str, str], plural: bool, needs_auxiliary: bool) -> tuple[str, str]:
    """The auxiliary, if there is one, and the main verb. The first of them carries the tense."""
    verb = VERBS[factors["verb"]]
    if factors["tense"] == "future":
        return "(MD will)", f"(VB {verb.base})"
    if factors["tense"] == "past":
        tag, support, inflected = "VBD", "did", verb.past
    elif plural:
        tag, support, inflected = "VBP", "do", verb.base
    else:
        tag, support, inflected = "VBZ", "does", verb.third_person
    if needs_auxiliary:
        return f"({tag} {support})", f"(VB {verb.base})"
    return "", f"({tag} {inflected})"


def _node(label: str, *children: str) -> str:
    return f"({label} {' '.join(filter(None, children))})"
