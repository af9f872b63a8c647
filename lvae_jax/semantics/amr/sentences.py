"""What holds for a sentence as a whole: its mood, its opening word and its pronouns."""

from collections.abc import Sequence

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.lexicon import PRONOUNS
from lvae_jax.semantics.amr.phrases import Meaning, Phrase

_OPENERS = {"but": ("contrast-01", "ARG2"), "yet": ("contrast-01", "ARG2"), "and": ("and", "op2")}


def with_opener(meaning: Meaning, children: Sequence[Phrase]) -> Meaning:
    """An opening "and" or "but" joins the clause to one that is not there."""
    opener = next((child for child in children if child.meaning or child.is_a("CC")), None)
    if not opener or not opener.is_a("CC") or opener.lemma not in _OPENERS:
        return meaning
    name, role = _OPENERS[opener.lemma]
    return Meaning(Concept(name).add(role, meaning.top), meaning.heads)


def mark_mood(phrase: Phrase, meaning: Meaning, pronouns: list[tuple[int, Concept]]) -> None:
    """Marks questions without a question word, and commands, which gain a "you"."""
    if phrase.label == "SQ" and not (phrase.parent and phrase.parent.is_a("SBARQ", "SQ")):
        meaning.top.set("mode", "interrogative")
    elif _is_command(phrase):
        you = Concept("you")
        pronouns.append((phrase.start, you))
        for verb in meaning.heads:
            verb.set("mode", "imperative")
            if not verb.has(verb.subject_role):
                verb.add(verb.subject_role, you)


def _is_command(phrase: Phrase) -> bool:
    labels = [child.label for child in phrase.children]
    if phrase.label != "S" or "VP" not in labels or "NP" in labels:
        return False
    above = phrase.parent or phrase
    is_quoted = any(child.is_a("``", "''", ":", ",") for child in above.children)
    stands_alone = above.label in ("TOP", "S", "SINV", "FRAG") or (above.is_a("VP") and is_quoted)
    return stands_alone and phrase.children[labels.index("VP")].first_leaf.label == "VB"


def pronoun_of(leaf: Phrase) -> Concept | None:
    is_pronoun = leaf.is_a("PRP") and leaf.lemma in PRONOUNS
    return leaf.meaning.top if is_pronoun and leaf.meaning else None


def merge_pronouns(pronouns: Sequence[tuple[int, Concept]]) -> None:
    """Within a sentence, forms of one pronoun are taken to mean one thing."""
    known: dict[str, Concept] = {}
    for _, concept in pronouns:
        concept.merge_into(known.setdefault(concept.name, concept))
