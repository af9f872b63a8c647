"""The joined model against the same model written with PyTorch transformers."""

import jax
import numpy as np
import pytest
import torch
import transformers

import lvae_jax as lvae
from lvae_jax.models.batch import Batch
from lvae_jax.models.generation import Decoding
from tests.hf_folders import write_bert, write_gpt2
from tests.support import SENTENCES, untrained

TEXTS = SENTENCES[:3]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    bert, gpt2 = write_bert(folder / "bert"), write_gpt2(folder / "gpt2")
    config = lvae.recipes.optimus(encoder=bert, decoder=gpt2, latent_size=4).with_settings(
        {"injections": "memory,embedding", "training.precision": "float32", "max_length": 30}
    )
    runner = untrained(config)
    runner.weights.update({n: 10 * w for n, w in runner.weights.items() if "injections" in n})
    return (
        runner,
        transformers.BertModel.from_pretrained(bert).eval(),
        transformers.GPT2LMHeadModel.from_pretrained(gpt2).eval(),
    )


def tensor(array):
    return torch.tensor(np.array(array))


def optimus_logits(gpt2, weights, z, ids):
    """Uncached, with the memory as a past of length 1, so that positions start at 1."""
    cache = transformers.DynamicCache()
    for layer in range(2):
        slot = (z @ weights[f"injections/memory/layers/{layer}/kernel"]).view(len(z), 2, 1, -1)
        cache.update(slot, slot, layer)
    offset = z @ weights["injections/embedding/offset/kernel"]
    return gpt2(
        inputs_embeds=gpt2.transformer.wte(ids) + offset[:, None], past_key_values=cache
    ).logits


def test_optimus_loss_and_gradients(sides):
    runner, bert, gpt2 = sides
    spec = runner.spec
    source = spec.tokenize(TEXTS, "encoder").padded(np.arange(3), 8)
    target = spec.tokenize(TEXTS, "decoder").padded(np.arange(3), 28)

    def loss(weights):
        outputs = spec.module.fill(weights)(Batch(source, target, np.ones(3)), jax.random.key(0))
        return sum(term(outputs, 0.9)[0] for term in spec.config.terms), outputs

    (found, outputs), grads = jax.jit(jax.value_and_grad(loss, has_aux=True))(runner.weights)
    noise = (outputs.z - outputs.posterior.mean) / np.exp(outputs.posterior.log_variance / 2)

    weights = {name: tensor(array).requires_grad_() for name, array in runner.weights.items()}
    pooled = bert(tensor(source.ids), tensor(source.mask)).pooler_output
    mean, log_variance = (
        pooled @ weights[f"bottleneck/{n}/kernel"] for n in ("mean", "log_variance")
    )
    z = mean + (log_variance / 2).exp() * tensor(noise)
    ids = tensor(target.ids).long()
    inputs = torch.cat([torch.full((3, 1), spec.tokenizers["decoder"].start), ids[:, :-1]], 1)
    logits = optimus_logits(gpt2, weights, z, inputs)
    nll = torch.nn.functional.cross_entropy(logits.transpose(1, 2), ids, reduction="none")
    kl = (mean**2 + log_variance.exp() - log_variance - 1) / 2
    wanted = ((nll * tensor(target.mask)).sum(1) + kl.clamp(min=1.0).sum(1)).mean()
    wanted.backward()

    assert float(found) == pytest.approx(wanted.item(), rel=1e-5)
    for name, reference in {
        "encoder/backbone/blocks/1/up/kernel": bert.encoder.layer[
            1
        ].intermediate.dense.weight.grad.T,
        "decoder/backbone/tokens/table": gpt2.transformer.wte.weight.grad,
        "decoder/backbone/blocks/0/output/kernel": gpt2.transformer.h[0].attn.c_proj.weight.grad,
        **{n: w.grad for n, w in weights.items() if n.startswith(("bottleneck", "injections"))},
    }.items():
        np.testing.assert_allclose(grads[name], reference, atol=1e-4 * reference.abs().max().item())


def test_cached_greedy_decoding(sides):
    runner, _, gpt2 = sides
    tokenizer, z = (
        runner.spec.tokenizers["decoder"],
        np.random.default_rng(0).normal(size=(4, 4)),
    )
    weights, ids = jax.tree.map(tensor, runner.weights), torch.full((4, 1), tokenizer.start)
    for _ in range(30):
        logits = optimus_logits(gpt2, weights, tensor(z).float(), ids)
        ids = torch.cat([ids, logits[:, -1:].argmax(-1)], 1)
    wanted = tokenizer.decode(ids[:, 1:].numpy())
    assert len(set(wanted)) > 1
    assert runner.decode(z.astype("f"), Decoding()) == wanted
