"""New clauses whose verbs agree with their subjects."""

from lvae_jax.semantics.clauses.clause import Clause, base_form, first_verb, is_verb
from lvae_jax.semantics.clauses.editing import leaf, lower_words, phrase, wording
from lvae_jax.semantics.clauses.nouns import is_plural
from lvae_jax.semantics.morphology import inflect
from lvae_jax.semantics.trees import Tree

THIS = phrase("NP", leaf("DT", "this"))
_IN_FULL = {"'re": "are", "'m": "am", "'ve": "have", "'ll": "will", "'d": "would", "'s": "is"}


def finite(verb: str, subject: Tree, tense: str) -> Tree:
    """The verb's form for this subject, in the past if `tense` is VBD and else in the present."""
    plural, speaker = is_plural(subject), wording(subject) == "i"
    if tense == "VBD":
        return leaf("VBD", "were" if verb == "be" and plural else inflect(verb, "VBD"))
    if verb == "be" and speaker:
        return leaf("VBP", "am")
    tag = "VBP" if plural or speaker else "VBZ"
    return leaf(tag, inflect(verb, tag) if verb == "be" or tag == "VBZ" else verb)


def copular(subject: Tree, tense: str, *predicate: Tree) -> Tree:
    """The subject, a form of "be" and the predicate."""
    return phrase("S", subject, phrase("VP", finite("be", subject, tense), *predicate))


def this_is(clause: Clause, *predicate: Tree) -> Tree:
    """A sentence that opens with "this is", about the whole clause and in its tense."""
    verb = first_verb(clause.tree)
    if verb and verb.label == "MD" and base_form(verb) in ("will", "shall"):
        future = phrase("VP", leaf("MD", "will"), phrase("VP", leaf("VB", "be"), *predicate))
        return phrase("S", THIS, future)
    perfect = verb and base_form(verb) == "have" and len(clause.spine) > 1
    return copular(THIS, "VBD" if perfect else clause.tense, *predicate)


def conjugated(predicate: Tree, subject: Tree, tense: str = "") -> Tree:
    """The verb phrase with its opening verbs made to agree, in their own tense unless given."""
    below = predicate.branches
    has_verb = any(map(is_verb, below))
    for index, child in enumerate(below):
        if child.label == "VP" and not has_verb:
            below[index] = conjugated(child, subject, tense)
        elif child.label.startswith("VB") and child.is_preterminal:
            verb = base_form(child)
            if tense or child.label != "VBD" or verb == "be":
                below[index] = finite(verb, subject, tense or child.label)
    return phrase("VP", *below) if below else predicate


def uncontracted(predicate: Tree) -> Tree:
    """The verb phrase with "'re" and the like in full, which only a pronoun can carry."""
    below = predicate.branches
    if not below or not is_verb(below[0]) or (word := wording(below[0])) not in _IN_FULL:
        return predicate
    full = _IN_FULL[word]
    if word == "'s" and lower_words(predicate)[1:2] in (["been"], ["got"], ["had"]):
        full = "has"
    elif word == "'d" and below[0].label != "MD":
        full = "had"
    return phrase("VP", leaf(below[0].label, full), *below[1:])
