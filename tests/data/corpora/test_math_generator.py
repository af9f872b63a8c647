"""The generated mathematics splits, on a few problems of each."""

import dataclasses
import functools
import itertools
import random
import re

import pytest
import sympy
from sympy import Symbol, cos, exp, log, sin

from lvae_jax import InputError
from lvae_jax.data.corpora import math_generator, mathematics
from lvae_jax.data.corpora import math_generator as math_calculus
from lvae_jax.data.corpora.catalog import split_names
from lvae_jax.data.corpora.math_generator import DESIGNS, GREEK, LATIN, generate, latex, tree
from lvae_jax.data.example import SPLITS
from lvae_jax.data.sources import read_examples, validation_split_of
from tests.support import python

a, b, c, x = sympy.symbols("a b c x")


@functools.cache
def problems_of(split):
    return list(itertools.islice(generate(split), 8))


def expression_of(problem):
    return problem.shown.rhs if problem.shown.is_Equality else problem.shown


def tokens(text):
    return set(re.findall(r"\\[A-Za-z]+|[A-Za-z]", text))


@pytest.fixture
def no_calculus(monkeypatch):
    """For tests of which expressions are drawn, which then run in no time."""
    monkeypatch.setattr(math_generator, "_OPERATIONS", [("copying", lambda given, _: given)])


@pytest.fixture
def short_splits(monkeypatch, tmp_path):
    monkeypatch.setenv("LVAE_CACHE_DIR", str(tmp_path))
    for split, design in DESIGNS.items():
        monkeypatch.setitem(DESIGNS, split, dataclasses.replace(design, count=2))


@pytest.mark.parametrize("split", DESIGNS)
def test_results_agree_with_finite_differences(split):
    rng, step = random.Random(0), sympy.Float("1e-15", 50)
    problems = problems_of(split)
    assert [p.operation for p in problems] == ["differentiation", "integration"] * 4
    for problem in problems:
        function, slope = expression_of(problem), problem.result
        if problem.operation == "integration":
            function, slope = slope, function
        for _ in range(3):
            symbols = sorted(problem.shown.free_symbols, key=str)
            point = {symbol: sympy.Float(rng.uniform(0.5, 2), 50) for symbol in symbols}
            above, below = (
                function.xreplace(point | {problem.variable: point[problem.variable] + shift})
                for shift in (step, -step)
            )
            measured = complex((above - below) / (2 * step))
            assert measured == pytest.approx(complex(slope.xreplace(point)), rel=1e-9), problem


@pytest.mark.parametrize(
    ("integrand", "wanted"),
    [
        (x + sin(a * b), r"\frac{x (x + 2 \sin{(a b)})}{2}"),
        (exp(x / (a + b)), r"(a + b) e^{\frac{x}{a + b}}"),
        (log(a**x) / c, r"\frac{x^{2} \log{(a)}}{2 c}"),
        (x**a, None),  # has a case for a = -1
        (cos(a * x), None),  # and for a = 0
        (sin(a / x), None),  # a special function
        (log(sin(x) + a) ** b, None),  # no closed form
    ],
)
def test_integrals_by_hand(integrand, wanted):
    found = math_calculus.integral(integrand, x)
    assert (found if found is None else latex(found)) == wanted


def test_a_wrong_integral_is_dropped(monkeypatch):
    monkeypatch.setattr(sympy, "integrate", lambda *_, **__: a * cos(x))
    assert math_calculus.integral(-a * sin(x), x) == a * cos(x)
    assert math_calculus.integral(a * sin(x), x) is None


def test_spelling_by_hand():
    expression = (log(Symbol("rho") / a) - b) ** c
    assert latex(expression) == r"(- b + \log{(\frac{\rho}{a})})^{c}"
    assert tree(a - log(b)) == "Add(Symbol, Mul(Integer, log(Symbol)))"
    for problem in itertools.chain.from_iterable(map(problems_of, DESIGNS)):
        assert not {r"\left", r"\right"} & tokens(
            latex(problem.shown) + " " + latex(problem.result)
        )


