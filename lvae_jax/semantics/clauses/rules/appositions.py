"""Two noun phrases for one thing, which become "X is Y"."""

from lvae_jax.semantics.clauses.agreement import copular
from lvae_jax.semantics.clauses.clause import Clause, is_coordination
from lvae_jax.semantics.clauses.editing import (
    content,
    leaf,
    leaves,
    lower_words,
    phrase,
    replace,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.modifiers import asides, noun_phrases
from lvae_jax.semantics.clauses.nouns import (
    head,
    head_lemma,
    is_bare,
    is_name,
    is_plural,
    is_quantified,
    is_time,
    nucleus,
    with_determiner,
)
from lvae_jax.semantics.clauses.rewrite import Rewrite, subordinate
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_ROLES = word_set(
    "actor actress ambassador author captain chairman chancellor chef chief coach commander"
    " composer director doctor editor engineer founder governor judge lawyer leader manager mayor"
    " minister owner painter physician player poet president professor reporter researcher"
    " secretary senator singer spokesman spokeswoman teacher writer"
)


def nonrestrictive_apposition(clause: Clause) -> Rewrite | None:
    """Ann, a baker, rises early."""
    for second, first, core in asides(clause, "NP"):
        if not _can_be_equated(first, second) or _is_in_a_list(clause, second):
            continue
        if is_name(second):
            first, second = second, _as_description(first)
        return subordinate("ELABORATION", "", core, copular(first, clause.tense, second))
    return None


def restrictive_apposition(clause: Clause) -> Rewrite | None:
    """The poet Ann Lee spoke."""
    for path, node in noun_phrases(clause.tree):
        if found := _description_and_name(node):
            description, name = found
            if shape(description) in ("DT NN", "DT JJ NN"):  # "the planet Mars" is one of several
                description = with_determiner(description, "a")
            context = copular(name, clause.tense, _as_description(description))
            return subordinate("ELABORATION", "", replace(clause.tree, path, name), context)
    return None


def _can_be_equated(first: Tree, second: Tree) -> bool:
    """Not so a town and its state, a day and its date, a name and an age, or items of a list."""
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
    if is_name(nucleus(second)) and "of" not in lower_words(second):
        return False
    return not is_bare(second) or (is_name(first) and "PP" in shape(second))


def _is_in_a_list(clause: Clause, item: Tree) -> bool:
    holders = (
        node for _, node in noun_phrases(clause.tree) if any(x is item for x in node.branches)
    )
    return any(shape(node).split().count("NP") > 2 for node in holders)


def _description_and_name(node: Tree) -> tuple[Tree, Tree] | None:
    below = node.branches
    if is_coordination(node) or len(content(node)) != len(below):
        return None
    start = len(below)
    while start and is_name(below[start - 1]) and wording(below[start - 1]) not in _ROLES:
        start -= 1
    if not 0 < start < len(below):
        return None
    description = (
        below[0] if start == 1 and below[0].label == "NP" else phrase("NP", *below[:start])
    )
    name, noun = phrase("NP", *below[start:]), leaves(description)[-1]
    is_role = wording(noun) in _ROLES or (noun.label == "NN" and wording(noun).endswith("ist"))
    introduced = leaves(description)[0].label == "PRP$" or lower_words(description)[0] == "the"
    if is_time(name) or head_lemma(description) in ("word", "name", "term", "title"):
        return None
    is_kind = noun.label == "NN" and introduced and name.words[0][0].isupper()
    return (description, name) if is_role or is_kind else None


def _as_description(noun_phrase: Tree) -> Tree:
    """With the article that it needs after "is". An office such as "President" needs none."""
    if (title := wording(noun_phrase)) in ("doctor", "judge", "professor", "senator", "captain"):
        return with_determiner(phrase("NP", leaf("NN", title)), "a")
    if lower_words(noun_phrase)[0] == "this" or (
        is_bare(noun_phrase) and head(noun_phrase).label == "NN"
    ):
        return with_determiner(noun_phrase, "a")
    return noun_phrase
