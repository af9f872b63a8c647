"""An AMR graph from a sentence's tree and semantic roles.

The tree gives a connected graph, phrase by phrase from the words up. The rules for clauses and
whole sentences are here. The PropBank frames then correct the graph's roles and add the arguments
that several predicates share.
"""

import itertools
import re
from collections.abc import Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.amr import modifiers, noun_phrases
from lvae_jax.semantics.amr.constituents import (
    PRONOUNS,
    Constituent,
    Subgraph,
    constituents_of,
    first_labelled,
    fixed_expression,
    head_of,
    predicate_name,
    word_meaning,
)
from lvae_jax.semantics.amr.graph import Amr, Concept, Edge, to_amr
from lvae_jax.semantics.amr.modifiers import (
    attach_modifiers,
    conjoin,
    is_negation,
    is_time,
    join_conjuncts,
    negate_contrasts,
    plain_phrase,
)
from lvae_jax.semantics.roles import Frame, Roles, Span
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_table

_CLAUSES = frozenset({"S", "SQ", "SINV", "SBARQ", "VP", "FRAG", "TOP"})

_MODALS = word_table(
    possible_01="can could may might", obligate_01="must", recommend_01="should ought"
)
_RELATIONS = {"location": "be-located-at-91", "likeness": "resemble-01"}
_AUXILIARIES = frozenset({"be", "have", "do", "get"})

_OPENERS = {
    "and": ("and", "op2"),
    **dict.fromkeys(("but", "yet", "however"), ("contrast-01", "ARG2")),
    **dict.fromkeys(("so", "therefore", "thus"), ("cause-01", "ARG1")),
    **dict.fromkeys(("perhaps", "maybe"), ("possible-01", "ARG1")),
    "for": ("cause-01", "ARG0"),
}

_MODIFIERS = {
    "ARGM-TMP": "time",
    "ARGM-LOC": "location",
    "ARGM-MNR": "manner",
    "ARGM-PRP": "purpose",
    "ARGM-PNC": "purpose",
    "ARGM-CAU": "cause",
    "ARGM-DIR": "direction",
    "ARGM-GOL": "beneficiary",
    "ARGM-COM": "accompanier",
    "ARGM-EXT": "degree",
}
_CORE = re.compile(r"ARG[0-5]")
# A frame's label covers each of these, which the words have already told apart.
_FINER_ROLES = frozenset({"duration", "frequency", "likeness", "source", "destination", "path"})


def amr_of(roles: Roles, tree: Tree) -> Amr:
    """One connected graph; `(a / amr-empty)` if no word has a meaning of its own."""
    phrases = constituents_of(tree)
    leaves = [phrase for phrase in phrases if phrase.word]
    if len(leaves) != len(roles.words):
        raise InputError(f"the tree has {len(leaves)} words but the roles {len(roles.words)}")
    pronouns: list[Concept] = []
    for leaf, following in itertools.pairwise(leaves):
        if (leaf.lemma, following.lemma) == ("not", "only"):  # which denies nothing
            leaf.lemma, following.lemma = "", "not-only"
    for phrase in phrases:
        if phrase.word:
            phrase.meaning = noun_phrases.range_in_one_word(phrase) or word_meaning(phrase)
        else:
            phrase.meaning = _phrase_meaning(phrase)
        if pronoun := pronoun_of(phrase):
            pronouns.append(pronoun)
        if phrase.meaning:
            mark_mood(phrase, phrase.meaning, leaves, pronouns)
    whole = phrases[-1].meaning
    for frame in roles:
        apply_frame(frame, leaves[frame.predicate], phrases)
    merge_pronouns(pronouns)
    return to_amr(whole.top if whole else Concept("amr-empty"))


def _phrase_meaning(phrase: Constituent) -> Subgraph | None:
    if expression := fixed_expression(phrase):
        return expression
    if phrase.is_a("QP"):
        return noun_phrases.quantity_phrase(phrase)
    if len(phrase.children) > 1 and (number := noun_phrases.number(phrase.children)):
        return number
    children = join_conjuncts(noun_phrases.join_names_and_numbers(phrase.children))
    if phrase.label not in _CLAUSES:
        children = negate_contrasts(children)
    if phrase.label in _CLAUSES:
        opener = opener_of(phrase, children)
        meaning = clause(phrase, [child for child in children if child is not opener])
        return with_opener(meaning, opener) if meaning and opener else meaning
    if phrase.is_a("NP", "NML", "WHNP", "INTJ"):
        return noun_phrases.noun_phrase(children)
    if phrase.is_a("PP", "WHPP"):
        return modifiers.with_negated_link(
            children, modifiers.prepositional_phrase(phrase, children)
        )
    if phrase.is_a("SBAR"):
        return modifiers.with_negated_link(children, modifiers.subordinate_clause(phrase, children))
    return modifiers.plain_phrase(children)


