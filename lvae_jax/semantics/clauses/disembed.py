"""Applies the first rule that fits a sentence, and then does the same to each of its parts.

A rule returns a `Rewrite`, or None if it does not apply. Trees are first repaired into the shapes
that the rules expect.
"""

import re
from collections.abc import Callable

from lvae_jax.semantics.clauses import (
    adverbials,
    coordination,
    nonfinite,
    relative_clauses,
    reported_speech,
)
from lvae_jax.semantics.clauses import adverbials as phrases
from lvae_jax.semantics.clauses import coordination as coordinate_nouns
from lvae_jax.semantics.clauses.clause import Clause, is_independent_clause, is_time
from lvae_jax.semantics.clauses.hierarchy import MAX_SENTENCES, Clauses, Rewrite
from lvae_jax.semantics.clauses.tree_editing import (
    QUESTIONS,
    SurfaceStyle,
    content_children,
    is_punctuation,
    leaf,
    leaves,
    lower_text,
    lower_words,
    phrase,
    strip_punctuation,
    uncapitalise,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import join_words, word_set

MAX_SPLIT_DEPTH = 64
"""A deeper tree stays whole. A rewrite may double the depth, which `Tree` limits."""

MAX_SPLIT_WORDS = 200
"""A sentence of more words stays whole. The time of a split can grow with their square."""

# What has scope over a whole clause goes first. Modifiers of nouns leave before any rule copies
# a subject, and coordination comes late, so that what its conjuncts share is split only once.
RULES: tuple[Callable[[Clause], Rewrite | None], ...] = (
    adverbials.preposed_clause,
    reported_speech.speaker_after,
    coordination.coordinate_clauses,
    reported_speech.speaker_inverted,
    reported_speech.speaker_within,
    reported_speech.direct_speech,
    reported_speech.indirect_speech,
    relative_clauses.sentential_relative,
    adverbials.postposed_clause,
    adverbials.preposed_purpose,
    adverbials.postposed_purpose,
    nonfinite.restrictive_apposition,
    relative_clauses.nonrestrictive_whose,
    relative_clauses.nonrestrictive_preposition,
    relative_clauses.nonrestrictive_where_when,
    relative_clauses.nonrestrictive_subject,
    relative_clauses.nonrestrictive_object,
    nonfinite.nonrestrictive_participle,
    nonfinite.nonrestrictive_apposition,
    phrases.adjectival_aside,
    relative_clauses.restrictive_whose,
    relative_clauses.restrictive_preposition,
    relative_clauses.restrictive_where_when,
    relative_clauses.restrictive_subject,
    relative_clauses.restrictive_object,
    relative_clauses.restrictive_no_pronoun,
    nonfinite.restrictive_participle,
    adverbials.preposed_reduced_clause,
    adverbials.postposed_reduced_clause,
    nonfinite.preposed_participle,
    nonfinite.postposed_participle,
    phrases.adjectival_phrase,
    phrases.lead_noun_phrase,
    phrases.preposed_prepositional,
    phrases.adverbial_phrase,
    phrases.set_off_prepositional,
    phrases.final_prepositional,
    coordination.coordinate_verb_phrases,
    coordinate_nouns.coordinate_subjects,
    coordinate_nouns.coordinate_objects,
)
CLAUSE_RULES = tuple(rule.__name__ for rule in RULES)
"""The names that `Clauses.rule` can have, in the order in which the rules are tried."""

_PHRASES = word_set(
    "TOP ROOT S SBAR SBARQ SINV SQ FRAG NP NML VP PP ADJP ADVP PRT PRN RRC CONJP INTJ UCP QP"
    " WHNP WHPP WHADVP WHADJP"
)
# Phrases that a parser often omits: the parent, a pattern over its children, and the new label.
_OMITTED = (
    ("S", r"(?P<run>(CC )?(NP , )*NP CC NP )VP ", "NP"),
    ("S", r"(?P<run>NP VP )(, )?CC S ", "S"),
    ("S", r"S (, )?CC (?P<run>NP VP )", "S"),
    ("S", r"(`` )?(?P<run>WH\w+ SQ )", "SBARQ"),
    ("VP", r"(MD|TO|VB\w?) (?P<run>(VP , )*VP (, )?CC VP )$", "VP"),
)


def clauses_of(tree: Tree) -> Clauses:
    """Splits a parsed sentence into simple ones, as `lvae.annotate("clauses", ...)` does.

    Args:
        tree: A Penn-style tree, such as a treebank's own.

    Returns:
        The hierarchy of its clauses. A simple sentence keeps its text.

    Example:
        ```python
        [example] = lvae.read_data("ewt:test", limit=1)
        print(lvae.semantics.clauses_of(lvae.semantics.Tree.parse(example.annotations["tree"])))
        ```
    """
    text = join_words(tree.words)
    if tree.depth > MAX_SPLIT_DEPTH or len(tree.words) > MAX_SPLIT_WORDS:
        return Clauses(text)
    style = SurfaceStyle.of(tree)
    # A question in the form of a statement asserts none of its parts.
    if style.stop == "?" and not _has_question(tree):
        return Clauses(text)
    return _split(uncapitalise(strip_punctuation(repair_tree(tree))), text, style, MAX_SENTENCES)


def _has_question(tree: Tree) -> bool:
    return any(node.label in QUESTIONS for node in tree.subtrees())


def _split(tree: Tree, text: str, style: SurfaceStyle, max_sentences: int) -> Clauses:
    """Splits recursively. Each part has a smaller `max_sentences`, so the recursion ends."""
    tree = _unwrap(tree)
    if tree.depth > MAX_SPLIT_DEPTH or not is_independent_clause(tree):
        return Clauses(text)
    clause = Clause(tree)
    for rule in RULES:
        if (rewrite := rule(clause)) is None:
            continue
        trees = [*rewrite.core, *filter(None, [rewrite.context])]
        spare, parts = max_sentences - len(trees), []
        if spare < 0:
            continue
        for part in map(strip_punctuation, trees):
            parts.append(_split(part, style.text(part), style, spare + 1))
            spare -= len(parts[-1].sentences) - 1
        context = parts.pop() if rewrite.context else None
        return Clauses(text, rule.__name__, rewrite.relation, rewrite.cue, tuple(parts), context)
    return Clauses(text)


def _unwrap(tree: Tree) -> Tree:
    """The clause itself, without a TOP or other nodes that hold nothing else."""
    while tree.label in ("TOP", "ROOT", "S", "FRAG") and not tree.is_preterminal:
        below = content_children(tree)
        if len(below) != 1 or below[0].label == "VP":
            return phrase("S", *tree.branches)
        tree = below[0]
    return tree


def repair_tree(tree: Tree) -> Tree:
    """The same words, with plain labels and without a parser's commonest slips of bracketing."""
    return phrase("TOP", *_repair_node(tree))


def _repair_node(node: Tree) -> list[Tree]:
    if node.is_preterminal:
        return [leaf("XX", node.words[0]) if node.label in _PHRASES else node]
    below = [x for child in node.branches for x in _repair_node(child)]
    if all(map(is_punctuation, below)):
        return below
    label = re.split("[-=]", node.label)[0]  # NP-SBJ
    if label == "NP":
        below = _with_inner_noun_phrase(below)
    elif label in ("S", "VP", "PP"):
        below = _with_modifiers_attached(label, _with_omitted_phrase(label, below))
    if label == "VP" and below[-1].label == "S" and lower_text(*below[-2:-1]) == "in order":
        below = [*below[:-2], phrase("SBAR", *leaves(below[-2]), below[-1])]
    if label == "PP" and (infinitive := _after_in_order(below)):
        return [phrase("SBAR", below[0], *infinitive)]
    return [phrase(label if label in _PHRASES else "X", *below)]


def _with_inner_noun_phrase(below: list[Tree]) -> list[Tree]:
    """(NP the dog (SBAR who ...)) becomes (NP (NP the dog) (SBAR who ...))."""
    end = len(below) - 1 - (len(below) > 2 and below[-2].label == ",")
    flat = end > 0 and below[end - 1].label.startswith("NN") and below[0].label != "NP"
    if flat and _relative_word(below[-1]) in ("who", "whom", "whose", "which"):
        return [phrase("NP", *below[:end]), *below[end:]]
    return below


def _with_modifiers_attached(label: str, below: list[Tree]) -> list[Tree]:
    """A parser may leave what follows "noun ," beside the noun phrase instead of within it."""
    for index, (noun, comma, modifier) in enumerate(zip(below, below[1:], below[2:], strict=False)):
        if (noun.label, comma.label) != ("NP", ","):
            continue
        following = [x.label for x in below[index + 3 : index + 5]]
        in_subject = label == "S" and following == [",", "VP"] and not is_time(noun)
        word = _relative_word(modifier)
        if word in ("who", "whom", "whose") or (
            in_subject and (word in ("which", "where") or modifier.label in ("NP", "VP", "ADJP"))
        ):
            return [*below[:index], phrase("NP", noun, comma, modifier), *below[index + 3 :]]
    return below


def _with_omitted_phrase(label: str, below: list[Tree]) -> list[Tree]:
    labels = "".join(f"{x.label} " for x in below)
    for parent, pattern, omitted in _OMITTED:
        if label == parent and (match := re.match(pattern, labels)):
            start, end = (labels.count(" ", 0, position) for position in match.span("run"))
            return [*below[:start], phrase(omitted, *below[start:end]), *below[end:]]
    return below


def _relative_word(node: Tree) -> str:
    """The pronoun of "who ..." or "to whom ...", if the node is such a clause."""
    if node.label != "SBAR" or not node.branches[0].label.startswith("WH"):
        return ""
    words = lower_words(node.branches[0])
    return "whose" if "whose" in words else words[-1]


def _after_in_order(below: list[Tree]) -> list[Tree]:
    """The parts of "order to go", where a parser took "order" for an ordinary noun."""
    parts = below[1].branches if len(below) == 2 and lower_text(below[0]) == "in" else []
    return (
        parts
        if len(parts) == 2 and lower_text(parts[0]) == "order" and parts[1].label == "S"
        else []
    )
