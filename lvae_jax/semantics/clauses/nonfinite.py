"""Rules for participial phrases and appositions, which need a finite verb to become sentences."""

import re
from collections.abc import Iterable

from lvae_jax.semantics.clauses.clause import (
    Clause,
    base_form,
    base_noun_phrase,
    conjugate,
    copular_clause,
    first_verb,
    head,
    head_lemma,
    is_bare,
    is_coordination,
    is_name,
    is_plural,
    is_quantified,
    is_time,
    referring_expression,
    with_determiner,
)
from lvae_jax.semantics.clauses.hierarchy import Relation, Rewrite, subordinate
from lvae_jax.semantics.clauses.relative_clauses import (
    CATENATIVE_VERBS,
    NounModifier,
    nonrestrictive_modifiers,
    noun_phrases,
    restrictive_modifiers,
)
from lvae_jax.semantics.clauses.tree_editing import (
    Path,
    child_labels,
    content_children,
    is_set_off,
    leaf,
    leaves,
    lower_text,
    lower_words,
    phrase,
    remove_phrase,
    replace_subtree,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_NOT_PROGRESSIVE = word_set(
    "be have allow believe belong cause consist contain cost include involve kill know lack leave"
    " make mean measure need own range represent require resemble result say see want weigh"
)
_IN_THE_PAST = re.compile(
    r"^(born|founded|invented)\b|\b(in (1\d|20)\d\d|ago|yesterday|last year)\b"
)
_PREPOSITIONAL = word_set(
    "according assuming based compared concerning considering depending excluding following given"
    " granted including judging provided regarding speaking"
)

_JOB_TITLES = word_set(
    "actor actress ambassador author captain chairman chancellor chef chief coach commander"
    " composer director doctor editor engineer founder governor judge lawyer leader manager mayor"
    " minister owner painter physician player poet president professor reporter researcher"
    " secretary senator singer spokesman spokeswoman teacher writer"
)


def nonrestrictive_participle(clause: Clause) -> Rewrite | None:
    """The bridge, built of stone, still stands."""
    return _split_noun_modifier(clause, nonrestrictive_modifiers(clause, "VP", "S"))


def restrictive_participle(clause: Clause) -> Rewrite | None:
    """The man standing at the door waved."""
    return _split_noun_modifier(clause, restrictive_modifiers(clause, "VP"))


def preposed_participle(clause: Clause) -> Rewrite | None:
    """Walking home, Ann saw a fox."""
    places = clause.opening if clause.subject_path else []
    return _split_clause_modifier(clause, places, "BACKGROUND", ongoing=True)


def postposed_participle(clause: Clause) -> Rewrite | None:
    """Ann left, humming a tune."""
    places = [x for x in clause.dependents if x[1].label == "S" and is_set_off(clause.tree, x[0])]
    if clause.verb in CATENATIVE_VERBS:  # "Ann enjoys, on Sundays, baking bread"
        places = [x for x in places if "NP" in (y.label for y in clause.before(x[0]))]
    return _split_clause_modifier(clause, places[::-1], "ELABORATION", ongoing=False)


def borrow_subject_and_tense(clause: Clause, body: Tree, *, ongoing: bool = True) -> Tree | None:
    """A clause without subject or tense, given those of `clause`."""
    subject = clause.subject
    if subject is None or clause.has_quantified_subject or head(subject).label in ("EX", "DT"):
        return None
    if lower_text(subject) == "it" and clause.verb in ("seem", "appear", "be"):
        return None
    if child_labels(body) == "ADJP":
        return copular_clause(referring_expression(subject), clause.tense, *content_children(body))
    if child_labels(body) not in ("VP", "ADVP VP"):
        return None
    *adverbs, predicate = content_children(body)
    predicate = phrase("VP", *adverbs, *predicate.branches)
    return _finite_clause(referring_expression(subject), predicate, clause.tense, ongoing=ongoing)


def _finite_clause(
    subject: Tree, predicate: Tree, tense: str, *, ongoing: bool = True
) -> Tree | None:
    verb = first_verb(predicate)
    if verb is None or lower_text(verb) in _PREPOSITIONAL:
        return None
    if verb.label == "VBN" and _IN_THE_PAST.search(lower_text(predicate)):
        tense = "VBD"
    if verb.label == "VBN" or (
        verb.label == "VBG" and ongoing and base_form(verb) not in _NOT_PROGRESSIVE
    ):
        return copular_clause(subject, tense, predicate)
    if verb.label != "VBG" or lower_text(predicate).startswith("not "):
        return None
    return phrase("S", subject, conjugate(predicate, subject, tense or "VBZ"))


def _split_noun_modifier(clause: Clause, modifiers: Iterable[NounModifier]) -> Rewrite | None:
    for modifier, noun, core in modifiers:
        predicate = content_children(modifier)[0] if child_labels(modifier) == "VP" else modifier
        # "the people involved" says too little to be a sentence
        if predicate.label != "VP" or len(predicate.words) < 2:
            continue
        if context := _finite_clause(noun, predicate, clause.tense):
            return subordinate("ELABORATION", "", core, context)
    return None


def _split_clause_modifier(
    clause: Clause, places: Iterable[tuple[Path, Tree]], relation: Relation, *, ongoing: bool
) -> Rewrite | None:
    for path, node in places:
        if node.label != "S" or child_labels(node) == "ADJP":
            continue
        if context := borrow_subject_and_tense(clause, node, ongoing=ongoing):
            perfect = lower_text(node).startswith("having") and len(Clause(node).verb_phrases) > 1
            relation = "TEMPORAL_BEFORE" if perfect else relation
            return subordinate(relation, "", remove_phrase(clause.tree, path), context)
    return None


def nonrestrictive_apposition(clause: Clause) -> Rewrite | None:
    """Ann, a baker, rises early."""
    for second, first, core in nonrestrictive_modifiers(clause, "NP"):
        if not _can_be_equated(first, second) or _is_in_a_list(clause, second):
            continue
        if is_name(second):
            first, second = second, _as_description(first)
        return subordinate("ELABORATION", "", core, copular_clause(first, clause.tense, second))
    return None


def restrictive_apposition(clause: Clause) -> Rewrite | None:
    """The poet Ann Lee spoke."""
    for path, node in noun_phrases(clause.tree):
        if found := _description_and_name(node):
            description, name = found
            if child_labels(description) in (
                "DT NN",
                "DT JJ NN",
            ):  # "the planet Mars" is one of several
                description = with_determiner(description, "a")
            context = copular_clause(name, clause.tense, _as_description(description))
            return subordinate("ELABORATION", "", replace_subtree(clause.tree, path, name), context)
    return None


def _can_be_equated(first: Tree, second: Tree) -> bool:
    """False for a town and its state, a day and its date, a name and an age, or list items."""
    nouns = head(first).label, head(second).label
    if (
        is_time(first)
        or is_time(second)
        or is_quantified(first)
        or not nouns[0].startswith("NN")
        or not (nouns[1].startswith("NN") or lower_words(second)[:2] == ["one", "of"])
        or leaves(second)[0].label in ("RB", "CC", "FW", "$")
        or lower_words(second)[0] in ("no", "each", "all", "some", "most")
    ):
        return False
    if is_name(second):
        return nouns[0] in ("NN", "NNS") and not is_plural(first)
    if is_name(base_noun_phrase(second)) and "of" not in lower_words(second):
        return False
    return not is_bare(second) or (is_name(first) and "PP" in child_labels(second))


def _is_in_a_list(clause: Clause, item: Tree) -> bool:
    parents = (
        node for _, node in noun_phrases(clause.tree) if any(x is item for x in node.branches)
    )
    return any(child_labels(node).split().count("NP") > 2 for node in parents)


def _description_and_name(node: Tree) -> tuple[Tree, Tree] | None:
    below = node.branches
    if is_coordination(node) or len(content_children(node)) != len(below):
        return None
    start = len(below)
    while start and is_name(below[start - 1]) and lower_text(below[start - 1]) not in _JOB_TITLES:
        start -= 1
    if not 0 < start < len(below):
        return None
    description = (
        below[0] if start == 1 and below[0].label == "NP" else phrase("NP", *below[:start])
    )
    name, noun = phrase("NP", *below[start:]), leaves(description)[-1]
    is_role = lower_text(noun) in _JOB_TITLES or (
        noun.label == "NN" and lower_text(noun).endswith("ist")
    )
    introduced = leaves(description)[0].label == "PRP$" or lower_words(description)[0] == "the"
    if is_time(name) or head_lemma(description) in ("word", "name", "term", "title"):
        return None
    is_kind = noun.label == "NN" and introduced and name.words[0][0].isupper()
    return (description, name) if is_role or is_kind else None


def _as_description(noun_phrase: Tree) -> Tree:
    """With the article that it needs after "is". An office such as "President" needs none."""
    if (title := lower_text(noun_phrase)) in ("doctor", "judge", "professor", "senator", "captain"):
        return with_determiner(phrase("NP", leaf("NN", title)), "a")
    if lower_words(noun_phrase)[0] == "this" or (
        is_bare(noun_phrase) and head(noun_phrase).label == "NN"
    ):
        return with_determiner(noun_phrase, "a")
    return noun_phrase
