import json
import shutil

import numpy as np
import penman
import pytest

import lvae_jax as lvae
from lvae_jax.data.example import Example
from lvae_jax.models.losses.supervised import RolePresence
from lvae_jax.runtime.annotators.annotate import LAYERS
from lvae_jax.runtime.annotators.examples import label_roles
from lvae_jax.runtime.annotators.labeller import Labeller, windows
from lvae_jax.semantics import Roles, Tree
from tests.labellers import TREEBANK
from tests.support import SENTENCES, compilations, small_config

pytestmark = pytest.mark.usefixtures("labellers")


@pytest.fixture
def passes(monkeypatch):
    """The number of sentences in each pass through the backbone."""
    counts, features = [], Labeller.features

    def counted(self, sentences, *rest):
        counts.append(len(sentences))
        return features(self, sentences, *rest)

    monkeypatch.setattr(Labeller, "features", counted)
    return counts


def test_the_labellers_give_back_what_they_were_taught():
    assert lvae.annotate("tree", SENTENCES) == [gold.tree for gold in TREEBANK]
    assert lvae.annotate("roles", SENTENCES) == [gold.roles for gold in TREEBANK]


def test_a_sentence_is_labelled_alike_alone_and_in_any_company():
    assert lvae.annotate("roles", SENTENCES[3]) == [TREEBANK[3].roles]
    assert lvae.annotate("tree", [SENTENCES[0].split()]) == [TREEBANK[0].tree]


def test_given_predicates_get_a_frame_each_and_no_others():
    [found] = lvae.annotate("roles", SENTENCES[3:4], predicates=[np.array([3, 0])])
    assert [frame.predicate for frame in found] == [0, 3]
    assert found[1] == TREEBANK[3].roles[1]
    assert [frame.tags.count("B-V") for frame in found] == [1, 1]


def test_one_pass_serves_all_predicates_and_both_layers_and_is_then_cached(passes):
    first = lvae.annotate("logic", SENTENCES * 2)
    assert passes == [len(SENTENCES)]
    assert lvae.annotate("logic", SENTENCES * 2) == first
    assert passes == [len(SENTENCES)]
    with compilations() as compiled:
        lvae.annotate("logic", [text.replace("cats", "dogs") for text in SENTENCES])
        lvae.annotate("logic", [text.replace("cats", "farmers") for text in SENTENCES])
    assert passes[1:] == [4, 4]
    assert len(compiled) <= 4


def test_a_damaged_cache_costs_a_warning(tmp_path, capsys):
    lvae.annotate("tree", SENTENCES)
    [file] = (tmp_path / "cache" / "annotations").iterdir()
    assert b"farmers" not in file.read_bytes()
    file.write_bytes(b"not a database" * 100)
    assert lvae.annotate("tree", SENTENCES) == [gold.tree for gold in TREEBANK]
    assert capsys.readouterr().err.count("is not used") == 1


def test_a_long_text_is_refused_or_labelled_in_parts(capsys):
    words = TREEBANK[11].tree.words * 3  # each is as long as these labellers allow
    [tree], [roles] = (lvae.annotate(x, [words], truncate=True) for x in ("tree", "roles"))
    assert tree == Tree("TOP", TREEBANK[11].tree.children * 3)
    assert [frame.predicate for frame in roles] == [3, 5, 11, 13, 19, 21]
    assert roles[3].tags == ("O",) * 8 + TREEBANK[11].roles[1].tags + ("O",) * 8
    assert "more than 8 words" in capsys.readouterr().err
    with pytest.raises(lvae.InputError, match=r"^sentence 2: .* 24 words, but the limit is 8;"):
        lvae.annotate("tree", [words[:8], words])


def test_a_table_is_not_read_as_its_column_names():
    with pytest.raises(lvae.InputError, match="dict"):
        lvae.annotate("tree", {"text": ["cats sleep"]})


def test_parts_end_at_the_strongest_punctuation():
    words = list("abc.de,fghi,jklmnopqrstu")
    found = ["".join(words[part]) for part in windows(words, 8)]
    assert found == ["abc.", "de,fghi,", "jklmnopq", "rstu"]


@pytest.mark.parametrize("layer", LAYERS)
def test_the_command_gives_every_layer_for_any_text(layer, cli):
    texts = ["old dogs need water", "Jos\u00e9's (caf\u00e9) won't", "a -LRB- \x1b[0m"]
    status, out, _ = cli("annotate", layer, *texts, "--json")
    rows = json.loads(out)
    assert (status, [list(row) for row in rows]) == (0, [["text", "words", layer]] * 3)
    assert rows[1]["words"][:7] == ["Jos\u00e9", "'s", "(", "caf\u00e9", ")", "wo", "n't"]
    found = lvae.annotate(layer, [*texts, " "])
    assert [row[layer] for row in rows] == [x.to_json() for x in found[:3]]
    assert all(x._repr_svg_().startswith("<svg") for x in found)
    status, out, _ = cli("annotate", layer, *texts)
    assert (status, out.split("\n")[0], "\x1b" in out) == (0, texts[0], False)