def clause(phrase: Constituent, children: Sequence[Constituent]) -> Subgraph | None:
    """A sentence or a verb phrase. Its arguments get the roles that their places suggest."""
    children = _join_listed_verbs(phrase, children)
    verb = next((child for child in children if child.is_a("VB")), None)
    inner = first_labelled(children, "VP")
    subject = None if phrase.is_a("VP") else _subject(children)
    if inner and (not verb or verb.lemma in _AUXILIARIES):
        head: Constituent | None = inner
        if verb:
            verb.meaning = None
    elif verb:
        head = _predicate(verb, children, subject)
    elif sentences := _sentences_in_a_row(children):
        head, children = sentences
        subject = None
    else:
        head = first_labelled(
            [x for x in children if x is not subject], "ADJP", "NP", "SQ", "S", "FRAG"
        )
    if not head or not head.meaning:
        return _bare_modal(children) or plain_phrase(children)
    meaning = head.meaning
    if verb and verb is not head and verb.lemma == "be" and head is not inner:
        verb.meaning, verb.is_copula = meaning, True
    if subject and subject is not head and subject.meaning:
        for concept in meaning.heads:
            concept.add(concept.subject_role, subject.meaning.top)
    rest = [child for child in children if child not in (head, verb, subject)]
    if head is verb:
        _mark_particle_and_passive(phrase, verb, meaning, rest)
    negations = [child for child in rest if is_negation(child)]
    for child in rest:
        if child not in negations:
            _attach(meaning, child, is_complement=head is verb or child.is_a("S", "WH"))
    return _with_modal(meaning, children, negations).as_role("")


def _bare_modal(children: Sequence[Constituent]) -> Subgraph | None:
    """In "I cannot" the verb is left out, and "do" stands for it."""
    if not any(x.is_a("MD") for x in children) or not any(map(is_negation, children)):
        return None
    meaning = Subgraph.of(Concept("do-02", subject_role="ARG0"))
    attach_modifiers(meaning.top, (child for child in children if not is_negation(child)))
    return _with_modal(meaning, children, [child for child in children if is_negation(child)])


def _join_listed_verbs(
    phrase: Constituent, children: Sequence[Constituent]
) -> Sequence[Constituent]:
    """Verb phrases with only commas between them are conjuncts too."""
    meaningful = [child for child in children if child.meaning]
    is_list = phrase.is_a("VP") and len(meaningful) > 1 and all(x.is_a("VP") for x in meaningful)
    return [conjoin("and", meaningful)] if is_list else children


def _subject(children: Sequence[Constituent]) -> Constituent | None:
    predicate = first_labelled(children, "VP")
    nouns = [child for child in children if child.is_a("NP")]
    before = [noun for noun in nouns if predicate and noun.start < predicate.start]
    if before:
        return before[-1]
    if nouns or not predicate:
        return nouns[0] if nouns else None
    earlier = children[children.index(predicate) - 1 : children.index(predicate)]
    return first_labelled(earlier, "S")  # "to fly is easy"


def _predicate(
    verb: Constituent, children: Sequence[Constituent], subject: Constituent | None
) -> Constituent | None:
    """The verb, unless it only introduces the phrase that says something."""
    after = [
        x for x in children if x.start > verb.start and x is not subject and not is_negation(x)
    ]
    infinitive = next((x for x in after if x.label == "S" and x.first_leaf.is_a("TO")), None)
    if infinitive and infinitive.meaning and after[0] is infinitive:
        if verb.lemma == "have":
            infinitive.meaning = _under_modal("obligate-01", infinitive.meaning)
        if verb.lemma == "have" or verb.word.lower() in ("going", "gon", "used"):
            verb.meaning = None
            return infinitive
    if verb.lemma != "be":
        return verb
    complement = (
        first_labelled(after, "ADJP", "JJ", "NP", "UCP")
        or first_labelled(after, "PP")
        or head_of(after, ("S",))
    )
    if not complement or not complement.meaning:
        return verb
    if name := _RELATIONS.get(complement.meaning.role):
        relation = Concept(name, subject_role="ARG1").add("ARG2", complement.meaning.top)
        complement.meaning = Subgraph.of(relation)
    elif complement.is_a("NP", "S", "PP"):
        complement.meaning = Subgraph.of(complement.meaning.top)
        complement.meaning.top.subject_role = "domain"
    return complement


