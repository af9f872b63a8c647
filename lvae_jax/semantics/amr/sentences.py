"""What holds for a sentence as a whole: its mood, its opening word and its pronouns."""

from collections.abc import Sequence

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.lexicon import PRONOUNS
from lvae_jax.semantics.amr.phrases import Meaning, Phrase

_OPENERS = {
    "and": ("and", "op2"),
    **dict.fromkeys(("but", "yet", "however"), ("contrast-01", "ARG2")),
    **dict.fromkeys(("so", "therefore", "thus"), ("cause-01", "ARG1")),
    **dict.fromkeys(("perhaps", "maybe"), ("possible-01", "ARG1")),
    "for": ("cause-01", "ARG0"),
}


def opener_of(phrase: Phrase, children: Sequence[Phrase]) -> Phrase | None:
    """A first word such as "but" or "perhaps", which takes the whole clause as its argument."""
    spoken = [child for child in children if child.meaning or child.is_a("CC", "IN")]
    if len(spoken) < 2 or phrase.is_a("VP") or spoken[0].end - spoken[0].start != 1:
        return None
    return spoken[0] if spoken[0].first_leaf.lemma in _OPENERS else None


def with_opener(meaning: Meaning, opener: Phrase) -> Meaning:
    name, role = _OPENERS[opener.first_leaf.lemma]
    opener.meaning = opener.first_leaf.meaning = None
    return Meaning(meaning.top.under(name, role), meaning.heads)


def mark_mood(
    phrase: Phrase, meaning: Meaning, leaves: Sequence[Phrase], pronouns: list[Concept]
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


def _is_yes_or_no_question(phrase: Phrase, leaves: Sequence[Phrase]) -> bool:
    if phrase.label != "SQ" and not any(child.word == "?" for child in phrase.children):
        return False
    whole = phrase.parent if phrase.parent and phrase.parent.is_a("SBARQ", "SQ") else phrase
    concepts = (leaf.meaning.top for leaf in leaves[whole.start : whole.end] if leaf.meaning)
    return all(concept.name != "amr-unknown" for concept in concepts)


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


def merge_pronouns(pronouns: Sequence[Concept]) -> None:
    """Within a sentence, forms of one pronoun are taken to mean one thing."""
    known: dict[str, Concept] = {}
    for concept in pronouns:
        concept.merge_into(known.setdefault(concept.name, concept))
