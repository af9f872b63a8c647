import pytest

from lvae_jax import InputError
from lvae_jax.data.sources import read_examples
from lvae_jax.semantics.expressions import parse_latex, read_operators


@pytest.mark.parametrize(
    ("latex", "operators"),
    [
        ("x", "Symbol"),
        (r"\log{(L + u)} where the variable is L", "log(Add(Symbol, Symbol))"),
        (r"- r + e^{B}", "Add(Mul(Integer, Symbol), exp(Symbol))"),
        (r"\frac{n}{H}", "Mul(Symbol, Pow(Symbol, Integer))"),
        (r"\frac{1}{x}", "Pow(Symbol, Integer)"),
        (r"$y_1 = -2 \cdot \alpha$", "Equality(Symbol, Mul(Integer, Symbol))"),
        (r"\cos^{b}\left(a/c\right)", "Pow(cos(Mul(Pow(Symbol, Integer), Symbol)), Symbol)"),
        (r"(a + b) + \sqrt{c}", "Add(Symbol, Symbol, Pow(Symbol, Rational))"),
    ],
)
def test_a_formula_gets_its_operators(latex, operators):
    assert parse_latex(latex) == read_operators(operators)


def test_our_trees_are_sympys_on_the_published_expressions(corpora):
    lines = (corpora / "math/MathSymbol/both_te.txt").read_text().splitlines()[:2000]
    pairs = [line.split(" & ") for line in lines]
    assert [x for x, tree in pairs if parse_latex(x) != read_operators(tree)] == []


@pytest.mark.large
@pytest.mark.parametrize("split", ["var", "eq", "len"])
def test_and_on_generated_ones(split, corpora):
    examples = read_examples(f"math:{split}")
    same = [
        parse_latex(x.text) == read_operators(x.annotations["expression_tree"]) for x in examples
    ]
    assert sum(same) > 0.98 * len(same)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_operators, "Add(Symbol,", "ends too soon"),
        (read_operators, "Add(Symbol))", r"character 12: unexpected '\)'"),
        (read_operators, "Symbol Symbol", "character 8"),
        (read_operators, "Add()", "character 5"),
        (read_operators, "f(" * 9999, "nested more than 200"),
        (parse_latex, r"\frac{a}", "ends too soon"),
        (parse_latex, "a + b)", r"unexpected '\)'"),
        (parse_latex, "(" * 9999, "nested more than 50"),
    ],
    ids=range(8),
)
def test_what_is_malformed_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
