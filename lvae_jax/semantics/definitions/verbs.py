"""A verb's gloss: the verbs that are its supertypes, their particles, and how it is done."""

from lvae_jax.semantics.definitions.differentiae import differentiae
from lvae_jax.semantics.definitions.gloss import Labelled, Word, Words, leading
from lvae_jax.semantics.morphology import is_listed

_PARTICLES = "up|down|out|off|away|back|apart|together|over|around|forth"

# In a gloss these seldom follow a singular noun that has no article.
_AFTER_A_VERB = "an?|the|to|or|with|in|into|by|on|as|under|more|,"


def is_verb_gloss(words: Words) -> bool:
    """A parser that expects sentences often takes the bare verb for a noun or an adjective."""
    verb, *after = words[_verb_position(words) :]
    if not is_listed(verb.lower, "VB"):
        return verb.tag in ("VB", "VBP") and not is_listed(verb.lower, "NN")
    if verb.is_a("VB") or not (is_listed(verb.lower, "NN") or is_listed(verb.lower, "JJ")):
        return True
    if not after or leading(_AFTER_A_VERB, after):
        return not verb.is_a("JJ") or bool(leading("an?|the", after))
    return after[0].is_a("DT", "PRP", "RP", "RB") and after[0].lower != "that"


def _verb_position(words: Words) -> int:
    position = int(words[0].lower == "to")
    position += (
        len(words) > position + 1 and words[position].is_a("RB") and words[position + 1].is_a("VB")
    )
    return min(position, len(words) - 1)


def verb_gloss(words: Words) -> Labelled:
    position = _verb_position(words)
    if position and words[position - 1].is_a("RB"):
        yield words[position - 1 : position], "differentia-quality"
    rest = words[position:]
    while True:
        length = 1 + _is_particle(rest[1:])
        yield rest[:length], "supertype"
        rest = rest[length:]
        separator = leading("(, )?(or|and)|,", rest)
        if not separator or separator == len(rest) or not _is_bare_verb(rest[separator]):
            break
        rest = rest[separator:]
    if particle := _detached_particle(rest):
        yield from differentiae(rest[:particle], of_a_verb=True)
        yield rest[particle : particle + 1], "supertype-particle"
        rest = rest[particle + 1 :]
    yield from differentiae(rest, of_a_verb=True)


def _is_bare_verb(word: Word) -> bool:
    return word.tag in ("VB", "VBP") or is_listed(word.lower, "VB")


def _is_particle(words: Words) -> bool:
    if not words or leading("out of", words):
        return False
    return words[0].is_a("RP") or bool(leading(_PARTICLES, words) and not words[0].is_a("IN"))


def _detached_particle(rest: Words) -> int:
    """Where a particle follows the verb's object, as in "lift something up"; else 0."""
    for index, word in enumerate(rest):
        if index and _is_particle(rest[index : index + 2]):
            return index
        if not word.is_a("NN", "DT", "JJ", "PRP", "POS"):
            break
    return 0
