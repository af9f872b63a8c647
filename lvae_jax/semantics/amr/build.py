"""An AMR graph from a sentence's tree and semantic roles.

The tree gives a connected graph, phrase by phrase from the words up. The frames then correct its
roles and add the arguments that several predicates share.
"""

import itertools

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.amr import adjuncts, nominals, sentences
from lvae_jax.semantics.amr.clauses import clause
from lvae_jax.semantics.amr.coordination import with_conjuncts_joined, with_contrasts_negated
from lvae_jax.semantics.amr.draft import Concept, finished
from lvae_jax.semantics.amr.frames import apply_frame
from lvae_jax.semantics.amr.graph import Amr
from lvae_jax.semantics.amr.lexicon import fixed_expression, word_meaning
from lvae_jax.semantics.amr.phrases import Meaning, Phrase, phrases_of
from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.trees import Tree

_CLAUSES = frozenset({"S", "SQ", "SINV", "SBARQ", "VP", "FRAG", "TOP"})


def amr_of(roles: Roles, tree: Tree) -> Amr:
    """One connected graph; `(a / amr-empty)` if no word has a meaning of its own."""
    phrases = phrases_of(tree)
    leaves = [phrase for phrase in phrases if phrase.word]
    if len(leaves) != len(roles.words):
        raise InputError(f"the tree has {len(leaves)} words but the roles {len(roles.words)}")
    pronouns: list[Concept] = []
    for leaf, following in itertools.pairwise(leaves):
        if (leaf.lemma, following.lemma) == ("not", "only"):  # which denies nothing
            leaf.lemma, following.lemma = "", "not-only"
    for phrase in phrases:
        if phrase.word:
            phrase.meaning = nominals.range_in_one_word(phrase) or word_meaning(phrase)
        else:
            phrase.meaning = _phrase_meaning(phrase)
        if pronoun := sentences.pronoun_of(phrase):
            pronouns.append(pronoun)
        if phrase.meaning:
            sentences.mark_mood(phrase, phrase.meaning, leaves, pronouns)
    whole = phrases[-1].meaning
    for frame in roles:
        apply_frame(frame, leaves[frame.predicate], phrases)
    sentences.merge_pronouns(pronouns)
    return finished(whole.top if whole else Concept("amr-empty"))


def _phrase_meaning(phrase: Phrase) -> Meaning | None:
    if expression := fixed_expression(phrase):
        return expression
    if phrase.is_a("QP"):
        return nominals.quantity_phrase(phrase)
    if len(phrase.children) > 1 and (number := nominals.number(phrase.children)):
        return number
    children = with_conjuncts_joined(nominals.with_names_joined(phrase.children))
    if phrase.label not in _CLAUSES:
        children = with_contrasts_negated(children)
    if phrase.label in _CLAUSES:
        opener = sentences.opener_of(phrase, children)
        meaning = clause(phrase, [child for child in children if child is not opener])
        return sentences.with_opener(meaning, opener) if meaning and opener else meaning
    if phrase.is_a("NP", "NML", "WHNP", "INTJ"):
        return nominals.noun_phrase(children)
    if phrase.is_a("PP", "WHPP"):
        return adjuncts.with_negated_link(children, adjuncts.prepositional_phrase(phrase, children))
    if phrase.is_a("SBAR"):
        return adjuncts.with_negated_link(children, adjuncts.subordinate_clause(phrase, children))
    return adjuncts.plain_phrase(children)
