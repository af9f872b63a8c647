import pytest

from lvae_jax import InputError
from lvae_jax.data.inference import Conclusion, InferenceStep, TaskFormat, steps_of
from lvae_jax.data.sources import read_examples
from lvae_jax.semantics.inference import TYPES

STEP = InferenceStep(("cats are pets", "pets eat"), "cats eat", "ARG-SUB")


def read(path, content, column="type"):
    path.write_text(content)
    return list(steps_of(read_examples(path), column, path.name))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "premise1,premise2,conclusion,type\n{0},{1},cats eat,ARG-SUB"),
        ("a.csv", "Premise 2;Premise 1;Text;Type\n{1}; {0};cats eat;arg_sub "),
        ("a.csv", "premises,text,inference_type\n\"['{0}', '{1}']\",cats eat,ARG-SUB"),
        ("a.tsv", "premise_1\tpremise_2\tpremise_3\ttext\ttype\n{0}\t{1}\t\tcats eat\tArg Sub"),
        ("a.jsonl", '{{"premises": ["{0}", "{1}"], "text": "cats eat", "type": "ARG-SUB"}}'),
    ],
)
def test_steps_as_people_save_them(name, content, tmp_path):
    assert read(tmp_path / name, content.format(*STEP.premises)) == [STEP]


def test_a_type_column_of_ones_own_may_have_gaps(tmp_path):
    found = read(tmp_path / "a.csv", "premise,text,Rule\na,b,Modus  Ponens\nc,d,", "rule")
    assert [step.type for step in found] == ["modus ponens", None]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('"premises": []', "has no premise"),
        ('"premise2": "a"', "has premise2, but no premise1"),
        ('"premises": [1, 2]', "must be a list of sentences"),
        ('"premises": "[\'a\', "', "must be a list of sentences"),
        (f'"premises": "{list("abcdefghi")}"', "9 premises, but the limit is 8"),
        (f'"premise": "a", "type": "{"x" * 33}"', "at most 32 characters"),
    ],
)
def test_a_bad_step_is_named(fields, message, tmp_path):
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{message}"):
        read(tmp_path / "a.jsonl", f'{{"text": "a", "premise": "b"}}\n{{"text": "c", {fields}}}')


@pytest.mark.parametrize(
    ("type_as", "before", "target"),
    [
        ("none", (), "cats eat"),
        ("encoder_prefix", ("the inference type is ARG-SUB",), "cats eat"),
        ("decoder_prefix", (), "the inference type is ARG-SUB. cats eat"),
        ("decoder_suffix", (), "cats eat. the inference type is ARG-SUB"),
    ],
)
def test_where_the_type_goes(type_as, before, target):
    task = TaskFormat(type_as=type_as, types=TYPES)
    assert (task.inputs(STEP), task.target(STEP)) == ((*before, *STEP.premises), target)


@pytest.mark.parametrize("type_as", ["decoder_prefix", "decoder_suffix"])
@pytest.mark.parametrize("name", [*TYPES, "rule 1.2 (a)", None])
@pytest.mark.parametrize("text", ["cats eat", "it rains. it is wet."])
def test_a_conclusion_is_scored_without_its_type(type_as, name, text):
    task = TaskFormat(type_as=type_as, types=(*TYPES, "rule 1.2 (a)"))
    assert task.parse_output(task.target(InferenceStep((), text, name))) == Conclusion(text, name)


def test_a_type_that_the_model_made_up_is_dropped():
    task = TaskFormat(type_as="decoder_prefix", types=TYPES)
    assert task.parse_output("the inference type is ARG-X. cats eat") == Conclusion(
        "cats eat", None
    )
