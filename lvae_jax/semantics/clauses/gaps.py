"""Where a relative clause lacks a phrase. The trees have no traces, so the verbs must tell."""

from lvae_jax.semantics.clauses.agreement import uncontracted
from lvae_jax.semantics.clauses.clause import FINITE, Clause, is_coordination, is_verb, verb_tag
from lvae_jax.semantics.clauses.editing import (
    Path,
    at,
    children,
    content,
    insert_after,
    is_set_off,
    phrase,
    replace,
    shape,
    trimmed,
    wording,
)
from lvae_jax.semantics.clauses.nouns import is_time
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

TAKE_A_VERB = word_set(
    "afford agree aim appear arrange attempt be begin bother care cease choose claim continue dare"
    " decide decline demand deserve enjoy expect fail finish forget get go happen hate have help"
    " hesitate hope intend keep learn like love manage mean need offer plan prefer prepare pretend"
    " promise propose prove refuse remember seek seem start suppose tend threaten try vow wait want"
    " wish"
)
"""Verbs that an infinitive or a gerund can complete."""

_FILLED = "PP-GAP"  # not PP, or another rule would take the noun out again
_TWO_OBJECTS = word_set("give send show tell offer owe lend teach bring sell pay ask hand call")
_NO_OBJECT = word_set("be go come arrive live die happen exist stay sleep seem become look")


def lacks_subject(body: Tree) -> bool:
    clause = Clause(body)
    has_one = any(node.label in ("NP", "S") for _, node in clause.opening)
    return verb_tag(body) in FINITE and bool(clause.predicate_path) and not has_one


def with_subject(body: Tree, subject: Tree) -> Tree:
    below = [uncontracted(child) if child.label == "VP" else child for child in body.branches]
    return phrase("S", subject, *trimmed(phrase("S", *below)).branches)


def with_adverbial(body: Tree, *adverbial: Tree) -> Tree:
    """The clause with a prepositional phrase after its objects and before any further clause."""
    clause = Clause(body)
    path, node = clause.spine[-1]
    places = [x for x, y in children(node, path) if y.label != "SBAR" and not is_set_off(body, x)]
    return insert_after(body, places[-1] if places else path, phrase(_FILLED, *adverbial))


def with_object(body: Tree, filler: Tree) -> Tree | None:
    """The clause with `filler` as the object that a verb or preposition lacks, if one does."""
    clause = Clause(body)
    if not clause.spine or is_coordination(clause.spine[-1][1]):
        return None
    if stranded := _stranded_preposition(body, clause.spine[-1][0]):
        return replace(body, stranded, phrase(_FILLED, *at(body, stranded).branches, filler))
    main, node = clause.spine[-1]
    below = children(node, main)
    objects = [path for path, child in below if child.label == "NP" and not is_time(child)]
    for path, child in below:
        if child.label == "SBAR" and shape(child) == "S" and not objects:
            inner = _with_either(content(child)[0], filler)
            return inner and replace(body, path, phrase("SBAR", inner))
        completes = child.label == "S" and (objects or clause.verb in TAKE_A_VERB)
        if completes and (inner := with_object(child, filler)):
            return replace(body, path, inner)
    if objects:
        takes_more = len(objects) == 1 and clause.verb in _TWO_OBJECTS
        return insert_after(body, objects[0], filler) if takes_more else None
    verbs = [path for path, child in below if is_verb(child) or child.label == "PRT"]
    lacks_none = clause.verb in _NO_OBJECT or (
        clause.is_passive and clause.verb not in _TWO_OBJECTS
    )
    small = any(child.label == "S" and shape(child).startswith("NP") for _, child in below)
    if not verbs or lacks_none or small or wording(node) == "to":
        return None
    return insert_after(body, verbs[-1], filler)


def _with_either(body: Tree, filler: Tree) -> Tree | None:
    return with_subject(body, filler) if lacks_subject(body) else with_object(body, filler)


def _stranded_preposition(body: Tree, path: Path) -> Path | None:
    node = at(body, path)
    if node.label == "PP" and shape(node) in ("IN", "TO", "RP"):
        return path
    for below, child in children(node, path):
        if child.label in ("PP", "NP", "ADJP", "ADVP", "VP", "S") and (
            found := _stranded_preposition(body, below)
        ):
            return found
    return None
