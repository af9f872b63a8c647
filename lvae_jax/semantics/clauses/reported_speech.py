"""Reported speech: what was said is the core, and who said it the context."""

from lvae_jax.semantics.clauses.clause import (
    FINITE,
    THIS,
    Clause,
    copular_clause,
    is_coordination,
    is_independent_clause,
    is_statement,
    is_time,
)
from lvae_jax.semantics.clauses.hierarchy import Rewrite, subordinate
from lvae_jax.semantics.clauses.tree_editing import (
    QUOTES,
    child_labels,
    children_with_paths,
    content_children,
    leaf,
    lower_text,
    phrase,
    remove_phrase,
    strip_punctuation,
    uncapitalise,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_REPORTING = word_set(
    "acknowledge add admit allege announce answer argue ask assert believe claim comment complain"
    " conclude confirm cry declare estimate exclaim explain insist maintain mention note observe"
    " predict promise recall remark reply report say shout state suggest testify tell think warn"
    " whisper write"
)
_TAKE_A_HEARER = word_set("tell ask warn promise")


def indirect_speech(clause: Clause) -> Rewrite | None:
    """Ann said that the road was closed."""
    for path, node in clause.dependents[-1:]:
        if quotation := _without_that(node):
            return _split_attribution(quotation, remove_phrase(clause.tree, path))
    return None


def direct_speech(clause: Clause) -> Rewrite | None:
    """Ann said: "The road is closed"."""
    for path, node in clause.dependents[-1:]:
        if _is_quotable(node, clause):
            return _split_attribution(uncapitalise(node), remove_phrase(clause.tree, path))
    return None


def speaker_after(clause: Clause) -> Rewrite | None:
    """The road is closed, Ann said."""
    if child_labels(clause.tree) == "S S":  # as a parser may have it
        quotation, report = content_children(clause.tree)
        bare = all(node.label == "NP" for _, node in Clause(report).dependents)
        return (
            _split_attribution(quotation, report)
            if bare and _is_quotable(quotation, clause)
            else None
        )
    for path, node in clause.fronted:
        if _is_quotable(node, clause):
            return _split_attribution(node, remove_phrase(clause.tree, path))
    return None


def speaker_inverted(clause: Clause) -> Rewrite | None:
    """The road is closed, said Ann."""
    below = content_children(clause.tree)
    if len(below) < 3 or not is_independent_clause(below[0]) or below[2].label != "NP":
        return None
    verb = below[1] if below[1].label == "VP" else phrase("VP", below[1])
    rest = clause.tree.branches[children_with_paths(clause.tree)[2][0][0] + 1 :]
    speaker = [below[2], leaf(",", ",")] if "," in below[2].tags else [below[2]]
    return _split_attribution(below[0], phrase("S", *speaker, phrase("VP", *verb.branches, *rest)))


def speaker_within(clause: Clause) -> Rewrite | None:
    """The road, Ann said, is closed."""
    for path, node in clause.opening + clause.dependents:
        if node.label == "PRN" and child_labels(node) in ("S", "NP VP"):
            report = (
                content_children(node)[0]
                if child_labels(node) == "S"
                else phrase("S", *content_children(node))
            )
            if found := _split_attribution(remove_phrase(clause.tree, path), report):
                return found
    return None


def _is_quotable(node: Tree, clause: Clause) -> bool:
    """Whether it can be what was said. An imperative or a question must be in quotes."""
    return is_statement(node) or (
        is_independent_clause(node) and not QUOTES.isdisjoint(clause.tree.tags)
    )


def _without_that(node: Tree) -> Tree | None:
    """The statement in "that S", in a bare "S" or in "that S and that S"."""
    below = content_children(node)
    if node.label != "SBAR" or not below:
        return None
    if is_coordination(node):
        parts = [_without_that(x) if x.label == "SBAR" else x for x in node.branches]
        return (
            phrase("S", *filter(None, parts))
            if all(parts) and "SBAR" in child_labels(node)
            else None
        )
    return (
        below[-1] if lower_text(*below[:-1]) in ("", "that") and is_statement(below[-1]) else None
    )


def _split_attribution(quotation: Tree, report: Tree) -> Rewrite | None:
    """`report` is the reporting clause without what was said."""
    clause = Clause(
        strip_punctuation(phrase("S", *(x for x in report.branches if x.label not in QUOTES)))
    )
    if (
        clause.subject is None
        or clause.subject_path is None
        or clause.verb not in _REPORTING
        or clause.tense not in FINITE - {"MD"}
        or clause.is_negative
        or is_coordination(clause.verb_phrases[-1][1])
        or (clause.is_passive and lower_text(clause.subject) == "it")
        or any(_is_object(node, clause.verb) for _, node in clause.dependents)
    ):
        return None
    start = clause.subject_path[0]
    below = clause.tree.branches
    what = phrase("SBAR", phrase("WHNP", leaf("WP", "what")), phrase("S", *below[start:]))
    context = phrase("S", *below[:start], *copular_clause(THIS, "VBZ", what).branches)
    return subordinate("ATTRIBUTION", "", quotation, context)


def _is_object(node: Tree, verb: str) -> bool:
    """Whether the verb already has what was said."""
    if node.label == "NP":
        return verb not in _TAKE_A_HEARER and not is_time(node)
    return node.label == "SBAR" and _without_that(node) is not None
