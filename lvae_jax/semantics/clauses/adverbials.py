"""Rules for adverbial clauses, infinitives of purpose, and optional phrases of a clause."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lvae_jax.semantics.clauses.clause import (
    THIS,
    Clause,
    base_noun_phrase,
    copular_clause,
    finite_form,
    head,
    head_lemma,
    is_bare,
    is_independent_clause,
    is_name,
    is_place,
    is_plural,
    is_quantified,
    is_statement,
    is_time,
    referring_expression,
    this_is,
    verb_tag,
)
from lvae_jax.semantics.clauses.hierarchy import Relation, Rewrite, cue_table, subordinate
from lvae_jax.semantics.clauses.nonfinite import borrow_subject_and_tense
from lvae_jax.semantics.clauses.relative_clauses import CATENATIVE_VERBS, nonrestrictive_modifiers
from lvae_jax.semantics.clauses.tree_editing import (
    Path,
    child_labels,
    children_with_paths,
    content_children,
    is_set_off,
    leaf,
    lower_text,
    lower_words,
    phrase,
    remove_phrase,
)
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
_NEED_A_COMPLEMENT = word_set("be seem look sound appear feel last")
_TAKE_AN_OBJECT_AND_A_VERB = (CATENATIVE_VERBS - {"go"}) | word_set(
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

_PREPOSITIONS = cue_table(
    {
        "TEMPORAL": "during, after, before",
        "SPATIAL": "near, beside, behind, beneath, inside, outside",
        "CAUSE": "because of, due to, owing to, thanks to",
        "CONTRAST": "despite, in spite of, unlike",
        "ATTRIBUTION": "according to",
    }
)
_OF_PLACE_OR_TIME = word_set("in on at around throughout within across along under")
_IN_IDIOMS = word_set(
    "hand word way case end meantime contrary whole rate event note side sense nutshell respect"
    " regard opinion view experience top"
)
_NEED_A_PLACE = word_set(
    "appear arrive base be belong believe call concentrate count decide depend drop end engage"
    " exist fall find focus get go hang have hold include insist interest invest involve keep land"
    " last lay leave lie live locate look name occur participate place put rely remain reside rest"
    " result seem set settle sit situate specialize spend stand stay stop store take throw work"
)
_HAPPEN_SOMEWHERE = word_set("arrest bear build discover invent kill publish sell sign write")
_OF_TIME = word_set("ago later earlier recently afterwards yesterday today tomorrow")
_OF_MANNER = word_set(
    "abruptly calmly carefully cautiously gently gradually quickly quietly rapidly reluctantly"
    " silently slowly steadily suddenly swiftly"
)
_IN_COMMENTS = word_set(
    "the however not needless short sorry sure ok okay true worse better best worst important"
    " prior contrary due"
)
_JUDGEMENTS = {
    "luckily": "lucky",
    "remarkably": "remarkable",
    "ironically": "ironic",
    **{f"{x}ly": x for x in word_set("fortunate unfortunate sad surprising strange interesting")},
}


class _Adverbial(NamedTuple):
    relation: Relation
    cue: str
    body: Tree
    core: Tree


def preposed_clause(clause: Clause) -> Rewrite | None:
    """If ice is heated, it melts."""
    return _split_full_clause(_preposed_adverbials(clause))


def postposed_clause(clause: Clause) -> Rewrite | None:
    """Ice melts if it is heated."""
    return _split_full_clause(_postposed_adverbials(clause))


def preposed_reduced_clause(clause: Clause) -> Rewrite | None:
    """When heated, ice melts."""
    return _split_reduced_clause(clause, _preposed_adverbials(clause))


def postposed_reduced_clause(clause: Clause) -> Rewrite | None:
    """Ann left after eating lunch."""
    return _split_reduced_clause(clause, _postposed_adverbials(clause))


def preposed_purpose(clause: Clause) -> Rewrite | None:
    """To stay warm, birds fluff their feathers."""
    for path, node in clause.fronted:
        if (found := _infinitive(node)) and not _HEDGE.match(lower_text(found[1])):
            context = this_is(clause, found[1])
            return subordinate("PURPOSE", found[0], remove_phrase(clause.tree, path), context)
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
                clause.subject is not None and lower_text(clause.subject) == "it"
            )
            if not complete or extraposed or _completes_the_verb(clause.verb, earlier):
                continue
        elif clause.verb == "be" and not earlier:
            continue
        context = this_is(clause, found[1])
        return subordinate("PURPOSE", found[0], remove_phrase(clause.tree, path), context)
    return None


def _completes_the_verb(verb: str, earlier: list[Tree]) -> bool:
    """Whether an infinitive is a complement: "I need you to go", not "I need light to read"."""
    if verb in ("need", "require") and earlier and earlier[0].label == "NP":
        return not is_bare(earlier[0]) or (verb == "require" and is_plural(earlier[0]))
    return verb in _TAKE_AN_OBJECT_AND_A_VERB


def _infinitive(node: Tree) -> tuple[str, Tree] | None:
    """The cue and the clause of "to stay", "in order to stay" or "so as to stay"."""
    cue, body = _subordinator_and_body(node)
    if cue in ("", "in order", "so as") and child_labels(body) == "VP" and verb_tag(body) == "TO":
        return f"{cue} to".strip(), body
    return None


def _subordinator_and_body(node: Tree) -> tuple[str, Tree]:
    """The words before the clause that a phrase ends in, and that clause."""
    opening: list[Tree] = []
    while node.label in ("SBAR", "PP", "ADVP") and (below := content_children(node)):
        opening, node = opening + below[:-1], below[-1]
    return lower_text(*opening), node


def _adverbial(clause: Clause, path: Path, node: Tree) -> _Adverbial | None:
    cue, body = _subordinator_and_body(node)
    first, _, rest = cue.partition(" ")
    relation = _CUES.get(rest if first in _FOCUS else cue)
    if relation is None or body.label not in ("S", "FRAG"):
        return None
    if cue == "so" and verb_tag(body) == "MD" and not is_set_off(clause.tree, path):
        relation = "PURPOSE"
    return _Adverbial(relation, cue, body, remove_phrase(clause.tree, path))


def _preposed_adverbials(clause: Clause) -> Iterator[_Adverbial]:
    places = clause.opening if clause.subject_path else clause.fronted
    if clause.tree.label == "S" and not clause.predicate_path:
        below = children_with_paths(clause.tree)
        places = below[: next((i for i, x in enumerate(below) if is_independent_clause(x[1])), 0)]
    for path, node in places:
        if found := _adverbial(clause, path, node):
            then = [
                x for x, child in children_with_paths(found.core)[:2] if lower_text(child) == "then"
            ]
            yield found._replace(core=remove_phrase(found.core, then[0])) if then else found


def _postposed_adverbials(clause: Clause) -> Iterator[_Adverbial]:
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
        (clause.verb in _NEED_A_COMPLEMENT and not earlier)
        or (found.cue in ("if", "when") and (asks or "sure" in lower_text(*earlier).split()))
        or (found.cue == "as" and not {"as", "so", "same"}.isdisjoint(lower_text(*earlier).split()))
        or (clause.is_negative and found.relation.startswith(("TEMPORAL", "PURPOSE")))
        or (clause.is_negative and found.cue == "since")
        or (found.cue.endswith("long as") and clause.verb in ("take", "stay", "wait", "continue"))
    )


def _split_full_clause(candidates: Iterator[_Adverbial]) -> Rewrite | None:
    for relation, cue, body, core in candidates:
        # "as you know" and "as it is" lack what the main clause supplies
        whole = not Clause(body).is_elliptical and (cue != "as" or _is_whole(Clause(body)))
        if is_statement(body) and whole:
            return subordinate(relation, cue, core, body)
    return None


def _is_whole(body: Clause) -> bool:
    lacking = (
        _TAKE_A_QUESTION | CATENATIVE_VERBS | {"do", "can", "mention", "put", "note", "suggest"}
    )
    return body.verb not in lacking or any(x.label != "ADVP" for _, x in body.dependents)


def _split_reduced_clause(clause: Clause, candidates: Iterator[_Adverbial]) -> Rewrite | None:
    for relation, cue, body, core in candidates:
        # "if needed" and "as promised" are not about the subject
        if cue in ("as", "so") or lower_text(body).split()[0] in _IMPERSONAL:
            continue
        ongoing = cue.endswith(("while", "whilst", "when"))
        if context := borrow_subject_and_tense(clause, body, ongoing=ongoing):
            return subordinate(relation, cue, core, context)
    return None


def preposed_prepositional(clause: Clause) -> Rewrite | None:
    """In 1990, the mill closed."""
    for path, node in clause.fronted:
        if found := _prepositional_relation(node):
            return _detach(clause, path, node, *found)
        # After the verb, these prepositions may be its own: "wait for spring".
        cue = lower_words(node)[0]
        if (
            cue in ("for", "by", "until")
            and child_labels(node) == "IN NP"
            and is_time(content_children(node)[1])
        ):
            return _detach(clause, path, node, "TEMPORAL", cue)
    return None


def set_off_prepositional(clause: Clause) -> Rewrite | None:
    """The mill closed, despite the protests."""
    within = [x for x in clause.opening if x not in clause.fronted]
    for path, node in clause.dependents[-1:] + within:
        found = _prepositional_relation(node)
        optional = clause.verb != "be" or clause.before(path) or path < clause.verb_phrases[0][0]
        if found and found[0] != "UNKNOWN" and optional and is_set_off(clause.tree, path):
            return _detach(clause, path, node, *found)
    return None


def final_prepositional(clause: Clause) -> Rewrite | None:
    """The mill closed in 1990."""
    for path, node in _final_adjunct(clause):
        if not (found := _prepositional_relation(node)) or found[0] == "UNKNOWN":
            continue
        relation, cue = found
        placed = clause.is_passive and clause.verb not in _HAPPEN_SOMEWHERE  # "is kept in the barn"
        if relation == "SPATIAL" and (placed or clause.verb in _NEED_A_PLACE):
            continue
        # "look after", "depend on Monday": without an object, the phrase may be the verb's own
        if clause.verb in _NEED_A_PLACE and not clause.before(path) and cue not in ("in", "at"):
            continue
        return _detach(clause, path, node, relation, cue)
    return None


def adjectival_aside(clause: Clause) -> Rewrite | None:
    """The lake, deep and cold, never freezes."""
    for adjective, noun, core in nonrestrictive_modifiers(clause, "ADJP"):
        if _describes(adjective):
            return subordinate(
                "ELABORATION", "", core, copular_clause(noun, clause.tense, adjective)
            )
    return None


def adjectival_phrase(clause: Clause) -> Rewrite | None:
    """Tired of waiting, Ann left."""
    last = [x for x in clause.dependents[-1:] if x[1].label == "S"]
    later = [x for x in clause.opening + last if is_set_off(clause.tree, x[0])]
    for path, node in clause.fronted + later:
        body = phrase("S", node) if node.label == "ADJP" else node
        if body.label != "S" or child_labels(body) != "ADJP" or not _describes(body):
            continue
        if context := borrow_subject_and_tense(clause, body):
            return subordinate("ELABORATION", "", remove_phrase(clause.tree, path), context)
    return None


def adverbial_phrase(clause: Clause) -> Rewrite | None:
    """Two years later, the mill closed."""
    ago = [x for x in _final_adjunct(clause) if lower_words(x[1])[-1] == "ago"]
    for path, node in clause.fronted + ago:
        if node.label != "ADVP" or clause.is_imperative:
            continue
        word = lower_words(node)[-1]
        if word in _OF_TIME:
            return _detach(clause, path, node, "TEMPORAL", "")
        if lower_text(node) in _JUDGEMENTS:
            context = copular_clause(THIS, "VBZ", phrase("ADJP", leaf("JJ", _JUDGEMENTS[word])))
        elif word in _OF_MANNER:
            context = phrase(
                "S", THIS, phrase("VP", finite_form("happen", THIS, clause.tense), node)
            )
        else:
            continue
        return subordinate("ELABORATION", "", remove_phrase(clause.tree, path), context)
    return None


def lead_noun_phrase(clause: Clause) -> Rewrite | None:
    """Last spring, the mill closed. A keen swimmer, Ann rises early."""
    for path, node in clause.fronted:
        if node.label != "NP":
            continue
        if is_time(node) and (not is_quantified(node) or lower_words(node)[0] in ("every", "each")):
            return _detach(clause, path, node, "TEMPORAL", "")
        subject = clause.subject
        someone = subject and (head(subject).label == "NNP" or lower_text(subject) in ("he", "she"))
        if subject and someone and lower_words(node)[0] in ("a", "an"):
            context = copular_clause(referring_expression(subject), clause.tense, node)
            return subordinate("NOUN_BASED", "", remove_phrase(clause.tree, path), context)
    return None


def _describes(adjective: Tree) -> bool:
    """Whether it describes a noun, unlike "needless to say", which comments on the sentence."""
    words = lower_words(adjective)
    return _IN_COMMENTS.isdisjoint(words[:1] + words[-1:])


def _final_adjunct(clause: Clause) -> list[tuple[Path, Tree]]:
    """The last dependent, if the clause is still complete and still true without it."""
    if clause.is_negative or clause.has_quantified_subject or clause.is_imperative:
        return []
    return [
        (path, node)
        for path, node in clause.dependents[-1:]
        if clause.verb not in ("be", "last", "live", "occur", "happen")
        or (clause.verb == "be" and any(x.label in ("NP", "ADJP") for x in clause.before(path)))
    ]


def _prepositional_relation(node: Tree) -> tuple[Relation, str] | None:
    """The relation and the preposition of a phrase that "This is ..." can take."""
    *opening, noun = content_children(node) or [node]
    if noun.label == "PP" and len(inner := content_children(noun)) == 2:
        opening, noun = [*opening, inner[0]], inner[1]
    cue = lower_text(*opening)
    if node.label != "PP" or noun.label != "NP" or is_quantified(noun):
        return None
    if cue in _PREPOSITIONS:
        return _PREPOSITIONS[cue], cue
    if cue in _OF_PLACE_OR_TIME:
        if is_time(noun):
            return "TEMPORAL", cue
        if is_place(noun) or (
            cue in ("in", "across", "throughout") and is_name(base_noun_phrase(noun))
        ):
            return "SPATIAL", cue
    idiom = is_bare(noun) or head_lemma(noun) in _IN_IDIOMS or head(noun).label[:2] != "NN"
    return ("UNKNOWN", cue) if cue in _OF_PLACE_OR_TIME | {"with"} and not idiom else None


def _detach(clause: Clause, path: Path, node: Tree, relation: Relation, cue: str) -> Rewrite:
    node = phrase(node.label, *(x for x in node.branches if x.label not in ("-LRB-", "-RRB-")))
    timeless = relation == "ATTRIBUTION"
    context = copular_clause(THIS, "VBZ", node) if timeless else this_is(clause, node)
    return subordinate(relation, cue, remove_phrase(clause.tree, path), context)
