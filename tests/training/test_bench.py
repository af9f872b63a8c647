import json
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from flax import nnx

import lvae_jax as lvae
from benchmarks import charts, compare, sweep
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.models.functional import Functional, Params
from lvae_jax.nn.sharding import Layout
from lvae_jax.recipes.catalog import RECIPES
from lvae_jax.runtime.initialization import outline
from lvae_jax.training.bench import flops
from lvae_jax.training.timing import TASKS, BatchCost, throughput
from tests.every_recipe import smallest
from tests.support import SENTENCES

ONE_OF_EACH_KIND = ("t5vqvae", "codebook-features", "sbert", "inn", "latentops")
"""Beside the autoencoder of the command's own test."""

COSTS = [BatchCost(0.75, 10, 100, 1000), BatchCost(0.25, 10, 300, 3000)]
RATES = throughput(COSTS, [11, 8], [[1, 5], [0.5, 2.5], [2, 10]], [1500, 1500, 3000])


def test_rates_are_those_of_an_epoch():
    """Three short batches and a long one: 40 sentences and 600 tokens in 8, 4 and 16 seconds."""
    assert RATES == {
        "sentences_per_second": 5,
        "sentences_per_second_by_round": [5, 10, 2.5],
        "tokens_per_second": 75,
        "spread": 1.5,
        "compile_seconds": 13,
        "flops_per_second": 750,
        "share_of_peak": 0.5,
    }


def test_a_quick_comparison_takes_the_batch_of_average_length():
    costs = [BatchCost(0.5, 1, 5, 0), BatchCost(0.3, 1, 12, 0), BatchCost(0.2, 1, 30, 0)]
    assert compare.nearest_the_mean(costs) == 1


def test_a_speedup_pairs_the_rounds():
    assert compare.speedup(RATES, {"sentences_per_second_by_round": [1, 10, 1]}) == 2.5


def test_a_peer_with_another_loss_ends_the_comparison():
    losses = {"ours": 100.0, "pytorch": 100.1}
    compare.check_losses(losses, {"float32", "bfloat16"})
    with pytest.raises(SystemExit, match="not the same model"):
        compare.check_losses(losses, {"float32"})


def test_the_common_job_s_flops_are_the_closed_form():
    spec = outline(lvae.recipes.langvae().with_training(precision="float32"), [])
    layers, head, memory, latent = 12 * 12 * 768**2, 50257 * 768, 128 * 12 * 66 * 768, 2 * 768 * 128
    assert {task: flops(spec, task, 5, {"encoder": 70, "decoder": 60}) for task in TASKS} == {
        "train": 4 * 60 * (layers + head) + 6 * 5 * (memory + latent),
        "encode": 2 * 70 * layers + 2 * 5 * latent,
        "decode": 2 * 60 * (layers + head) + 2 * 5 * memory,
    }


@pytest.mark.parametrize("recipe", ["ordered", "della"])
def test_forward_flops_are_near_the_compiler_s_count(recipe):
    settings = {"decoder.layers": 2, "training.precision": "float32"}
    spec = outline(getattr(lvae.recipes, recipe)().with_settings(settings), [])
    functional, tokens = (
        Functional(spec, Layout.parse()),
        Tokens(np.zeros((2, 8), "i"), np.ones((2, 8), bool)),
    )
    batch = Batch(tokens, tokens._replace(ids=tokens.ids + 1))

    def forward(weights):
        params = Params.split(spec, weights)
        return functional.logits(params, functional.encode(params, batch), batch)

    counted = jax.jit(forward).lower(spec.module.shapes(nnx.Variable)).cost_analysis()["flops"]
    ours = sum(flops(spec, task, 2, {"encoder": 16, "decoder": 16}) for task in TASKS[1:])
    assert 0.97 * counted < ours <= counted