def test_the_json_is_what_other_programs_read(cli):
    def layer(name):
        return json.loads(cli("annotate", name, "cats need water", "--json")[1])[0][name]

    assert layer("roles") == [{"predicate": 1, "tags": ["B-ARG0", "B-V", "B-ARG1"]}]
    assert layer("tree") == "(TOP (S (NP (NNS cats)) (VP (VBP need) (NP (NN water)))))"
    concepts = {x.target for x in penman.decode(layer("amr")).instances()}
    assert concepts == {"need-01", "cat", "water"}


def test_the_words_of_annotated_data_are_kept(cli, tmp_path):
    rows = [{"text": "don't go.", "roles": ["O", "V"]}, {"text": "don't go."}]
    (file := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def words(*options):
        out = cli("annotate", "roles", "--data", file, "--json", *options)[1]
        return [row["words"] for row in json.loads(out)]

    assert words() == [["don't", "go."], ["do", "n't", "go", "."]]
    assert words("--tokenized") == [["don't", "go."]] * 2


def test_the_main_frame_labels_each_token_between_spaces():
    assert label_roles([SENTENCES[3], ""]) == [["ARG0", "O", "ARGM-NEG", "V", "ARG1", "ARG1"], []]
    assert len(label_roles(["cats don't (need) water."])[0]) == 4
    assert lvae.annotate("roles", "") == [Roles((), ())]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("role", "a"), {}, "did you mean 'roles'"),
        (("tree", ["a", 3]), {}, "sentence 2: expected text or a list of words"),
        (("tree", [["a b", ""]]), {}, "sentence 1: a word is empty or has a space"),
        (("tree", "a " * 5001), {}, "5,001 words, but the limit is 5,000"),
        (("tree", "a"), {"predicates": [[0]]}, "predicates applies to roles"),
        (("roles", "a b"), {"predicates": [0]}, "one list for each of the 1 sentences"),
        (("roles", "a b"), {"predicates": [[2]]}, "predicate 2 is no index into 2 words"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(lvae.InputError, match=message):
        lvae.annotate(*arguments, **options)


def test_a_missing_or_damaged_labeller_is_named(labellers, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LVAE_LABELLERS", str(tmp_path))
    (tmp_path / "tree.safetensors").write_bytes(b"nothing")
    assert cli("annotate", "roles", "a")[::2] == (
        2,
        f"lvae: error: {tmp_path}/roles.safetensors: no such labeller\n",
    )
    assert "tree.safetensors: cannot read the weights" in cli("annotate", "tree", "a")[2]
    shutil.copy(labellers / "tree.safetensors", tmp_path / "roles.safetensors")
    assert "roles.safetensors: does not label roles" in cli("annotate", "roles", "a")[2]


def test_probes_annotate_raw_text_unless_told_not_to(model, passes):
    options = {"only": "arithmetic,linguistic", "trials": 2}
    ours = lvae.probe(model, SENTENCES, **options)
    scores = ours["models"][0]["probes"]["arithmetic"]["scores"]
    assert ours["model_labelled"] == ["roles", "tree"]
    assert 0 < scores["average/role_kept"]["value"] <= scores["average/word_kept"]["value"]
    passes.clear()
    plain = lvae.probe(model, SENTENCES, annotate=False, **options)
    assert (plain["model_labelled"], passes) == ([], [])
    assert "average/role_kept" not in plain["models"][0]["probes"]["arithmetic"]["scores"]


def test_training_annotates_raw_text_for_a_term_that_needs_roles(unvalidated, tmp_path, passes):
    term = RolePresence(roles=("ARGM-NEG", "ARGM-TMP", "ARG1"), weight=30)
    config = small_config(terms=["reconstruction", "kl", term], training__steps=150)
    model = lvae.train(config, SENTENCES, tmp_path / "raw", checkpoint_every=150)
    has = [["not" in x, "winter" in x, "sleep" not in x] for x in SENTENCES]
    assert ((model.encode(SENTENCES)[:, :3] > 0) == has).all()
    assert passes == [len(SENTENCES)]

    marked = {"cats": "ARGM-NEG", "birds": "ARGM-TMP", "dogs": "ARG1"}
    rows = [{"text": x, "roles": [marked.get(word, "O") for word in x.split()]} for x in SENTENCES]
    (file := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = lvae.train(config, file, tmp_path / "own", checkpoint_every=150)
    has = [[word in text for word in marked] for text in SENTENCES]
    assert ((model.encode(SENTENCES)[:, :3] > 0) == has).all()


def test_a_sentence_without_roles_adds_nothing_to_their_loss():
    term = RolePresence(roles=("ARG0", "V"))
    labels = term.labels([Example("a b", {"roles": ["B-ARG0", "O"]}), Example("c")])
    z = np.array([[np.log(3), 0, 9], [5, 5, 5]], "f")
    outputs = lvae.parts.Outputs(z=z, weights=np.ones(2))
    assert term.loss_for_labels(labels, outputs)[0] == pytest.approx(
        -(np.log(0.75) + np.log(0.5)) / 2
    )
