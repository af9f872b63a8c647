"""From a sentence of the `grammar` corpus back to its factors."""

import itertools

from lvae_jax.data.corpora.grammar import FACTORS, realize
from lvae_jax.data.corpora.grammar_lexicon import SUBJECTS, VERBS

_SUBJECT_OF_FORM = {form: noun for noun, plural in SUBJECTS.items() for form in (noun, plural)}
_VERB_OF_FORM = {form: base for base, verb in VERBS.items() for form in verb}


def parse(text: str) -> dict[str, str] | None:
    """The factors that `realize` turns into exactly `text`, or None if there are none.

    Every sentence shows all its factors, so there is at most one answer.
    """
    words = text.split()
    # The words only narrow the search; `realize` stays the one statement of the grammar.
    candidates = {
        "subject": [_SUBJECT_OF_FORM[word] for word in words if word in _SUBJECT_OF_FORM][:1],
        "verb": [_VERB_OF_FORM[word] for word in words if word in _VERB_OF_FORM][:1],
        "object": [word for word in words if word in FACTORS["object"]][:1],
        "number": ["singular" if SUBJECTS.keys() & words else "plural"],
        "tense": list(FACTORS["tense"]),
        "negation": ["negative" if "not" in words else "affirmative"],
        "question": ["question" if "?" in words else "statement"],
        "modifier": [next((word for word in words if word in FACTORS["modifier"]), "none")],
    }
    for values in itertools.product(*candidates.values()):
        factors = dict(zip(candidates, values, strict=True))
        if realize(factors).text == text:
            return factors
    return None