def test_a_sampled_softmax_counts_only_the_rows_that_it_reads():
    sampled, exact = (
        flops(outline(config, []), "train", 2, {"encoder": 16, "decoder": 16})
        for config in map(lvae.recipes.ordered().with_settings, [{}, {"decoder.negatives": 0}])
    )
    assert exact - sampled == 4 * 16 * (50257 - 3072 - 16) * 768


def test_the_command_times_three_tasks_and_its_results_can_be_drawn(cli, tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    tiny = ["--encoder", "tiny", "--decoder", "tiny", "--random-weights", "--data", text]
    small = ["--set", "training.buckets=1", "--set", "decoder.layers=1", "--batch-size", 4]
    status, out, err = cli("bench", "langvae", *tiny, *small, "--rounds", 1, "--json")
    assert status == 0, err
    found = json.loads(out)
    assert (found["batch_size"], found["machine"]["versions"]["jax"]) == (4, jax.__version__)
    for task in TASKS:
        assert 3 <= found[task]["tokens_per_second"] / found[task]["sentences_per_second"] <= 10

    table = charts.save_sweeps({"batch": {"4": found}}, tmp_path)
    assert f"| batch | decode | 4 | {found['decode']['sentences_per_second']:,.1f} |" in table
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.large] * (x not in ONE_OF_EACH_KIND)) for x in RECIPES],
)
def test_every_recipe_is_timed_on_plain_sentences(name, run, cli, tmp_path, monkeypatch):
    (text := tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    config = smallest(name, run)
    monkeypatch.setitem(RECIPES, name, lambda: config)
    monkeypatch.setattr("lvae_jax.training.bench.peak_flops", lambda *arguments: 1e12)
    status, out, err = cli("bench", name, "--data", text, "--rounds", 1, "--json")
    assert status == 0, err
    found = json.loads(out)
    timed = [task for task in TASKS if found[task]]
    assert timed == list(TASKS[:2] if name in ("sbert", "cross-encoder") else TASKS)
    for task in timed:
        tokens, work = found[task]["tokens_per_second"], found[task]["flops_per_second"]
        assert 3 <= tokens / found[task]["sentences_per_second"] <= 20
        assert work > tokens


def test_a_sweep_of_length_makes_every_sentence_that_long(tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    _, file, _, setting = sweep.changes("length", 100, str(text), tmp_path)
    assert setting == "max_length=100"
    assert {len(line.split()) for line in file.read_text().splitlines()} == {100}


@pytest.mark.filterwarnings("error:constrained_layout")
def test_long_names_of_backbones_leave_room_for_the_plot(tmp_path):
    point = {"peak_bytes": 0, **dict.fromkeys(TASKS, RATES)}
    names = sweep.SWEEPS["backbone"]
    table = charts.save_sweeps({"backbone": dict.fromkeys(names, point)}, tmp_path)
    assert all(name in table for name in names)


@pytest.mark.parametrize("others", [["--rounds", "2"], ["langvae", "--set", "max_length=9"]])
def test_a_sweep_passes_other_arguments_on_in_order(others, tmp_path, monkeypatch):
    commands = []

    def bench(*command, environment):
        commands.append(list(command))
        return SimpleNamespace(output=json.dumps({"peak_bytes": 0, **dict.fromkeys(TASKS, RATES)}))

    monkeypatch.setattr(sweep, "lvae", bench)
    sweep.main([*others, "--batch", "8", "--out", str(tmp_path)])
    assert commands == [["bench", "--data", "grammar", "--json", *others, "--batch-size", 8]]
    assert "| batch | train | 8 | 5.0 |" in (tmp_path / "sweep.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "nothing"),
        (["--rounds", 0], "--rounds"),
        (["--data", "absent.txt"], "absent.txt"),
        (["--mesh", "data=64"], "needs 64 devices"),
        (["--random-weights", "--decoder", "some/model"], "no config here"),
    ],
)
def test_bad_options_get_one_line(cli, arguments, cause, tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    status, out, err = cli("bench", "--data", text, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