@pytest.mark.usefixtures("no_calculus")
def test_splits_are_disjoint_and_have_their_numbers_of_variables():
    wanted = {"eval": {2, 3}, "var": {2, 3}, "easy": {1}, "eq": {2, 3}, "len": {4, 5}}
    written = []
    for split, counts in wanted.items():
        problems = list(itertools.islice(generate(split), 150))
        assert {len(expression_of(p).free_symbols) for p in problems} == counts
        assert all(p.variable in expression_of(p).free_symbols for p in problems)
        written += [latex(expression_of(p)) for p in problems]
    assert len(set(written)) == 5 * 150


@pytest.mark.usefixtures("no_calculus")
def test_easy_has_every_letter_as_a_plain_symbol():
    written = {latex(problem.shown) for problem in generate("easy")}
    assert len(written) == 192
    assert {rf"\log{{({letter})}}" for letter in "EINSQ"} | {"e^{E}", r"\sin{(I)}"} <= written


@pytest.mark.usefixtures("no_calculus")
def test_generation_ends_when_the_expressions_run_out(monkeypatch):
    monkeypatch.setitem(DESIGNS, "easy", dataclasses.replace(DESIGNS["easy"], letters="a", count=5))
    monkeypatch.setattr(math_generator, "_NAMINGS_PER_SHAPE", 1)
    assert {p.shown for p in generate("easy", {"e^{a}"})} == {sin(a), cos(a), log(a)}


def test_an_equation_has_a_fresh_symbol_and_the_plain_result():
    for problem in problems_of("eq"):
        assert problem.shown.lhs not in problem.shown.rhs.free_symbols | problem.result.free_symbols
        assert latex(problem.shown) == f"{problem.shown.lhs} = {latex(problem.shown.rhs)}"


def test_var_has_no_latin_variable():
    for problem in problems_of("var"):
        assert not tokens(latex(problem.shown) + " " + latex(problem.result)) & set(LATIN)


def test_training_has_the_latin_letters_and_none_of_the_greek(corpora):
    expressions, tasks = (
        (corpora / "math" / name / "both_tr.txt").read_text()
        for name in ("MathSymbol", "MathSymbolInf")
    )
    assert set(re.findall(r"the variable is (\S+)", expressions)) == set(LATIN)
    greek = {latex(Symbol(name)) for name in GREEK}
    assert len(greek - tokens(tasks)) == len(GREEK)


def test_a_seed_repeats_whatever_the_hash_order(monkeypatch):
    script = """
import itertools
from lvae_jax.data.corpora.math_generator import generate
print(list(itertools.islice(generate("len"), 4)))
"""
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    assert python("-c", script).strip() == str(problems_of("len")[:4])
    assert next(generate("len", seed=1)) != problems_of("len")[0]


@pytest.mark.usefixtures("short_splits")
@pytest.mark.parametrize("split", ["eval", "eq"])
def test_both_corpora_read_one_cached_split_that_avoids_training(split, monkeypatch):
    trained = latex(expression_of(problems_of(split)[0]))
    monkeypatch.setattr(
        mathematics, "split_at_ampersand", lambda _: [(f"{trained} where the variable is q", "")]
    )
    plain = read_examples(f"math:{split}")
    monkeypatch.setattr(mathematics, "split_at_ampersand", None)  # a second generation would fail
    tasks = read_examples(f"math-inference:{split}")

    problems = list(generate(split, {trained}))
    assert trained not in [latex(expression_of(problem)) for problem in problems]
    for problem, example, task in zip(problems, plain, tasks, strict=True):
        text = f"{latex(problem.shown)} where the variable is {problem.variable}"
        assert example.to_json() == {"text": text, "expression_tree": tree(problem.shown)}
        assert task.to_json() == {
            "text": f"the result is {latex(problem.result)}",
            "premises": [f"performing {problem.operation} for {text}"],
        }


def test_only_the_mathematics_corpora_have_these_splits():
    assert split_names("math") == split_names("math-inference") == (*SPLITS, *DESIGNS)
    assert validation_split_of("math:len") == "math:validation"
    with pytest.raises(InputError, match=r"choose from train, validation, test, eval, .* len$"):
        read_examples("math:zzz")
    with pytest.raises(InputError, match="unknown split of grammar 'len'"):
        read_examples("grammar:len")
