"""Coordinate subjects and objects, where what is said of all is said of each."""

import itertools

from lvae_jax.semantics.clauses.agreement import conjugated
from lvae_jax.semantics.clauses.clause import Clause, first_verb
from lvae_jax.semantics.clauses.editing import (
    Path,
    at,
    children,
    content,
    leaf,
    leaves,
    lower_words,
    phrase,
    replace,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.nouns import (
    head,
    head_lemma,
    is_bare,
    is_plural,
    nucleus,
    with_determiner,
)
from lvae_jax.semantics.clauses.rewrite import Rewrite
from lvae_jax.semantics.clauses.rules.coordination import Coordination, coordination_in
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_COLLECTIVE_WORDS = word_set(
    "together apart respectively between among amongst same similar different alike equal opposite"
    " identical related jointly mutually combined total etc etc. versus"
)
_JOINING = word_set(
    "add alternate balance blend combine compare compose comprise confuse connect consist"
    " distinguish divide equal exchange join link marry match merge mix multiply separate split"
    " swap total unite"
)
_MUTUAL = _JOINING | word_set(
    "agree argue attract bond collide compete constitute converge cooperate differ disagree divorce"
    " fight form gather interact intersect kiss meet overlap react repel share touch"
)
_RELATIVES = word_set(
    "friend enemy partner brother sister sibling twin cousin neighbour neighbor rival ally"
    " colleague opposite synonym parent"
)
_AS_SUBJECT = {"me": "I", "him": "he", "her": "she", "us": "we", "them": "they", "myself": "I"}


def coordinate_subjects(clause: Clause) -> Rewrite | None:
    """Bees and wasps sting."""
    if not (clause.subject_path and clause.predicate_path):
        return None
    found = _conjoined(clause, clause.subject_path)
    predicate = at(clause.tree, clause.predicate_path)
    words, verb = lower_words(predicate), first_verb(predicate)
    if (
        found is None
        or clause.verb in _MUTUAL
        or not {"their", "our", "themselves", "both", "all", "each", "another"}.isdisjoint(words)
        or any(wording(x) in ("both", "all", "each") for _, x in clause.opening)
        or (clause.verb == "make" and "up" in words)
        # A singular verb shows that "bread and butter" is one thing.
        or (found.cue == "and" and verb and (verb.label == "VBZ" or wording(verb) == "was"))
    ):
        return None
    parts = []
    for subject in map(_as_subject, _phrases(found)):
        if (tree := _with_matching_complement(clause, subject)) is None:
            return None
        agreeing = conjugated(at(tree, clause.predicate_path), subject)
        tree = replace(tree, clause.predicate_path, agreeing)
        parts.append(replace(tree, clause.subject_path, subject))
    return Rewrite(found.relation, found.cue, tuple(parts))


def coordinate_objects(clause: Clause) -> Rewrite | None:
    """Bees gather nectar and pollen."""
    if clause.verb in _JOINING or (clause.verb == "make" and clause.is_passive):
        return None
    for path, node in clause.dependents:
        if node.label == "PP" and shape(node) in ("IN NP", "TO NP"):
            if lower_words(node)[0] in ("without", "except", "than", "into", "like"):
                continue
            path, node = children(node, path)[1]
        elif clause.verb == "be" and (clause.subject is None or is_plural(clause.subject)):
            continue  # "the colours are red and blue"
        if node.label == "NP" and (found := _conjoined(clause, path)):
            if clause.subject is not None and head(clause.subject).label == "EX":
                return None  # the verb would have to agree with each
            parts = (replace(clause.tree, path, each) for each in _phrases(found))
            return Rewrite(found.relation, found.cue, tuple(parts))
    return None


def _conjoined(clause: Clause, path: Path) -> Coordination | None:
    """The conjuncts of the noun phrase at `path`, if nothing in the clause binds them together."""
    node = at(clause.tree, path)
    found = coordination_in(node, lambda x: x.label == "NP") or _conjoined_words(node)
    if found is None or not found.cue or not _COLLECTIVE_WORDS.isdisjoint(lower_words(clause.tree)):
        return None
    conjuncts = [some[-1] for some in found.conjuncts]
    rest = Clause(replace(clause.tree, path))
    if (
        rest.is_negative
        or any(x.label == "SBAR" for x in found.after)
        or any(head(x).label in ("CD", "POS", "FW") or shape(x) == "JJ" for x in conjuncts)
        or wording(conjuncts[-1]) in ("stuff", "things", "something", "anything", "whatever")
        or any(lower_words(x)[0] in ("its", "their", "not", "more") for x in conjuncts[1:])
        or (found.relation == "DISJUNCTION" and clause.is_general)
    ):
        return None
    return found


def _conjoined_words(node: Tree) -> Coordination | None:
    """The treebank gives single nouns no phrases of their own: (NP the cats and dogs)."""
    found = coordination_in(node, lambda x: x.label in ("NN", "NNS", "NNP", "NNPS", "PRP"))
    if found is None or found.after or (found.before and head(node).label.startswith("NNP")):
        return None
    nouns_touch = any(
        a.label[:2] == b.label[:2] == "NN" for a, b in itertools.pairwise(node.branches)
    )
    shared = all(x.label == "PRP$" or wording(x) == "the" for x in found.before)
    return found if shared and not nouns_touch else None


def _phrases(found: Coordination) -> list[Tree]:
    return [content(x)[0] if shape(x) == "NP" else x for x in found.each("NP")]


def _as_subject(conjunct: Tree) -> Tree:
    pronoun = _AS_SUBJECT.get(wording(conjunct))
    return phrase("NP", leaf("PRP", pronoun)) if pronoun else conjunct


def _with_matching_complement(clause: Clause, subject: Tree) -> Tree | None:
    """The clause with "a metal" for "metals". None if the complement is said of both at once."""
    found = [x for x in clause.dependents if x[1].label == "NP"]
    if clause.verb not in ("be", "become", "remain") or not found:
        return clause.tree
    path, complement = found[0]
    noun = head(complement)
    if noun.label != "NNS" or not is_bare(complement) or head_lemma(complement) in _RELATIVES:
        return None
    if is_plural(subject):
        return clause.tree
    if any(x.label in ("VBP", "CC") for x in leaves(complement)):
        return None
    singular = with_determiner(_in_the_singular(complement), "a")
    return replace(clause.tree, path, singular)


def _in_the_singular(node: Tree) -> Tree:
    first, *rest = node.branches
    if nucleus(node) is not node:
        return phrase("NP", _in_the_singular(first), *rest) if first.label == "NP" else node
    noun = head(node)
    return phrase("NP", *(leaf("NN", head_lemma(node)) if x is noun else x for x in node.branches))
