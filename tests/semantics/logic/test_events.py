import itertools
import random

import pytest

from lvae_jax.semantics import World
from lvae_jax.semantics.logic.events import to_davidsonian, to_neo_davidsonian
from lvae_jax.semantics.logic.terms import OR
from tests.semantics.logic.sentences import logic

HIVES = "(S (NP bees) (VP make (NP honey) (PP in (NP hives))))"
CASES = {
    "∃e(Make(e, bees, honey) ∧ Location(e, hives))": (HIVES, "ARG0 V ARG1 M-LOC M-LOC"),
    "∃e(Hum(e, bees) ∧ Location(e, under_hives))": (
        "(S (NP bees) (VP hum (PP under (NP hives))))",
        "ARG0 V M-LOC M-LOC",
    ),
    "∃e(Melt(e, _, honey))": ("(S (NP honey) (VP melts))", "ARG1 V"),
    "∃e(See(e, Bo, Ann))": (
        "(S (NP Ann) (VP was (VP seen (PP by (NP Bo)))))",
        "O V O O O",
        "ARG1 O V ARG0 ARG0",
    ),
    "¬∃e(Hum(e, Ann) ∧ Possible(e))": ("(S (NP Ann) (VP ca n't (VP hum2)))", "ARG0 M-MOD M-NEG V"),
    "∃e(Hum(e, Ann) ∧ Modal(e, must))": ("(S (NP Ann) (VP must (VP hum2)))", "ARG0 M-MOD V"),
    "∃e(PickUp(e, bees, honey))": ("(S (NP bees) (VP pick (NP honey) up))", "ARG0 V ARG1 C-V"),
    "∃e(Melt(e, _, honey_of_bees))": (
        "(S (NP honey) (VP melts (PP of (NP bees))))",
        "ARG1 V C-ARG1 C-ARG1",
    ),
    "∃e(See(e, Ann, bees) ∧ Theme(e, ants))": (
        "(S (NP Ann) (VP sees (NP bees) , (NP ants)))",
        "ARG0 V ARG1 O ARG1",
    ),
    "∃e1(Sting(e1, bees_that_hum) ∧ ∃e2(Hum(e2, bees)))": (
        "(S (NP (NP bees) (SBAR (WHNP that) (S (VP hum)))) (VP sting))",
        "ARG0 R-ARG0 V O",
        "ARG0 ARG0 ARG0 V",
    ),
    "∃e1(Say(e1, Ann, ¬∃e2(Hum(e2, ants))))": (
        "(S (NP Ann) (VP says (SBAR that2 (S (NP ants) (VP do not (VP hum2))))))",
        "ARG0 V ARG1 ARG1 ARG1 ARG1 ARG1",
        "O O O ARG0 O M-NEG V",
    ),
    "∃e1(Hum(e1, Ann) ∧ Reason(e1, Because(∃e2(Sting(e2, bees)))))": (
        "(S (NP Ann) (VP hums (SBAR because (S (NP bees) (VP sting)))))",
        "ARG0 V M-CAU M-CAU M-CAU",
        "O O O ARG0 V",
    ),
    "¬∃e2(Sting(e2, bees)) → ∃e1(Hum(e1, Ann))": (
        "(S (NP Ann) (VP hums (SBAR unless (S (NP bees) (VP sting)))))",
        "ARG0 V M-ADV M-ADV M-ADV",
        "O O O ARG0 V",
    ),
    "∃e1∃e2(Cause(e1, e2, instability) ∧ Possible(e1) ∧ Loss(e2, _, heat))": (
        "(S (NP (NP loss) (PP of (NP heat))) (VP may (VP cause (NP instability))))",
        "V ARG1 ARG1 O O O",
        "ARG0 ARG0 ARG0 M-MOD V ARG1",
    ),
    f"∃e1(Hum(e1, bees)) {OR} ∃e2(Sting(e2, bees)) {OR} ∃e3(Melt(e3, bees))": (
        "(S (NP bees) (VP hum , sting or melt))",
        "ARG0 V O O O O",
        "ARG0 O O V O O",
        "ARG0 O O O O V",
    ),
    "¬∃e1(Hum(e1, bees)) ∧ ¬∃e2(Sting(e2, bees))": (
        "(S (NP bees) (VP do not (VP hum2 or sting2)))",
        "ARG0 O M-NEG V O O",
        "ARG0 O M-NEG O O V",
    ),
    "¬∃e1(Hum(e1, Ann)) ∧ ¬∃e2(Sting(e2, Bo))": (
        "(S (S (NP Ann) (VP does n\xb4t (VP hum2))) nor (SINV does (NP Bo) (VP sting2)))",
        "ARG0 O M-NEG V O O O O",
        "O O O O M-DIS O ARG0 V",
    ),
    "¬∃e(Hum(e, Ann))": ("(S (NP Ann) (VP is not going to (VP hum2)))", "ARG0 O O O O V"),
    "¬¬∃e(Hum(e, Ann))": ("(S (NP Ann) never (VP does not (VP hum2)))", "ARG0 M-NEG O M-NEG V"),
    "∃e1(Want(e1, bees, ¬∃e2(Hum(e2, bees))))": (
        "(S (NP bees) (VP want (S not to (VP hum2))))",
        "ARG0 V M-NEG ARG1 ARG1",
        "ARG0 O O O V",
    ),
    "∃e(Hum(e, bees) ∧ Adverbial(e, not))": ("(S (NP bees) not only (VP hum))", "ARG0 M-NEG O V"),
    "∃e(See(e, 5_-_10_bees, Ann) ∧ Location(e, under_-5))": (
        "(S (NP 5 - 10 bees) (VP see (NP Ann) (PP under (NP \u22125))))",
        "ARG0 ARG0 ARG0 ARG0 V ARG1 M-LOC M-LOC",
    ),
    "¬∃e(Afraid(e, Ann) ∧ Location(e, hives))": (
        "(S (NP Ann) (VP is not (ADJP afraid) (PP in (NP hives))))",
        "ARG1 V M-NEG ARG2 M-LOC M-LOC",
        "ARG0 O M-NEG V O O",
    ),
    "¬∃e1∃e2(Make(e1, bees, e2) ∧ Loss(e2, bees))": (
        "(S (NP bees) (VP do not (VP make2 (NP a loss))))",
        "ARG0 O M-NEG V ARG1 ARG1",
        "ARG0 O M-NEG O O V",
    ),
}


