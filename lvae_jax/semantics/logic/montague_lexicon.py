"""The lexicon of the Montague fragment: words as lambda terms, and the words that it refuses."""

from collections.abc import Sequence

from lvae_jax.semantics.logic.terms import (
    AND,
    ENTITY,
    EQUALS,
    EXISTS,
    FOR_ALL,
    IFF,
    IMPLIES,
    LAMBDA,
    NOT,
    PROPERTY,
    QUANTIFIER,
    LambdaTerm,
    Variable,
    atom,
    bind,
    operate,
)
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_X, _Y = Variable("x", ENTITY), Variable("y", ENTITY)
_P, _Q = Variable("P", PROPERTY), Variable("Q", PROPERTY)
_O = Variable("O", QUANTIFIER)

_SOME = bind(EXISTS, [_X], operate(AND, _P(_X), _Q(_X)))
_EVERY = bind(FOR_ALL, [_X], operate(IMPLIES, _P(_X), _Q(_X)))
_ONLY_X = bind(FOR_ALL, [_Y], operate(IFF, _P(_Y), operate(EQUALS, _Y, _X)))

SOME = bind(LAMBDA, [_P, _Q], _SOME)
EVERY = bind(LAMBDA, [_P, _Q], _EVERY)
NO = bind(LAMBDA, [_P, _Q], operate(NOT, _SOME))
THE = bind(LAMBDA, [_P, _Q], bind(EXISTS, [_X], operate(AND, _ONLY_X, _Q(_X))))
"""Russell's: there is exactly one."""
THE_PLURAL = bind(LAMBDA, [_P, _Q], operate(AND, bind(EXISTS, [_X], _P(_X)), _EVERY))
DETERMINERS = {
    **dict.fromkeys(("a", "an", "some"), SOME),
    **dict.fromkeys(("every", "each", "all", "all the"), EVERY),
    "no": NO,
    "the": THE,
}

THING = bind(LAMBDA, [_X], operate(EQUALS, _X, _X))
VACUOUS = bind(LAMBDA, [_P], _P)
"""Of words that carry nothing but tense or grammar: the "is" of "is red", the "do" of "do not"."""
IS_IDENTICAL = bind(LAMBDA, [_O, _X], _O(bind(LAMBDA, [_Y], operate(EQUALS, _X, _Y))))
INTERSECT = bind(LAMBDA, [_Q, _P, _X], operate(AND, _P(_X), _Q(_X)))
"""Turns a property into a modifier of nouns."""

GAP = Variable("g", ENTITY)
"""The missing object of a relative clause."""

# Trees without function tags bracket "left yesterday" just as they do "left town".
_ADVERBIAL_NOUNS = word_set(
    "afternoon day evening friday home hour minute monday month morning night saturday second "
    "spring summer sunday thursday time today tomorrow tonight tuesday way wednesday week weekend "
    "winter year yesterday"
)
_CLAUSE_TAKING_NOUNS = word_set("belief chance claim evidence fact idea place reason sign theory")


def individual(name: LambdaTerm) -> LambdaTerm:
    """The properties that one entity has, which is what a proper name means."""
    return bind(LAMBDA, [_P], _P(name))


def modifier(operator: str) -> LambdaTerm:
    """`not` or `may` as a function on verb phrases."""
    return bind(LAMBDA, [_P, _X], operate(operator, _P(_X)))


def relation(names: Sequence[str], objects: int = 0, connective: str = AND) -> LambdaTerm:
    """`λO.λx.O(λy.Eat(x, y))`: takes each object's quantifier in turn, and then the subject.

    Several names make one relation, as in "makes and eats".
    """
    quantifiers = [Variable(f"O{index}", QUANTIFIER) for index in range(objects)]
    places = [Variable(f"y{index}", ENTITY) for index in range(objects)]
    body = operate(connective, *(atom(name, _X, *places) for name in names))
    for quantifier, place in zip(reversed(quantifiers), reversed(places), strict=True):
        body = quantifier(bind(LAMBDA, [place], body))
    return bind(LAMBDA, [*quantifiers, _X], body)


class OutsideFragment(Exception):
    """Its message names the construction."""


def _word_classes(groups: dict[str, str]) -> dict[str, str]:
    return {word: kind for kind, words in groups.items() for word in words.split()}


