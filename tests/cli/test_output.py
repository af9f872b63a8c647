import pytest

from lvae_jax.cli.probing import _path_lines
from tests.support import SENTENCES

STRANGE = "water likes cats"


@pytest.mark.parametrize(
    "command",
    [
        ["reconstruct", "TEXT"],
        ["interpolate", SENTENCES[0], "TEXT"],
        ["traverse", "TEXT"],
        ["arithmetic", SENTENCES[0], "--plus", "TEXT"],
    ],
)
def test_a_command_says_when_its_sentence_does_not_come_back(command, cli, run, model):
    def notices(text):
        status, _, err = cli(command[0], run, *(x.replace("TEXT", text) for x in command[1:]))
        assert status == 0
        return err

    assert f'the model reads "{STRANGE}" as "{model.reconstruct(STRANGE)[0]}"' in notices(STRANGE)
    assert "the model reads" not in notices(SENTENCES[5])


def test_many_are_counted_and_the_first_are_named_by_row(cli, run):
    _, out, err = cli("reconstruct", run, SENTENCES[0], *[STRANGE] * 5)
    assert len(out.splitlines()) == 6
    assert err.count("the model reads") == 3
    assert "reads sentence 2," in err
    assert "5 of 6 sentences do not come back" in err


def test_a_path_shows_each_sentence_once_with_its_stretch():
    lines = _path_lines(list("aaabc"), [0, 0.25, 0.5, 0.75, 1])
    assert lines == ["0.00-0.50  a", "0.75       b", "1.00       c"]
