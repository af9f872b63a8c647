"""Adverbial clauses: full ones, reduced ones and infinitives of purpose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lvae_jax.semantics.clauses.agreement import this_is
from lvae_jax.semantics.clauses.clause import Clause, is_statement, stands_alone, verb_tag
from lvae_jax.semantics.clauses.editing import (
    Path,
    children,
    content,
    cut,
    is_set_off,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.gaps import TAKE_A_VERB
from lvae_jax.semantics.clauses.nouns import is_bare, is_plural, is_time
from lvae_jax.semantics.clauses.rewrite import Rewrite, cue_table, subordinate
from lvae_jax.semantics.clauses.rules.participles import about_the_subject
from lvae_jax.semantics.clauses.structure import Relation
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_CUES = cue_table(
    {
        "CAUSE": "because, since, cause, now that, given that",
        "CONDITION": "if, unless, provided, provided that, as long as, so long as, in case",
        "CONTRAST": "although, though, whereas, despite",
        "BACKGROUND": "when, whenever, while, whilst, as",
        "PURPOSE": "so that, in order that",
        "RESULT": "so",
        "TEMPORAL_BEFORE": "after, once, as soon as, ever since",
        "TEMPORAL_AFTER": "before, until, till",
    }
)
_FOCUS = word_set("even only just especially particularly simply mainly partly shortly right soon")
_TAKE_A_QUESTION = word_set(
    "ask check decide determine doubt forget hear know learn matter mind remember say see show"
    " tell understand wonder"
)
_NEED_MORE = word_set("be seem look sound appear feel last")
_TAKE_AN_OBJECT_AND_A_VERB = (TAKE_A_VERB - {"go"}) | word_set(
    "advise allow ask assign authorize beg believe cause challenge compel consider convince cost"
    " design direct enable encourage entitle find force give instruct invite know lead leave make"
    " motivate oblige order permit persuade prompt recommend remind report request require say"
    " schedule set take teach tell think train trust turn urge warn call count rely depend appeal"
)
_COMPLETE_ALONE = word_set("come stop pause run return travel migrate work study hibernate save")


_IMPERSONAL = word_set("needed required necessary possible desired appropriate applicable true so")
_HEDGE = re.compile(
    r"to (be (honest|fair|sure|clear)|(begin|start)( with|$)|sum|say|tell the|put it|add insult"
    r"|make matters|answer your)\b"
)


class _Adverbial(NamedTuple):
    relation: Relation
    cue: str
    body: Tree
    core: Tree


def preposed_clause(clause: Clause) -> Rewrite | None:
    """If ice is heated, it melts."""
    return _full(_preposed(clause))


def postposed_clause(clause: Clause) -> Rewrite | None:
    """Ice melts if it is heated."""
    return _full(_postposed(clause))


def preposed_reduced_clause(clause: Clause) -> Rewrite | None:
    """When heated, ice melts."""
    return _reduced(clause, _preposed(clause))


def postposed_reduced_clause(clause: Clause) -> Rewrite | None:
    """Ann left after eating lunch."""
    return _reduced(clause, _postposed(clause))


def preposed_purpose(clause: Clause) -> Rewrite | None:
    """To stay warm, birds fluff their feathers."""
    for path, node in clause.fronted:
        if (found := _infinitive(node)) and not _HEDGE.match(wording(found[1])):
            context = this_is(clause, found[1])
            return subordinate("PURPOSE", found[0], cut(clause.tree, path), context)
    return None


def postposed_purpose(clause: Clause) -> Rewrite | None:
    """Birds fluff their feathers to stay warm."""
    for path, node in reversed(clause.dependents):
        if not (found := _infinitive(node)) or clause.is_negative:
            continue
        earlier = clause.before(path)
        if found[0] == "to":
            complete = clause.verb in _COMPLETE_ALONE or any(x.label != "PRT" for x in earlier)
            extraposed = any(x.label == "ADJP" for x in earlier) or (
                clause.subject is not None and wording(clause.subject) == "it"
            )
            if not complete or extraposed or _completes_the_verb(clause.verb, earlier):
                continue
        elif clause.verb == "be" and not earlier:
            continue
        context = this_is(clause, found[1])
        return subordinate("PURPOSE", found[0], cut(clause.tree, path), context)
    return None


def _completes_the_verb(verb: str, earlier: list[Tree]) -> bool:
    """As in "I need you to go", but not in "plants need light to grow"."""
    if verb in ("need", "require") and earlier and earlier[0].label == "NP":
        return not is_bare(earlier[0]) or (verb == "require" and is_plural(earlier[0]))
    return verb in _TAKE_AN_OBJECT_AND_A_VERB


def _infinitive(node: Tree) -> tuple[str, Tree] | None:
    """The cue and the clause of "to stay", "in order to stay" or "so as to stay"."""
    cue, body = _opened(node)
    if cue in ("", "in order", "so as") and shape(body) == "VP" and verb_tag(body) == "TO":
        return f"{cue} to".strip(), body
    return None


def _opened(node: Tree) -> tuple[str, Tree]:
    """The words before the clause that a phrase ends in, and that clause."""
    opening: list[Tree] = []
    while node.label in ("SBAR", "PP", "ADVP") and (below := content(node)):
        opening, node = opening + below[:-1], below[-1]
    return wording(*opening), node


def _adverbial(clause: Clause, path: Path, node: Tree) -> _Adverbial | None:
    cue, body = _opened(node)
    first, _, rest = cue.partition(" ")
    relation = _CUES.get(rest if first in _FOCUS else cue)
    if relation is None or body.label not in ("S", "FRAG"):
        return None
    if cue == "so" and verb_tag(body) == "MD" and not is_set_off(clause.tree, path):
        relation = "PURPOSE"
    return _Adverbial(relation, cue, body, cut(clause.tree, path))


def _preposed(clause: Clause) -> Iterator[_Adverbial]:
    places = clause.opening if clause.subject_path else clause.fronted
    if clause.tree.label == "S" and not clause.predicate_path:
        below = children(clause.tree)
        places = below[: next((i for i, x in enumerate(below) if stands_alone(x[1])), 0)]
    for path, node in places:
        if found := _adverbial(clause, path, node):
            then = [x for x, child in children(found.core)[:2] if wording(child) == "then"]
            yield found._replace(core=cut(found.core, then[0])) if then else found


def _postposed(clause: Clause) -> Iterator[_Adverbial]:
    for path, node in reversed(clause.dependents):
        if (found := _adverbial(clause, path, node)) and not _is_needed(clause, path, found):
            yield found


def _is_needed(clause: Clause, path: Path, found: _Adverbial) -> bool:
    """Whether the main clause would be incomplete or say something else without this one."""
    if is_set_off(clause.tree, path):
        return False
    earlier = [
        x for x in clause.before(path) if x.label != "ADVP" and not (x.label == "NP" and is_time(x))
    ]
    asks = clause.verb in _TAKE_A_QUESTION and all(x.tags in (["PRP"], ["RP"]) for x in earlier)
    return (
        (clause.verb in _NEED_MORE and not earlier)
        or (found.cue in ("if", "when") and (asks or "sure" in wording(*earlier).split()))
        or (found.cue == "as" and not {"as", "so", "same"}.isdisjoint(wording(*earlier).split()))
        or (clause.is_negative and found.relation.startswith(("TEMPORAL", "PURPOSE")))
        or (clause.is_negative and found.cue == "since")
        or (found.cue.endswith("long as") and clause.verb in ("take", "stay", "wait", "continue"))
    )


def _full(candidates: Iterator[_Adverbial]) -> Rewrite | None:
    for relation, cue, body, core in candidates:
        # "as you know" and "as it is" lack what the main clause supplies
        whole = not Clause(body).is_elliptical and (cue != "as" or _is_whole(Clause(body)))
        if is_statement(body) and whole:
            return subordinate(relation, cue, core, body)
    return None


def _is_whole(body: Clause) -> bool:
    lacking = _TAKE_A_QUESTION | TAKE_A_VERB | {"do", "can", "mention", "put", "note", "suggest"}
    return body.verb not in lacking or any(x.label != "ADVP" for _, x in body.dependents)


def _reduced(clause: Clause, candidates: Iterator[_Adverbial]) -> Rewrite | None:
    for relation, cue, body, core in candidates:
        # "if needed" and "as promised" are not about the subject
        if cue in ("as", "so") or wording(body).split()[0] in _IMPERSONAL:
            continue
        ongoing = cue.endswith(("while", "whilst", "when"))
        if context := about_the_subject(clause, body, ongoing=ongoing):
            return subordinate(relation, cue, core, context)
    return None
