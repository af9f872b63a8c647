"""T5 over joined premises, against PyTorch transformers."""

import dataclasses

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import lvae_jax as lvae
from lvae_jax.data.inference import InferenceStep
from lvae_jax.models.bottlenecks.per_token import Codebook
from lvae_jax.models.generation import Decoding
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime import initialization
from lvae_jax.runtime.initialization import resolve
from lvae_jax.runtime.sequence_model import SequenceRunner, source_tokens, target_tokens
from tests.hf_folders import WORDS
from tests.parity.models import tiny
from tests.support import SENTENCES

STEPS = [InferenceStep((SENTENCES[n], SENTENCES[15 - 2 * n]), SENTENCES[3 * n]) for n in range(4)]


def write_tokenizer(folder):
    words = ["<pad>", "</s>", "<unk>", *WORDS]
    words += [f"w{n}" for n in range(len(words), 50)]
    model = tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>")
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 1)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="</s>", pad_token="<pad>"
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    theirs, tokenizer = tiny("t5", folder, decoder_start_token_id=0), write_tokenizer(folder)
    config = lvae.recipes.t5_inference(encoder=str(folder), type_as="none").with_settings(
        {"task.premises": 2, "max_length": 8, "training.precision": "float32"}
    )
    spec, layout = resolve(config, SENTENCES), Layout.parse()
    weights = initialization.initial_trained_weights(spec, layout)
    weights |= initialization.frozen_weights(spec, layout)
    return SequenceRunner(spec, weights, layout), theirs, tokenizer


def test_a_padded_batch_scores_and_generates_as_each_row_does_alone(both):
    runner, theirs, tokenizer = both
    latents = runner.latents(source_tokens(runner.spec, STEPS))
    nll = runner.nll(target_tokens(runner.spec, STEPS), latents)
    for step, ours, decoded in zip(STEPS, nll, runner.decode(latents, Decoding(), 0), strict=True):
        source, target = (
            tokenizer(text, return_tensors="pt").input_ids
            for text in (" </s> ".join(step.premises), step.conclusion)
        )
        with torch.no_grad():
            loss = theirs(input_ids=source, labels=target).loss.item()
            [ids] = theirs.generate(source, max_new_tokens=8, do_sample=False, use_cache=False)
        np.testing.assert_allclose(ours, loss * target.shape[1], rtol=1e-4)
        assert decoded == tokenizer.decode(ids, skip_special_tokens=True)


def test_in_lockstep_each_token_is_made_from_its_own_code(both):
    """In cached steps as in one pass, and whatever follows."""
    runner = both[0]
    config = runner.spec.config.with_settings(
        {"task.source": "text", "bottleneck": Codebook(size=9, neighbours=0, lockstep=1e4)}
    )
    spec = dataclasses.replace(runner.spec, config=config)
    vectors = np.random.default_rng(0).normal(size=(9, 32)).astype("f")
    weights = runner.weights | {"bottleneck/sums": vectors, "bottleneck/counts": np.ones(9, "f")}
    runner = SequenceRunner(spec, weights, runner.layout)
    codes = [np.array([0, 1, 2, *rest]) for rest in ([3, 4, 5], [6, 7, 8])]
    decoded = [text.split() for text in runner.decode(codes, Decoding(), 0)]
    assert decoded[0][:3] == decoded[1][:3]
    assert decoded[0] != decoded[1]
    short, long = (
        runner.nll(target_tokens(spec, [InferenceStep((), x)] * 2), codes) for x in SENTENCES[:2]
    )
    assert short[0] == pytest.approx(short[1], rel=1e-5)
    assert long[0] != pytest.approx(long[1], rel=1e-5)
