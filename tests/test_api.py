"""The public names that scripts use to read data, runs and sentences."""

import inspect
import json
import re
import shutil
from types import ModuleType

import pytest

import lvae_jax as lvae
from tests.support import ROOT

STORED = ROOT / "tests/runtime/storage/format_2"


def public_names(module: ModuleType) -> list[str]:
    found = [getattr(module, name) for name in module.__all__]
    inner = [name for x in found if isinstance(x, ModuleType) for name in public_names(x)]
    return [*module.__all__, *inner]


def test_the_api_page_has_the_public_names_of_every_package():
    words = set(re.findall(r"(?<=[`.])\w+", (ROOT / "docs/api.md").read_text()))
    assert set(public_names(lvae)) - words == set()


def test_examples_that_were_read_can_be_given_as_data():
    examples = lvae.read_data("grammar:validation", limit=3)
    assert [lvae.grammar.parse(x.text)["tense"] for x in examples] == [
        x.annotations["tense"] for x in examples
    ]
    assert lvae.read_data(examples[1:]) == examples[1:]
    table = {"review": ["good", "bad"], "stars": [5, 1]}
    assert lvae.read_data(table, column="review") == [
        lvae.Example("good", {"stars": 5}),
        lvae.Example("bad", {"stars": 1}),
    ]


def test_a_sentence_of_the_grammar_is_written_again_with_one_factor_changed():
    factors = lvae.grammar.parse("the baker sold a ladder")
    changed = lvae.grammar.realize({**factors, "tense": "future"})
    assert changed.text == "the baker will sell a ladder"
    with pytest.raises(lvae.InputError, match="unknown tense 'pasts'; did you mean 'past'"):
        lvae.grammar.realize({**factors, "tense": "pasts"})


def test_a_run_is_read_as_its_files_have_it(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    latest = max((run / "checkpoints").glob("[0-9]*"), key=lambda path: int(path.name))
    saved = json.loads((latest / "position/metadata").read_text())
    log = [{"step": 1, "split": "validation", "nll": 2.0}, {"step": 2, "split": "train"}]
    (run / "metrics.jsonl").write_text("\n".join(map(json.dumps, log)))
    assert lvae.read_run(run) == lvae.RunHistory(
        steps=int(latest.name),
        seconds=saved["seconds"],
        finished=saved["finished"],
        log=log,
        validation=log[0],
    )
    shutil.rmtree(run / "checkpoints")
    assert (lvae.read_run(run).steps, lvae.read_run(run).finished) == (0, False)


@pytest.mark.usefixtures("labellers")
@pytest.mark.parametrize("layer", ["roles", "definition"])
def test_each_word_between_spaces_gets_one_plain_tag(layer):
    tags = lvae.tag_words(layer, ["the baker didn't sell (a) ladder.", ""])
    assert list(map(len, tags)) == [6, 0]
    assert all(tag.isupper() and not tag.startswith(("B-", "I-")) for tag in tags[0])


def test_content_words_are_stems_without_function_words():
    assert lvae.semantics.content_words("The plants are in water.") == ["plant", "water"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lvae.read_data("grammar", limit=0), "limit"),
        (lambda: lvae.read_run(STORED), "not a run of lvae_jax"),
        (lambda: lvae.read_run(STORED / "model"), "is a model folder"),
        (lambda: lvae.tag_words("tree", "cats sleep"), "unknown layer 'tree'"),
        (lambda: lvae.tag_words("roles", ["cats sleep", None]), "sentence 2: expected text"),
        (lambda: lvae.inference_types(["cats sleep"]), "step 1: expected"),
        (lambda: lvae.grammar.realize({}), "factors: subject is missing"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lvae.InputError, match=message):
        call()


def public_functions(module: ModuleType):
    for name in module.__all__:
        if isinstance(value := getattr(module, name), ModuleType):
            yield from public_functions(value)
        elif inspect.isfunction(value):
            yield value


def test_help_on_a_public_function_has_its_arguments_its_result_and_an_example():
    models = [x for name in lvae.__all__ if isinstance(x := getattr(lvae, name), type)]
    methods = [
        method
        for model in models
        if hasattr(model, "with_params")
        for name, method in inspect.getmembers(model, inspect.isfunction)
        if not name.startswith("_")
    ]
    lacking = set()
    for function in [*public_functions(lvae), *methods]:
        text, signature = inspect.getdoc(function) or "", inspect.signature(function)
        wanted = ["Example:", *(name for name in signature.parameters if name != "self")]
        wanted += ["Returns:"] * (signature.return_annotation not in (None, "None"))
        lacking |= {(function.__qualname__, word) for word in wanted if word not in text}
    assert lacking == set()
