"""Reported speech: what was said is the core, and who said it the context."""

from lvae_jax.semantics.clauses.agreement import THIS, copular
from lvae_jax.semantics.clauses.clause import (
    FINITE,
    Clause,
    is_coordination,
    is_statement,
    stands_alone,
)
from lvae_jax.semantics.clauses.editing import (
    QUOTES,
    children,
    content,
    cut,
    leaf,
    phrase,
    shape,
    trimmed,
    wording,
)
from lvae_jax.semantics.clauses.nouns import is_time
from lvae_jax.semantics.clauses.rewrite import Rewrite, subordinate
from lvae_jax.semantics.clauses.surface import uncapitalised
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
        if said := _without_that(node):
            return _attributed(said, cut(clause.tree, path))
    return None


def direct_speech(clause: Clause) -> Rewrite | None:
    """Ann said: "The road is closed"."""
    for path, node in clause.dependents[-1:]:
        if _can_be_said(node, clause):
            return _attributed(uncapitalised(node), cut(clause.tree, path))
    return None


def speaker_after(clause: Clause) -> Rewrite | None:
    """The road is closed, Ann said."""
    if shape(clause.tree) == "S S":  # as a parser may have it
        said, report = content(clause.tree)
        bare = all(node.label == "NP" for _, node in Clause(report).dependents)
        return _attributed(said, report) if bare and _can_be_said(said, clause) else None
    for path, node in clause.fronted:
        if _can_be_said(node, clause):
            return _attributed(node, cut(clause.tree, path))
    return None


def speaker_inverted(clause: Clause) -> Rewrite | None:
    """The road is closed, said Ann."""
    below = content(clause.tree)
    if len(below) < 3 or not stands_alone(below[0]) or below[2].label != "NP":
        return None
    verb = below[1] if below[1].label == "VP" else phrase("VP", below[1])
    rest = clause.tree.branches[children(clause.tree)[2][0][0] + 1 :]
    speaker = [below[2], leaf(",", ",")] if "," in below[2].tags else [below[2]]
    return _attributed(below[0], phrase("S", *speaker, phrase("VP", *verb.branches, *rest)))


def speaker_within(clause: Clause) -> Rewrite | None:
    """The road, Ann said, is closed."""
    for path, node in clause.opening + clause.dependents:
        if node.label == "PRN" and shape(node) in ("S", "NP VP"):
            report = content(node)[0] if shape(node) == "S" else phrase("S", *content(node))
            if found := _attributed(cut(clause.tree, path), report):
                return found
    return None


def _can_be_said(node: Tree, clause: Clause) -> bool:
    """An order or a question counts only in quotes."""
    return is_statement(node) or (stands_alone(node) and not QUOTES.isdisjoint(clause.tree.tags))


def _without_that(node: Tree) -> Tree | None:
    """The statement in "that S", in a bare "S" or in "that S and that S"."""
    below = content(node)
    if node.label != "SBAR" or not below:
        return None
    if is_coordination(node):
        parts = [_without_that(x) if x.label == "SBAR" else x for x in node.branches]
        return phrase("S", *filter(None, parts)) if all(parts) and "SBAR" in shape(node) else None
    return below[-1] if wording(*below[:-1]) in ("", "that") and is_statement(below[-1]) else None


def _attributed(said: Tree, report: Tree) -> Rewrite | None:
    """`report` is the reporting clause without what was said."""
    clause = Clause(trimmed(phrase("S", *(x for x in report.branches if x.label not in QUOTES))))
    if (
        clause.subject is None
        or clause.subject_path is None
        or clause.verb not in _REPORTING
        or clause.tense not in FINITE - {"MD"}
        or clause.is_negative
        or is_coordination(clause.spine[-1][1])
        or (clause.is_passive and wording(clause.subject) == "it")
        or any(_is_object(node, clause.verb) for _, node in clause.dependents)
    ):
        return None
    start = clause.subject_path[0]
    below = clause.tree.branches
    what = phrase("SBAR", phrase("WHNP", leaf("WP", "what")), phrase("S", *below[start:]))
    context = phrase("S", *below[:start], *copular(THIS, "VBZ", what).branches)
    return subordinate("ATTRIBUTION", "", said, context)


def _is_object(node: Tree, verb: str) -> bool:
    """Whether the verb already has what was said."""
    if node.label == "NP":
        return verb not in _TAKE_A_HEARER and not is_time(node)
    return node.label == "SBAR" and _without_that(node) is not None