@pytest.mark.parametrize("expected", CASES)
def test_frames_become_formulas_that_convert_both_ways(expected):
    result = logic(*CASES[expected])
    assert str(result.davidsonian) == expected
    assert to_neo_davidsonian(result.davidsonian) == result.neo_davidsonian
    assert to_davidsonian(result.neo_davidsonian) == result.davidsonian


def test_each_participant_has_its_own_conjunct():
    assert str(logic(HIVES, "ARG0 V ARG1 M-LOC M-LOC").neo_davidsonian) == (
        "∃e(Make(e) ∧ Agent(e, bees) ∧ Theme(e, honey) ∧ Location(e, hives))"
    )


def test_dropping_a_modifier_weakens_a_claim_and_strengthens_its_denial():
    brackets = "(S (NP bees) (VP do not (VP hum2 (PP in (NP hives)))))"
    full, bare, denied_full, denied_bare = (
        logic(brackets.replace(" not", word), f"ARG0 O {negation} V {place} {place}")
        for word, negation in (("", ""), (" not", "M-NEG"))
        for place in ("M-LOC", "O")
    )
    rng, things, seen = random.Random(0), ["bees", "hives"], set()
    for _ in range(40):
        log = [(event, rng.choice(things), rng.choice(things)) for event in range(2)]
        agents, places = {(e, who) for e, who, _ in log}, {(e, where) for e, _, where in log}
        facts = {"Hum": {0, 1, *agents}, "Agent": agents, "Location": places}
        world = World(things, facts, events=[0, 1])
        in_hives = any(row[1:] == ("bees", "hives") for row in log)
        at_all = any(who == "bees" for _, who, _ in log)
        for notation in ("davidsonian", "neo_davidsonian"):
            forms = (getattr(x, notation) for x in (full, bare, denied_full, denied_bare))
            assert list(map(world.satisfies, forms)) == [in_hives, at_all, not in_hives, not at_all]
        seen.add((in_hives, at_all))
    assert seen == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize(("hums", "afraid"), list(itertools.product([False, True], repeat=2)))
def test_a_negation_counts_once_and_spares_the_subjects_relative_clause(hums, afraid):
    result = logic(
        "(S (NP (NP bees) (SBAR (WHNP that) (S (VP hum)))) (VP are not (ADJP afraid)))",
        "ARG0 R-ARG0 V O O O",
        "ARG1 ARG1 ARG1 V M-NEG ARG2",
        "ARG0 ARG0 ARG0 O M-NEG V",
    )
    facts = {"Hum": {(0, "bees")} if hums else set()}
    facts["Afraid"] = {(1, "bees_that_hum")} if afraid else set()
    world = World(["bees", "bees_that_hum"], facts, events=[0, 1])
    assert world.satisfies(result.davidsonian) == (hums and not afraid)


def test_frames_that_hold_each_other_are_both_kept():
    result = logic("(S (VP hum) (VP sting))", "V ARG1", "ARG1 V")
    assert str(result.davidsonian) == "∃e1(Sting(e1, _, ∃e2(Hum(e2, _, sting))))"