_ADJECTIVES = _word_classes(
    {
        "an adjective that does not simply narrow its noun": (
            "alleged apparent artificial average certain counterfeit current entire fake false "
            "final first former future imaginary impossible last likely main mere next only other "
            "own past possible potential previous probable second so-called such supposed third "
            "unlikely whole would-be"
        ),
        "a word of quantity": "enough few fewer little many much multiple numerous several various",
        "an adjective that relates things to each other": (
            "alike different equal identical opposite parallel same separate similar"
        ),
        "an adjective that holds of kinds": "abundant common extinct rare scarce widespread",
    }
)
_NOUNS = _word_classes(
    {
        "a noun of quantity": (
            "amount bit bunch couple dozen half hundred lack lot majority million none number "
            "percent plenty rest thousand ton variety"
        ),
        "a noun for kinds, other than in 'a kind of'": "kind sort type",
        "a word that depends on negation": "anybody anyone anything",
        "a pronoun": "one other",
    }
)
_VERBS = _word_classes(
    {
        "a verb whose object need not exist": (
            "avoid await demand deserve desire expect fear hope imagine lack look miss need owe "
            "plan prefer prevent promise require resemble search seek wait want wish"
        ),
        "a linking verb other than 'be'": "appear become remain seem",
        "a verb of naming or meaning": "call consider mean name",
        "a verb that may hold only of a group": "collide combine differ disperse gather meet mix",
    }
)
_PREPOSITIONS = _word_classes(
    {
        "a preposition that does not relate two individuals": (
            "among amongst as besides between but despite except instead like per than unlike "
            "versus without"
        )
    }
)
_BY_TAG = {"JJ": _ADJECTIVES, "NN": _NOUNS, "VB": _VERBS, "IN": _PREPOSITIONS}

_CONSTRUCTIONS = _word_classes(
    {
        "a possessive": "POS PRP$ WP$",
        "a pronoun": "PRP",
        "a number": "CD QP $",
        "an adverb": "RB RBR RBS ADVP",
        "a comparative or superlative": "JJR JJS",
        "a subordinate clause": "SBAR S",
        "an infinitive": "TO",
        "a question": "SQ SBARQ",
        "an inverted clause": "SINV",
        "existential 'there'": "EX",
        "a participle or verb phrase in this position": "VBG VBN VP RRC",
        "a verb outside a verb phrase": "VB VBD VBP VBZ MD",
        "a parenthesis": "PRN -LRB- -RRB-",
        "a prepositional phrase in this position": "PP IN",
        "an adjective in this position": "ADJP JJ",
        "a noun phrase in this position": "NP NML NN NNS NNP NNPS",
        "a determiner in this position": "DT PDT",
        "a coordination of this shape": "CC CONJP UCP",
        "an interjection": "INTJ UH",
        "punctuation inside a clause": ", : . `` '' HYPH NFP",
    }
)


def outside_fragment(construction: str, *nodes: Tree) -> OutsideFragment:
    words = [word for node in nodes for word in node.words]
    quoted = " ".join(words[:6])[:60] + " ..." * (len(words) > 6)
    return OutsideFragment(f"{construction}: {quoted!r}" if words else construction)


def unexpected(node: Tree) -> OutsideFragment:
    """For a node that no rule has a place for."""
    return outside_fragment(
        _CONSTRUCTIONS.get(node.label, f"a phrase labelled {node.label[:20]}"), node
    )


def word_of(node: Tree) -> str:
    """The dictionary form of a preterminal's word in lower case; empty for a phrase."""
    return lemma(str(node.children[0]), node.label).lower() if node.is_preterminal else ""


def content_word(node: Tree) -> str:
    """The dictionary form, unless treating the word like the rest of its class would be wrong."""
    if not node.is_preterminal:
        raise unexpected(node)
    word = word_of(node)
    if not node.label.startswith("NNP") and (kind := _BY_TAG.get(node.label[:2], {}).get(word)):
        raise outside_fragment(kind, node)
    return lemma(node.words[0], node.label)


def check_object(noun_phrase: Tree) -> None:
    if _head_word(noun_phrase) in _ADVERBIAL_NOUNS:
        raise outside_fragment("a noun phrase that may be an adverbial", noun_phrase)


def check_modifiers(noun_phrase: Tree, modifiers: Sequence[Tree]) -> None:
    """Refuses "the day that Mary left", where no object is missing."""
    if _head_word(noun_phrase) in _ADVERBIAL_NOUNS | _CLAUSE_TAKING_NOUNS:
        for clause in (x.branches[-1] for x in modifiers if x.label == "SBAR" and x.branches):
            if any(x.label == "NP" for x in clause.branches):
                raise outside_fragment(
                    "a relative clause whose gap is unclear", noun_phrase, *modifiers
                )


def _head_word(phrase: Tree) -> str:
    while phrase.branches:
        phrase = phrase.branches[0 if phrase.branches[0].label == "NP" else -1]
    return word_of(phrase)


def check_word_classes(leaves: Sequence[Tree]) -> None:
    """Refuses "every fly flies", where noun and verb would be one predicate."""
    classes: dict[str, str] = {}
    for leaf in leaves:
        word_class = leaf.label[:2]
        if word_class in _BY_TAG and classes.setdefault(word_of(leaf), word_class) != word_class:
            raise outside_fragment("one word as two parts of speech", leaf)
