"""Optional prepositional, adjectival and adverbial phrases, and noun phrases that lead a clause."""

from lvae_jax.semantics.clauses.agreement import THIS, copular, finite, this_is
from lvae_jax.semantics.clauses.clause import Clause
from lvae_jax.semantics.clauses.editing import (
    Path,
    content,
    cut,
    is_set_off,
    leaf,
    lower_words,
    phrase,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.modifiers import asides
from lvae_jax.semantics.clauses.nouns import (
    head,
    head_lemma,
    is_bare,
    is_name,
    is_place,
    is_quantified,
    is_time,
    mention,
    nucleus,
)
from lvae_jax.semantics.clauses.rewrite import Rewrite, cue_table, subordinate
from lvae_jax.semantics.clauses.rules.participles import about_the_subject
from lvae_jax.semantics.clauses.structure import Relation
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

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


def preposed_prepositional(clause: Clause) -> Rewrite | None:
    """In 1990, the mill closed."""
    for path, node in clause.fronted:
        if found := _prepositional(node):
            return _detached(clause, path, node, *found)
        # After the verb, these prepositions may be its own: "wait for spring".
        cue = lower_words(node)[0]
        if cue in ("for", "by", "until") and shape(node) == "IN NP" and is_time(content(node)[1]):
            return _detached(clause, path, node, "TEMPORAL", cue)
    return None


def set_off_prepositional(clause: Clause) -> Rewrite | None:
    """The mill closed, despite the protests."""
    within = [x for x in clause.opening if x not in clause.fronted]
    for path, node in clause.dependents[-1:] + within:
        found = _prepositional(node)
        optional = clause.verb != "be" or clause.before(path) or path < clause.spine[0][0]
        if found and found[0] != "UNKNOWN" and optional and is_set_off(clause.tree, path):
            return _detached(clause, path, node, *found)
    return None


def final_prepositional(clause: Clause) -> Rewrite | None:
    """The mill closed in 1990."""
    for path, node in _final(clause):
        if not (found := _prepositional(node)) or found[0] == "UNKNOWN":
            continue
        relation, cue = found
        placed = clause.is_passive and clause.verb not in _HAPPEN_SOMEWHERE  # "is kept in the barn"
        if relation == "SPATIAL" and (placed or clause.verb in _NEED_A_PLACE):
            continue
        # "look after", "depend on Monday": without an object, the phrase may be the verb's own
        if clause.verb in _NEED_A_PLACE and not clause.before(path) and cue not in ("in", "at"):
            continue
        return _detached(clause, path, node, relation, cue)
    return None


def adjectival_aside(clause: Clause) -> Rewrite | None:
    """The lake, deep and cold, never freezes."""
    for adjective, noun, core in asides(clause, "ADJP"):
        if _describes(adjective):
            return subordinate("ELABORATION", "", core, copular(noun, clause.tense, adjective))
    return None


def adjectival_phrase(clause: Clause) -> Rewrite | None:
    """Tired of waiting, Ann left."""
    last = [x for x in clause.dependents[-1:] if x[1].label == "S"]
    later = [x for x in clause.opening + last if is_set_off(clause.tree, x[0])]
    for path, node in clause.fronted + later:
        body = phrase("S", node) if node.label == "ADJP" else node
        if body.label != "S" or shape(body) != "ADJP" or not _describes(body):
            continue
        if context := about_the_subject(clause, body):
            return subordinate("ELABORATION", "", cut(clause.tree, path), context)
    return None


def adverbial_phrase(clause: Clause) -> Rewrite | None:
    """Two years later, the mill closed."""
    ago = [x for x in _final(clause) if lower_words(x[1])[-1] == "ago"]
    for path, node in clause.fronted + ago:
        if node.label != "ADVP" or clause.is_order:
            continue
        word = lower_words(node)[-1]
        if word in _OF_TIME:
            return _detached(clause, path, node, "TEMPORAL", "")
        if wording(node) in _JUDGEMENTS:
            context = copular(THIS, "VBZ", phrase("ADJP", leaf("JJ", _JUDGEMENTS[word])))
        elif word in _OF_MANNER:
            context = phrase("S", THIS, phrase("VP", finite("happen", THIS, clause.tense), node))
        else:
            continue
        return subordinate("ELABORATION", "", cut(clause.tree, path), context)
    return None


def lead_noun_phrase(clause: Clause) -> Rewrite | None:
    """Last spring, the mill closed. A keen swimmer, Ann rises early."""
    for path, node in clause.fronted:
        if node.label != "NP":
            continue
        if is_time(node) and (not is_quantified(node) or lower_words(node)[0] in ("every", "each")):
            return _detached(clause, path, node, "TEMPORAL", "")
        subject = clause.subject
        someone = subject and (head(subject).label == "NNP" or wording(subject) in ("he", "she"))
        if subject and someone and lower_words(node)[0] in ("a", "an"):
            context = copular(mention(subject), clause.tense, node)
            return subordinate("NOUN_BASED", "", cut(clause.tree, path), context)
    return None


def _describes(adjective: Tree) -> bool:
    """Not so "needless to say" or "worse still", which comment on the whole sentence."""
    words = lower_words(adjective)
    return _IN_COMMENTS.isdisjoint(words[:1] + words[-1:])


def _final(clause: Clause) -> list[tuple[Path, Tree]]:
    """The last dependent, if the clause is still complete and still true without it."""
    if clause.is_negative or clause.is_general or clause.is_order:
        return []
    return [
        (path, node)
        for path, node in clause.dependents[-1:]
        if clause.verb not in ("be", "last", "live", "occur", "happen")
        or (clause.verb == "be" and any(x.label in ("NP", "ADJP") for x in clause.before(path)))
    ]


def _prepositional(node: Tree) -> tuple[Relation, str] | None:
    """The relation and the preposition of a phrase that "This is ..." can take."""
    *opening, noun = content(node) or [node]
    if noun.label == "PP" and len(inner := content(noun)) == 2:
        opening, noun = [*opening, inner[0]], inner[1]
    cue = wording(*opening)
    if node.label != "PP" or noun.label != "NP" or is_quantified(noun):
        return None
    if cue in _PREPOSITIONS:
        return _PREPOSITIONS[cue], cue
    if cue in _OF_PLACE_OR_TIME:
        if is_time(noun):
            return "TEMPORAL", cue
        if is_place(noun) or (cue in ("in", "across", "throughout") and is_name(nucleus(noun))):
            return "SPATIAL", cue
    idiom = is_bare(noun) or head_lemma(noun) in _IN_IDIOMS or head(noun).label[:2] != "NN"
    return ("UNKNOWN", cue) if cue in _OF_PLACE_OR_TIME | {"with"} and not idiom else None


def _detached(clause: Clause, path: Path, node: Tree, relation: Relation, cue: str) -> Rewrite:
    node = phrase(node.label, *(x for x in node.branches if x.label not in ("-LRB-", "-RRB-")))
    timeless = relation == "ATTRIBUTION"
    context = copular(THIS, "VBZ", node) if timeless else this_is(clause, node)
    return subordinate(relation, cue, cut(clause.tree, path), context)
