import itertools
import random
from types import SimpleNamespace

import pytest

from lvae_jax.semantics import World
from lvae_jax.semantics.logic.terms import PROPERTY, QUANTIFIER, TRUTH
from tests.semantics.logic.sentences import logic

ENTITIES = ["Ann", "Bo", "Cy"]
PROPERTIES = ["Bee", "Ant", "Red", "Small", "Hum", "Sting", "Person", "BeSeen"]
RELATIONS = ["See", "In", "HumIn", "AfraidOf", "BeSeenBy"]


def random_facts(rng):
    pairs = list(itertools.product(ENTITIES, repeat=2))
    facts = {name: {x for x in ENTITIES if rng.random() < 0.5} for name in PROPERTIES}
    return facts | {name: {x for x in pairs if rng.random() < 0.5} for name in RELATIONS}


def to(relation, objects):
    """Whatever stands in the relation to one of the objects."""
    return {a for a, b in relation if b in objects}


def by(relation, subjects):
    return {b for a, b in relation if a in subjects}


# Each condition is set theory over the facts `w`, and over the facts `v` of one alternative.
TRUTH_CONDITIONS = {
    "(NP Ann) (VP hums)": lambda w, v: "Ann" in w.Hum,
    "(NP Ann) (VP sees (NP Bo))": lambda w, v: ("Ann", "Bo") in w.See,
    "(NP a bee) (VP hums)": lambda w, v: w.Bee & w.Hum,
    "(NP some bees) (VP hum)": lambda w, v: w.Bee & w.Hum,
    "(NP each bee) (VP hums)": lambda w, v: w.Bee <= w.Hum,
    "(NP all bees) (VP hum)": lambda w, v: w.Bee <= w.Hum,
    "(NP no bee) (VP hums)": lambda w, v: not w.Bee & w.Hum,
    "(NP the bee) (VP hums)": lambda w, v: len(w.Bee) == 1 and w.Bee <= w.Hum,
    "(NP the bees) (VP hum)": lambda w, v: w.Bee and w.Bee <= w.Hum,
    "(NP bees) (VP see (NP ants))": lambda w, v: w.Bee <= to(w.See, w.Ant),
    "(NP bees) (VP hummed)": lambda w, v: w.Bee & w.Hum,
    "(NP bees) (VP are (VP humming))": lambda w, v: w.Bee & w.Hum,
    "(NP everyone) (VP sees (NP nothing))": lambda w, v: not w.Person & to(w.See, ENTITIES),
    "(NP every bee) (VP sees (NP an ant))": lambda w, v: w.Bee <= to(w.See, w.Ant),
    "(NP a bee) (VP sees (NP every ant))": lambda w, v: any(w.Ant <= by(w.See, {x}) for x in w.Bee),
    "(NP Ann) (VP is (NP a red bee))": lambda w, v: "Ann" in w.Red & w.Bee,
    "(NP Ann) (VP is (NP the bee))": lambda w, v: w.Bee == {"Ann"},
    "(NP the bee) (VP is not (NP Ann))": lambda w, v: w.Bee in ({"Bo"}, {"Cy"}),
    "(NP bees) (VP are (NP (NP a kind) (PP of (NP ant))))": lambda w, v: w.Bee <= w.Ant,
    "(NP bees) (VP are not (ADJP red))": lambda w, v: not w.Bee & w.Red,
    "(NP Ann) (VP does n't (VP see2 (NP a bee)))": lambda w, v: "Ann" not in to(w.See, w.Bee),
    "(NP Ann) (VP has (VP seen (NP Bo)))": lambda w, v: ("Ann", "Bo") in w.See,
    "(NP Ann) (VP was (VP seen (PP by (NP Bo))))": lambda w, v: ("Ann", "Bo") in w.BeSeenBy,
    "(NP a seen bee) (VP hums)": lambda w, v: w.BeSeen & w.Bee & w.Hum,
    "(S (NP Ann) (VP hums)) , but (S (NP Bo) (VP stings))": (
        lambda w, v: "Ann" in w.Hum and "Bo" in w.Sting
    ),
    "(NP every bee) (VP (VP hums) or (VP stings))": lambda w, v: w.Bee <= w.Hum | w.Sting,
    "(NP a bee) (VP hums and stings)": lambda w, v: w.Bee & w.Hum & w.Sting,
    "(NP Ann) (VP neither (VP hums) nor (VP stings))": lambda w, v: "Ann" not in w.Hum | w.Sting,
    "(NP Ann and Bo) (VP see (NP an ant))": lambda w, v: {"Ann", "Bo"} <= to(w.See, w.Ant),
    "(NP (NP Ann) , (NP Bo) or (NP an ant)) (VP hums)": lambda w, v: {"Ann", "Bo", *w.Ant} & w.Hum,
    "(NP neither bees nor ants) (VP hum)": lambda w, v: not (w.Bee | w.Ant) & w.Hum,
    "(NP bees and ants) (VP hum)": lambda w, v: w.Bee | w.Ant <= w.Hum,
    "(NP every bee and ant) (VP hums)": lambda w, v: w.Bee | w.Ant <= w.Hum,
    "(NP every bee or ant) (VP hums)": lambda w, v: w.Bee | w.Ant <= w.Hum,
    "(NP no bee or ant) (VP hums)": lambda w, v: not (w.Bee | w.Ant) & w.Hum,
    "(NP the bees and ant) (VP hum)": (
        lambda w, v: w.Bee and len(w.Ant) == 1 and w.Bee | w.Ant <= w.Hum
    ),
    "(NP every red or small bee) (VP hums)": lambda w, v: (w.Red | w.Small) & w.Bee <= w.Hum,
    "(NP a bee) (VP is (ADJP red and small))": lambda w, v: w.Bee & w.Red & w.Small,
    "(NP (NP every bee) (SBAR (WHNP that) (S (VP sees (NP an ant))))) (VP hums)": (
        lambda w, v: w.Bee & to(w.See, w.Ant) <= w.Hum
    ),
    "(NP (NP every bee) (SBAR (WHNP that) (S (NP an ant) (VP sees)))) (VP hums)": (
        lambda w, v: w.Bee & by(w.See, w.Ant) <= w.Hum
    ),
    "(NP (NP a bee) (SBAR (WHNP which) (S (NP Ann) (VP does not (VP see2))))) (VP hums)": (
        lambda w, v: (w.Bee - by(w.See, {"Ann"})) & w.Hum
    ),
    "(NP (NP a bee) (SBAR (WHNP that) (S (NP Ann) (VP is (ADJP afraid (PP of)))))) (VP hums)": (
        lambda w, v: w.Bee & by(w.AfraidOf, {"Ann"}) & w.Hum
    ),
    "(NP (NP a bee) (SBAR (WHNP that) (S (NP (NP ants) (SBAR (WHNP that) (S (NP Bo) (VP sees))))"
    " (VP see)))) (VP hums)": lambda w, v: w.Bee & by(w.See, w.Ant & by(w.See, {"Bo"})) & w.Hum,
    "(NP (NP no bee) (PP in (NP Bo))) (VP hums)": lambda w, v: not w.Bee & to(w.In, {"Bo"}) & w.Hum,
    "(NP bees) (VP hum (PP in (NP an ant)))": lambda w, v: w.Bee <= to(w.HumIn, w.Ant),
    "(NP Ann) (VP is (PP in (NP a bee)))": lambda w, v: "Ann" in to(w.In, w.Bee),
    "(NP every bee) (VP can (VP hum2))": lambda w, v: w.Bee <= w.Hum | v.Hum,
    "(NP Ann) (VP ca n't (VP hum2))": lambda w, v: "Ann" not in w.Hum | v.Hum,
    "(NP Ann) (VP may not (VP hum2))": lambda w, v: "Ann" not in w.Hum & v.Hum,
    "(NP Ann) (VP will not (VP hum2))": lambda w, v: "Ann" not in w.Hum,
}