def _sentences_in_a_row(
    children: Sequence[Constituent],
) -> tuple[Constituent, list[Constituent]] | None:
    """Clauses with only punctuation between them as one phrase, and the other children."""
    sentences = [x for x in children if x.meaning and x.is_a("S", "FRAG") and x.label != "SBAR"]
    if len(sentences) < 2:
        return None
    between = [x for x in children if sentences[0].start < x.start < sentences[1].start]
    speech = sentences[0].meaning
    if (
        speech
        and any(x.word == ":" for x in between)
        and speech.anchor.subject_role == "ARG0"
        and not speech.anchor.has("ARG1")
    ):
        return sentences[0], [child for child in children if child is not sentences[0]]
    stops = any(x.is_a(".") and x.start < sentences[-1].start for x in children)
    whole = conjoin("multi-sentence" if stops else "and", sentences)
    return whole, [child for child in children if child not in sentences]


def _mark_particle_and_passive(
    phrase: Constituent, verb: Constituent, meaning: Subgraph, rest: list[Constituent]
) -> None:
    """Joins a particle to the verb's name, and notes a passive."""
    particle = first_labelled(rest, "PRT")
    if particle and particle.first_leaf.lemma.isalpha() and verb.word and verb.lemma.isalpha():
        meaning.top.name = f"{verb.lemma}-{particle.first_leaf.lemma}-01"
        particle.meaning = particle.first_leaf.meaning = None
    if verb.is_a("VBN") and not _follows_have(phrase):
        for concept in meaning.heads:
            concept.subject_role = "ARG1"


def _follows_have(phrase: Constituent) -> bool:
    above = phrase.parent
    if above and above.is_a("VP") and not any(child.is_a("VB") for child in above.children):
        above = above.parent  # a conjunct
    return above is not None and any(child.lemma == "have" for child in above.children)


def _attach(meaning: Subgraph, child: Constituent, *, is_complement: bool) -> None:
    if not child.meaning:
        return
    verb = meaning.heads[0]
    if child.is_a("NP") and is_time(child.meaning):
        meaning.anchor.add("time", child.meaning.top)
    elif child.first_leaf.lemma == "by" and verb.subject_role == "ARG1":
        meaning.anchor.add("ARG0", child.meaning.top)
    elif is_complement and child.is_a("NP", "S", "ADJP", "WHNP") and not child.meaning.role:
        for concept in meaning.heads:
            is_taken = concept.has("ARG1") or concept.subject_role == "ARG1"
            is_verb = concept.subject_role != "domain"
            role = ("ARG2" if is_taken else "ARG1") if is_verb else "mod"
            if child.is_a("WHNP") and not concept.has(concept.subject_role):
                role = concept.subject_role
            concept.add(role, child.meaning.top)
    else:
        attach_modifiers(meaning.anchor, [child])


def _with_modal(
    meaning: Subgraph, children: Sequence[Constituent], negations: list[Constituent]
) -> Subgraph:
    modal = next((_MODALS[x.lemma] for x in children if x.is_a("MD") and x.lemma in _MODALS), None)
    outer = _under_modal(modal, meaning) if modal else meaning
    # "cannot go" denies the possibility, but "must not go" and "may not go" deny the going.
    denies_modal = not modal or any(child.lemma in ("can", "could") for child in children)
    attach_modifiers(outer.top if denies_modal else meaning.top, negations)
    return outer


def _under_modal(name: str, meaning: Subgraph) -> Subgraph:
    return Subgraph(
        meaning.top.under(name, "ARG2" if name == "obligate-01" else "ARG1"), meaning.heads
    )


def opener_of(phrase: Constituent, children: Sequence[Constituent]) -> Constituent | None:
    """A first word such as "but" or "perhaps", which takes the whole clause as its argument."""
    meaningful = [child for child in children if child.meaning or child.is_a("CC", "IN")]
    if len(meaningful) < 2 or phrase.is_a("VP") or meaningful[0].end - meaningful[0].start != 1:
        return None
    return meaningful[0] if meaningful[0].first_leaf.lemma in _OPENERS else None


def with_opener(meaning: Subgraph, opener: Constituent) -> Subgraph:
    name, role = _OPENERS[opener.first_leaf.lemma]
    opener.meaning = opener.first_leaf.meaning = None
    return Subgraph(meaning.top.under(name, role), meaning.heads)


def mark_mood(
    phrase: Constituent, meaning: Subgraph, leaves: Sequence[Constituent], pronouns: list[Concept]
) -> None:
    """Marks questions without a question word, and commands, which gain a "you"."""
    if _is_yes_or_no_question(phrase, leaves):
        if not any(concept.has("mode") for concept in (meaning.top, *meaning.heads)):
            meaning.anchor.set("mode", "interrogative")
    elif _is_command(phrase):
        you = Concept("you")
        pronouns.append(you)
        for verb in meaning.heads:
            verb.set("mode", "imperative")
            if not verb.has(verb.subject_role):
                verb.add(verb.subject_role, you)


