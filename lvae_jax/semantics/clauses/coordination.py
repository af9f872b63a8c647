"""Rules for coordination, which give a core sentence for each conjunct.

Subjects and objects are split only where the predicate holds of each conjunct separately.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from lvae_jax.semantics.clauses.clause import (
    FINITE,
    Clause,
    base_form,
    base_noun_phrase,
    conjugate,
    first_verb,
    head,
    head_lemma,
    is_bare,
    is_independent_clause,
    is_plural,
    is_verb,
    verb_tag,
    with_determiner,
)
from lvae_jax.semantics.clauses.hierarchy import Relation, Rewrite, cue_table
from lvae_jax.semantics.clauses.tree_editing import (
    Path,
    child_labels,
    children_with_paths,
    content_children,
    is_punctuation,
    leaf,
    leaves,
    lower_text,
    lower_words,
    phrase,
    remove_phrase,
    replace_subtree,
    subtree_at,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_CUES = cue_table(
    {
        "LIST": "and, as well as, plus, but also, and also",
        "CONTRAST": "but, yet, and yet, however, but yet, nevertheless",
        "DISJUNCTION": "or, or else, otherwise, and/or",
        "RESULT": "so, and so, thus, and thus, therefore, and therefore, hence, and hence",
        "CAUSE": "for",
        "TEMPORAL_AFTER": "then, and then",
    }
)
_CORRELATIVES = ("both", "either", "not only")
_LINKING = ("CC", "CONJP", "ADVP", "RB", "IN")
_IDIOMATIC = word_set("try go come wait")  # "try and stop me"
# The forms that conjuncts may mix. Taggers confuse VB with VBP, and VBD with VBN.
_FIRST = (FINITE | {"VB", "VBN"},)
_UNDER_AN_AUXILIARY = ({"VB"}, {"VBG", "VBN", "VBD"})

_COLLECTIVE_WORDS = word_set(
    "together apart respectively between among amongst same similar different alike equal opposite"
    " identical related jointly mutually combined total etc etc. versus"
)
_JOINING = word_set(
    "add alternate balance blend combine compare compose comprise confuse connect consist"
    " distinguish divide equal exchange join link marry match merge mix multiply separate split"
    " swap total unite"
)
_RECIPROCAL = _JOINING | word_set(
    "agree argue attract bond collide compete constitute converge cooperate differ disagree divorce"
    " fight form gather interact intersect kiss meet overlap react repel share touch"
)
_RELATIONAL_NOUNS = word_set(
    "friend enemy partner brother sister sibling twin cousin neighbour neighbor rival ally"
    " colleague opposite synonym parent"
)
_AS_SUBJECT = {"me": "I", "him": "he", "her": "she", "us": "we", "them": "they", "myself": "I"}


class Coordination(NamedTuple):
    """Conjuncts, and the phrases before and after them."""

    relation: Relation
    cue: str
    before: list[Tree]
    conjuncts: list[list[Tree]]
    after: list[Tree]

    def each(self, label: str) -> list[Tree]:
        """A phrase for each conjunct, with all that they share."""
        return [phrase(label, *self.before, *some, *self.after) for some in self.conjuncts]


def coordination_in(node: Tree, is_conjunct: Callable[[Tree], bool]) -> Coordination | None:
    """The conjuncts among the children. With mixed conjunctions, the two sides of the weakest."""
    below = node.branches
    places = [index for index, child in enumerate(below) if is_conjunct(child)]
    if len(places) < 2:
        return None
    before = [x for x in below[: places[0]] if lower_text(x) not in _CORRELATIVES]
    after = below[places[-1] + 1 :]
    if any(x.label in ("CC", "CONJP") for x in after) or "neither" in lower_words(*before):
        return None
    conjuncts, cues = [[below[places[0]]]], []
    for start, end in itertools.pairwise(places):
        between = [x for x in below[start + 1 : end] if not is_punctuation(x)]
        size = next((n for n in (3, 2, 1) if n <= len(between) and _is_cue(between[:n])), 0)
        if any(x.label not in ("ADVP", "PP", "INTJ") for x in between[size:]):
            return None
        cues.append(lower_text(*between[:size]))
        conjuncts.append([*between[size:], below[end]])
    named = [cue for cue in cues if cue]
    if len(set(named)) > 1 or (named and not cues[-1]):
        weakest = max(range(len(cues)), key=lambda i: (cues[i] not in ("and", "or"), i))
        sides = below[places[0] : places[weakest] + 1], below[places[weakest + 1] + 1 :]
        right = [*conjuncts[weakest + 1], *sides[1][: len(sides[1]) - len(after)]]
        conjuncts, named = [[phrase(node.label, *x)] for x in (sides[0], right)], [cues[weakest]]
    cue = named[0] if named else ""
    return Coordination(_CUES.get(cue, "LIST"), cue, before, conjuncts, after)


def _is_cue(nodes: list[Tree]) -> bool:
    return all(node.label in _LINKING for node in nodes) and lower_text(*nodes) in _CUES


def coordinate_clauses(clause: Clause) -> Rewrite | None:
    """Bees hum and birds sing."""
    if clause.tree.label != "S" or clause.predicate_path:
        return None
    found = coordination_in(clause.tree, is_independent_clause)
    if (
        found is None
        or any(x.label in ("S", "FRAG", "IN") for x in found.before + found.after)
        or any(_is_elliptical(some[-1]) for some in found.conjuncts)
        or (found.cue == "then" and lower_words(clause.tree)[0] in ("if", "when", "as"))
    ):
        return None
    found = _with_inner_cue(found)
    first, *middle, last = found.conjuncts
    groups = [found.before + first, *middle, last + found.after]
    return Rewrite(found.relation, found.cue, tuple(map(_merge_into_clause, groups)))


def _is_elliptical(conjunct: Tree) -> bool:
    """Whether it needs another clause, as "so was the soup" and "isn't it?" do."""
    is_tag = (
        conjunct.label == "SQ" and child_labels(conjunct).endswith("NP") and len(conjunct.words) < 4
    )
    return is_tag or conjunct.label == "SINV" or Clause(conjunct).is_elliptical


def _with_inner_cue(found: Coordination) -> Coordination:
    """The treebank puts a cue such as "so" or "then" inside the second of two conjuncts."""
    first, (second, *rest) = found.conjuncts[0], found.conjuncts[-1]
    opener = second.branches[:-1][:1]
    cue = f"{found.cue} {lower_text(*opener)}".strip()
    if len(found.conjuncts) > 2 or not _is_cue(opener) or cue not in _CUES:
        return found
    conjuncts = [first, [remove_phrase(second, (0,)), *rest]]
    return found._replace(relation=_CUES[cue], cue=cue, conjuncts=conjuncts)


def _merge_into_clause(nodes: list[Tree]) -> Tree:
    """One clause, of a conjunct and the phrases beside it."""
    label = next((node.label for node in nodes if is_independent_clause(node)), "S")
    return phrase(
        label, *(x for n in nodes for x in (n.branches if is_independent_clause(n) else [n]))
    )


def coordinate_verb_phrases(clause: Clause) -> Rewrite | None:
    """Bees gather nectar and make honey."""
    if not clause.verb_phrases:
        return None
    path, node = clause.verb_phrases[-1]
    found = coordination_in(node, lambda x: x.label == "VP") or coordination_in(node, is_verb)
    if found is None:
        return None
    shared = Clause(replace_subtree(clause.tree, path, phrase("VP", *found.before, *found.after)))
    conjuncts = [phrase("VP", *some) for some in found.conjuncts]
    forms = {verb_tag(x) for x in conjuncts}
    first = leaves(conjuncts[0])
    if (
        shared.is_negative
        or not (found.cue or any(x.label == "," for x in node.branches))
        or not any(
            forms <= alike for alike in (_UNDER_AN_AUXILIARY if clause.verb_phrases[1:] else _FIRST)
        )
        or (
            clause.has_quantified_subject
            and (found.relation == "DISJUNCTION" or clause.is_negative)
        )
        or (len(first) == 1 and is_verb(first[0]) and base_form(first[0]) in _IDIOMATIC)
    ):
        return None
    found = _with_inner_cue(found)
    parts = (replace_subtree(clause.tree, path, _flatten(each)) for each in found.each("VP"))
    return Rewrite(found.relation, found.cue, tuple(parts))


def _flatten(predicate: Tree) -> Tree:
    """The shared objects beside their verb, where the other rules look for them."""
    if any(map(is_verb, predicate.branches)):
        return predicate
    below = [x for n in predicate.branches for x in (n.branches if n.label == "VP" else [n])]
    return phrase("VP", *below)


def coordinate_subjects(clause: Clause) -> Rewrite | None:
    """Bees and wasps sting."""
    if not (clause.subject_path and clause.predicate_path):
        return None
    found = _noun_coordination(clause, clause.subject_path)
    predicate = subtree_at(clause.tree, clause.predicate_path)
    words, verb = lower_words(predicate), first_verb(predicate)
    if (
        found is None
        or clause.verb in _RECIPROCAL
        or not {"their", "our", "themselves", "both", "all", "each", "another"}.isdisjoint(words)
        or any(lower_text(x) in ("both", "all", "each") for _, x in clause.opening)
        or (clause.verb == "make" and "up" in words)
        # A singular verb shows that "bread and butter" is one thing.
        or (found.cue == "and" and verb and (verb.label == "VBZ" or lower_text(verb) == "was"))
    ):
        return None
    parts = []
    for subject in map(_as_subject, _conjunct_phrases(found)):
        if (tree := _with_matching_complement(clause, subject)) is None:
            return None
        agreeing = conjugate(subtree_at(tree, clause.predicate_path), subject)
        tree = replace_subtree(tree, clause.predicate_path, agreeing)
        parts.append(replace_subtree(tree, clause.subject_path, subject))
    return Rewrite(found.relation, found.cue, tuple(parts))


def coordinate_objects(clause: Clause) -> Rewrite | None:
    """Bees gather nectar and pollen."""
    if clause.verb in _JOINING or (clause.verb == "make" and clause.is_passive):
        return None
    for path, node in clause.dependents:
        if node.label == "PP" and child_labels(node) in ("IN NP", "TO NP"):
            if lower_words(node)[0] in ("without", "except", "than", "into", "like"):
                continue
            path, node = children_with_paths(node, path)[1]
        elif clause.verb == "be" and (clause.subject is None or is_plural(clause.subject)):
            continue  # "the colours are red and blue"
        if node.label == "NP" and (found := _noun_coordination(clause, path)):
            if clause.subject is not None and head(clause.subject).label == "EX":
                return None  # the verb would have to agree with each
            parts = (replace_subtree(clause.tree, path, each) for each in _conjunct_phrases(found))
            return Rewrite(found.relation, found.cue, tuple(parts))
    return None


def _noun_coordination(clause: Clause, path: Path) -> Coordination | None:
    """The conjuncts of the noun phrase at `path`, if nothing in the clause binds them together."""
    node = subtree_at(clause.tree, path)
    found = coordination_in(node, lambda x: x.label == "NP") or _word_coordination(node)
    if found is None or not found.cue or not _COLLECTIVE_WORDS.isdisjoint(lower_words(clause.tree)):
        return None
    conjuncts = [some[-1] for some in found.conjuncts]
    rest = Clause(replace_subtree(clause.tree, path))
    if (
        rest.is_negative
        or any(x.label == "SBAR" for x in found.after)
        or any(head(x).label in ("CD", "POS", "FW") or child_labels(x) == "JJ" for x in conjuncts)
        or lower_text(conjuncts[-1]) in ("stuff", "things", "something", "anything", "whatever")
        or any(lower_words(x)[0] in ("its", "their", "not", "more") for x in conjuncts[1:])
        or (found.relation == "DISJUNCTION" and clause.has_quantified_subject)
    ):
        return None
    return found


def _word_coordination(node: Tree) -> Coordination | None:
    """The treebank gives single nouns no phrases of their own: (NP the cats and dogs)."""
    found = coordination_in(node, lambda x: x.label in ("NN", "NNS", "NNP", "NNPS", "PRP"))
    if found is None or found.after or (found.before and head(node).label.startswith("NNP")):
        return None
    nouns_touch = any(
        a.label[:2] == b.label[:2] == "NN" for a, b in itertools.pairwise(node.branches)
    )
    shared = all(x.label == "PRP$" or lower_text(x) == "the" for x in found.before)
    return found if shared and not nouns_touch else None


def _conjunct_phrases(found: Coordination) -> list[Tree]:
    return [content_children(x)[0] if child_labels(x) == "NP" else x for x in found.each("NP")]


def _as_subject(conjunct: Tree) -> Tree:
    pronoun = _AS_SUBJECT.get(lower_text(conjunct))
    return phrase("NP", leaf("PRP", pronoun)) if pronoun else conjunct


def _with_matching_complement(clause: Clause, subject: Tree) -> Tree | None:
    """The clause with "a metal" for "metals". None if the complement is said of both at once."""
    found = [x for x in clause.dependents if x[1].label == "NP"]
    if clause.verb not in ("be", "become", "remain") or not found:
        return clause.tree
    path, complement = found[0]
    noun = head(complement)
    if (
        noun.label != "NNS"
        or not is_bare(complement)
        or head_lemma(complement) in _RELATIONAL_NOUNS
    ):
        return None
    if is_plural(subject):
        return clause.tree
    if any(x.label in ("VBP", "CC") for x in leaves(complement)):
        return None
    singular = with_determiner(_in_the_singular(complement), "a")
    return replace_subtree(clause.tree, path, singular)


def _in_the_singular(node: Tree) -> Tree:
    first, *rest = node.branches
    if base_noun_phrase(node) is not node:
        return phrase("NP", _in_the_singular(first), *rest) if first.label == "NP" else node
    noun = head(node)
    return phrase("NP", *(leaf("NN", head_lemma(node)) if x is noun else x for x in node.branches))