@pytest.mark.parametrize("clause", TRUTH_CONDITIONS)
def test_a_sentence_is_true_exactly_when_set_theory_says_so(clause):
    formula, rng, seen = logic(f"(TOP (S {clause} .))").montague, random.Random(1), set()
    for _ in range(40):
        facts, other = random_facts(rng), random_facts(rng)
        expected = TRUTH_CONDITIONS[clause](SimpleNamespace(**facts), SimpleNamespace(**other))
        assert World(ENTITIES, facts, alternatives=[other]).satisfies(formula) == bool(expected)
        seen.add(bool(expected))
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ("(NP it) (VP hums)", "a pronoun: 'it'"),
        ("(NP two bees) (VP hum)", "a number: 'two'"),
        ("(NP any bee) (VP hums)", "a determiner with no rule: 'any'"),
        ("(NP (NP Ann 's) bee) (VP hums)", "a possessive"),
        ("(NP Ann) (VP hums (ADVP loudly))", "an adverb: 'loudly'"),
        ("(NP Ann) (VP hums) ?", "a question"),
        ("(VP hum2)", "an imperative"),
        ("(NP Ann) (VP must (VP hum2))", "a modal other than"),
        ("(NP Ann) (VP does not)", "its verb left out"),
        ("(NP Ann) (VP does not (VP see2 (NP some bee)))", "'some' after a negation"),
        ("(NP Ann) (VP is (ADJP smaller))", "a comparative"),
        ("(NP a former bee) (VP hums)", "does not simply narrow its noun: 'former'"),
        ("(NP an alleged bee) (VP hums)", "does not simply narrow its noun: 'alleged'"),
        ("(NP bees) (VP need (NP honey))", "need not exist: 'need'"),
        ("(NP Ann and Bo) (VP meet)", "only of a group"),
        ("(NP (NP a lot) (PP of (NP bees))) (VP hum)", "a noun of quantity"),
        ("(NP Ann) (VP hums (NP every day))", "may be an adverbial"),
        ("(NP Ann) (VP hums (PP without (NP honey)))", "a preposition"),
        ("(NP Ann) (VP hums (PP in))", "a preposition without one"),
        ("(NP every fly2) (VP flies)", "two parts of speech"),
        ("(NP red bees and ants) (VP hum)", "a coordination with shared"),
        ("(NP Ann and Bo or BRCA2) (VP hum)", "different conjunctions"),
        ("(NP (NP bees) , (SBAR (WHNP which) (S (VP hum))) ,) (VP sting)", "set off by commas"),
        ("(NP (NP the day) (SBAR (WHNP that) (S (NP Ann) (VP hummed)))) (VP hums)", "gap"),
        ("(NP (NP a bee) (SBAR (WHNP that) (S (NP Ann) (VP sees (NP Bo))))) (VP hums)", "gap"),
        ("(NP Ann) (VP says (SBAR that2 (S (NP Bo) (VP hums))))", "a subordinate clause"),
    ],
)
def test_outside_the_fragment_it_names_the_construction(clause, reason):
    result = logic(f"(S {clause})")
    assert result.montague is result.derivation is None
    assert reason in result.outside_fragment
    assert reason in str(result)


def test_the_derivation_keeps_each_step():
    steps = logic("(S (NP every bee) (VP hums))").derivation.steps()
    assert [(step.phrase, str(step.term), step.type) for step in steps][1:] == [
        ("bee", "λx.Bee(x)", PROPERTY),
        ("every bee", "λP.∀x(Bee(x) → P(x))", QUANTIFIER),
        ("hums", "λx.Hum(x)", PROPERTY),
        ("every bee hums", "∀x(Bee(x) → Hum(x))", TRUTH),
    ]


def test_a_chosen_reading_is_stated():
    result = logic(
        "(S (NP (NP loss) (PP of (NP BRCA2)))"
        " (VP may (VP cause (NP increased genomic instability))))"
    )
    assert str(result.montague) == (
        "∀x((Loss(x) ∧ Of(x, BRCA2)) → "
        "◇∃y(Instability(y) ∧ Genomic(y) ∧ BeIncreased(y) ∧ Cause(x, y)))"
    )
    assert result.assumptions[0] == "'loss of BRCA2' means all loss of BRCA2"
    assert result.assumptions[0] in str(result)
    assert "at least one" in logic("(S (NP a bee) (VP hums))").assumptions[0]
    assert logic("(S (NP every bee) (VP hums))").assumptions == []