def _is_yes_or_no_question(phrase: Constituent, leaves: Sequence[Constituent]) -> bool:
    if phrase.label != "SQ" and not any(child.word == "?" for child in phrase.children):
        return False
    whole = phrase.parent if phrase.parent and phrase.parent.is_a("SBARQ", "SQ") else phrase
    concepts = (leaf.meaning.top for leaf in leaves[whole.start : whole.end] if leaf.meaning)
    return all(concept.name != "amr-unknown" for concept in concepts)


def _is_command(phrase: Constituent) -> bool:
    labels = [child.label for child in phrase.children]
    if phrase.label != "S" or "VP" not in labels or "NP" in labels:
        return False
    above = phrase.parent or phrase
    is_quoted = any(child.is_a("``", "''", ":", ",") for child in above.children)
    stands_alone = above.label in ("TOP", "S", "SINV", "FRAG") or (above.is_a("VP") and is_quoted)
    return stands_alone and phrase.children[labels.index("VP")].first_leaf.label == "VB"


def pronoun_of(leaf: Constituent) -> Concept | None:
    is_pronoun = leaf.is_a("PRP") and leaf.lemma in PRONOUNS
    return leaf.meaning.top if is_pronoun and leaf.meaning else None


def merge_pronouns(pronouns: Sequence[Concept]) -> None:
    """Within a sentence, forms of one pronoun are taken to mean one thing."""
    known: dict[str, Concept] = {}
    for concept in pronouns:
        concept.merge_into(known.setdefault(concept.name, concept))


def apply_frame(frame: Frame, leaf: Constituent, phrases: Sequence[Constituent]) -> None:
    """Corrects the roles that the tree suggested, and adds the arguments that lie further off."""
    if not leaf.meaning or leaf.meaning.top.is_constant or leaf.is_a("NNP"):
        return
    predicate = leaf.meaning.anchor.representative()
    if not leaf.is_a("VB") and not _becomes_a_predicate(leaf, predicate):
        return
    for span in sorted(frame.arguments, key=lambda span: span.role != "ARGM-LVB"):
        argument = _meaning_of(span, phrases, predicate)
        if not argument or span.role in _frame_roles(predicate):
            continue
        if span.role == "ARGM-LVB":
            argument.anchor.merge_into(predicate)  # "take a walk" is one event
        elif _CORE.fullmatch(span.role) and not leaf.is_copula:
            if not _relabel(predicate, argument, span.role):
                predicate.edges.append(Edge(span.role, argument.top, guessed=False))
        elif span.role in _MODIFIERS:
            _relabel(predicate, argument, _MODIFIERS[span.role])
    _demote_duplicate_roles(predicate)


def _becomes_a_predicate(leaf: Constituent, concept: Concept) -> bool:
    name = predicate_name(leaf)
    if name and concept.name == leaf.lemma:
        concept.name = name
    return name is not None


def _meaning_of(span: Span, phrases: Sequence[Constituent], predicate: Concept) -> Subgraph | None:
    """The span need not be a phrase: of the phrases in it, take the head of the largest."""
    inside = [
        phrase
        for phrase in phrases
        if span.start <= phrase.start < phrase.end <= span.end
        and phrase.meaning
        and predicate not in phrase.meaning.heads
    ]
    outermost = [phrase for phrase in inside if not _lies_in(phrase.parent, span)]
    return max(outermost, key=_projection_length).meaning if outermost else None


def _lies_in(phrase: Constituent | None, span: Span) -> bool:
    return phrase is not None and span.start <= phrase.start and phrase.end <= span.end


def _projection_length(phrase: Constituent) -> int:
    """How many words the largest phrase has that this one heads."""
    while (above := phrase.parent) and above.meaning and phrase.meaning:
        if above.meaning.heads != phrase.meaning.heads:
            break
        phrase = above
    return phrase.end - phrase.start


def _relabel(predicate: Concept, argument: Subgraph, role: str) -> bool:
    """Gives the role to the edge that joins the two, and says whether there is one."""
    ends = (argument.top, *argument.heads)
    outward = [(edge, role) for edge in predicate.edges if edge.target in ends]
    inward = [
        (edge, f"{role}-of") for end in ends for edge in end.edges if edge.target is predicate
    ]
    for edge, name in outward + inward * (role != "cause"):
        if edge.guessed and not edge.role.startswith("op"):
            if _CORE.fullmatch(role) or edge.role not in _FINER_ROLES:
                edge.role, edge.guessed = name, False
            return True
    return False


def _frame_roles(predicate: Concept) -> set[str]:
    return {edge.role for edge in predicate.edges if not edge.guessed}


def _demote_duplicate_roles(predicate: Concept) -> None:
    """A predicate has each numbered role once, and the frame's choice beats the tree's."""
    taken = _frame_roles(predicate)
    for edge in predicate.edges:
        if edge.guessed and edge.role in taken and _CORE.fullmatch(edge.role):
            edge.role = "mod"
