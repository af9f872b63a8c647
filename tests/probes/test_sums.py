import json

import pytest

import lvae_jax as lvae
from tests.codecs import Numbers
from tests.support import SENTENCES


@pytest.mark.parametrize(
    ("options", "sentence", "norm"),
    [
        ({"plus": "3 4"}, "6 8", 10),
        ({"minus": "3 4"}, "0 0", 0),
        ({"plus": ["3 4", "9 28"], "average": True}, "5 12", 13),
        ({"minus": "3 0", "plus": "0 1"}, "0 5", 5),
    ],
)
def test_by_hand(options, sentence, norm):
    found = lvae.probes.arithmetic(Numbers(), "3 4", **options)
    assert found.sentences == [sentence]
    assert (found.norm, found.input_norms[0]) == pytest.approx((norm, 5))


def test_an_average_is_the_middle_of_the_path(model):
    average = lvae.probes.arithmetic(model, SENTENCES[1], plus=SENTENCES[6], average=True)
    assert average.sentences == lvae.probes.interpolate(model, *SENTENCES[1:7:5]).sentences[5:6]


def test_the_command(cli, run):
    a, c = SENTENCES[0], SENTENCES[9]
    assert json.loads(cli("arithmetic", run, a, "--minus", a, "--plus", c, "--json")[1])[
        "sentences"
    ] == [c]
    assert cli("arithmetic", run, a, "--plus", a, "--average")[1] == f"{a}\n"
    for options in ([], ["--plus", " "], ["--minus", a, "--average"]):
        status, out, err = cli("arithmetic", run, a, *options)
        assert (status, out, err.count("\n")) == (2, "", 1)
