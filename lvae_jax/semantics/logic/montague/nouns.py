"""Nouns and adjectives, which are both properties."""

import dataclasses
from collections.abc import Sequence

from lvae_jax.semantics.logic.derivation import Derivation, combine, joined
from lvae_jax.semantics.logic.montague import lexicon
from lvae_jax.semantics.logic.montague.coordination import coordination
from lvae_jax.semantics.logic.montague.limits import content_word, outside, unexpected
from lvae_jax.semantics.logic.names import predicate_name
from lvae_jax.semantics.trees import Tree

NOUN_TAGS = ("NN", "NNS", "NNP", "NNPS")


def adjective(node: Tree) -> Derivation:
    """An adjective or a past participle, or several that are coordinated, as a property."""
    if node.label == "JJ":
        name = predicate_name([content_word(node)])
        return Derivation(node.words[0], lexicon.relation([name]))
    if node.label == "VBN":
        return Derivation(" ".join(node.words), lexicon.relation([passive_name(node)]))
    if node.label != "ADJP" or not node.branches:
        raise unexpected(node)
    if listed := coordination(node.branches):
        return listed.of([adjective(conjunct) for conjunct in listed.conjuncts])
    first, *others = [adjective(branch) for branch in node.branches]
    if others:
        raise outside("an adjective that modifies another", node)
    return first


def passive_name(participle: Tree) -> str:
    """BeBoiled, for "is boiled" and for "boiled water" alike."""
    content_word(participle)  # refuses "needed" as a verb, and the next line "alleged"
    return predicate_name(["be", content_word(Tree("JJ", participle.children))])


def modified_noun(nodes: Sequence[Tree]) -> Derivation:
    """Adjectives and then a noun. A compound such as "soil erosion" is one predicate."""
    start = len(nodes)
    while start and _is_nominal(nodes[start - 1]):
        start -= 1
    before = nodes[:start]
    if start == len(nodes):
        raise unexpected(nodes[-1])
    if possessive := next((x for x in before if x.tags[-1:] == ["POS"]), None):
        raise outside("a possessive", possessive)
    if listed := coordination(before):
        properties = [listed.of([adjective(conjunct) for conjunct in listed.conjuncts])]
    else:
        properties = [adjective(node) for node in before if node.label != ","]
    leaves = [x for node in nodes[start:] for x in node.subtrees() if x.is_preterminal]
    name = predicate_name(
        [*(leaf.words[0].lower() for leaf in leaves[:-1]), content_word(leaves[-1])]
    )
    noun = Derivation(" ".join(leaf.words[0] for leaf in leaves), lexicon.relation([name]))
    for quality in reversed(properties):
        attribute = joined(lexicon.INTERSECT(quality.term), *quality.parts, phrase=quality.phrase)
        if quality.parts:
            note = f"{quality.phrase!r} describes each one, not different ones"
            attribute = dataclasses.replace(attribute, assumption=note)
        noun = combine(attribute, noun)
    return noun


def _is_nominal(node: Tree) -> bool:
    is_word = node.is_preterminal or (node.label == "NML" and bool(node.tags))
    return is_word and all(tag in NOUN_TAGS for tag in node.tags)
