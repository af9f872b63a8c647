import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from lvae_jax.nn import device
from lvae_jax.nn.layers import Embedding, SentenceDense
from lvae_jax.nn.precision import TransposedKernel, add_bias, matmul
from lvae_jax.nn.vocabulary_loss import token_nll
from lvae_jax.nn.weights import FrozenWeight
from tests.support import python

X, KERNEL = (np.random.default_rng(0).normal(size=s).astype("f") for s in ((2, 3, 8), (8, 5)))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_gradients_match_the_closed_form(precision, tolerance):
    loss = jax.grad(lambda x, k: (matmul(x, k, precision) ** 2).sum() / 2, (0, 1))
    x_grad, kernel_grad = loss(X, KERNEL)
    y = X @ KERNEL
    np.testing.assert_allclose(x_grad, y @ KERNEL.T, atol=tolerance * 2)
    np.testing.assert_allclose(kernel_grad, np.einsum("bsi,bso->io", X, y), atol=tolerance * 2)
    assert kernel_grad.dtype == jnp.float32


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_a_turned_kernel_gives_the_same_product(precision, tolerance):
    np.testing.assert_allclose(
        matmul(X, TransposedKernel(KERNEL.T), precision), X @ KERNEL, atol=tolerance
    )


@pytest.mark.parametrize("flags", ["avx2", "avx2 avx512f"])
@pytest.mark.parametrize("rows", [50, 64])
def test_a_turned_kernel_gives_the_same_product_on_any_processor(flags, rows, monkeypatch):
    monkeypatch.setattr("lvae_jax.nn.precision.processor_flags", lambda: flags)
    x = np.resize(X, (rows, 8))
    np.testing.assert_allclose(
        matmul(x, TransposedKernel(KERNEL.T), "float32"), x @ KERNEL, atol=1e-5
    )


def test_a_bias_gets_the_sum_of_its_rows_gradients():
    x_grad, bias_grad = jax.grad(lambda *x: (add_bias(*x) ** 2).sum() / 2, (0, 1))(X, X[0, 0])
    np.testing.assert_allclose(x_grad, X + X[0, 0], atol=1e-6)
    np.testing.assert_allclose(bias_grad, (X + X[0, 0]).sum(axis=(0, 1)), atol=1e-5)


def test_the_backward_pass_keeps_bfloat16_operands():
    loss = jax.grad(lambda x, k: (matmul(x, k, "bfloat16") ** 2).sum(), (0, 1))
    products = re.findall(r"dot_general.*", jax.jit(loss).lower(X, KERNEL).as_text())
    assert len(products) == 3
    assert all(re.search(r"xbf16>, tensor<\w+xbf16>\) -> tensor<\w+xf32>", p) for p in products)


@pytest.mark.parametrize(
    ("seconds", "chosen"), [(0.3, "bfloat16"), (0.95, "float32"), (2, "float32")]
)
def test_auto_follows_the_measurement_and_remembers_it(seconds, chosen, monkeypatch, tmp_path):
    monkeypatch.setenv("LVAE_CACHE_DIR", str(tmp_path))
    rates = {"float32": 1.0, "bfloat16": 1 / seconds}
    monkeypatch.setattr(device, "product_rate", lambda _, precision: rates[precision])
    assert device.faster_precision() == chosen
    monkeypatch.setattr(device, "product_rate", None)
    assert device.faster_precision() == chosen


@pytest.mark.parametrize("writable", [True, False])
def test_compiled_programs_are_kept_where_that_is_possible(writable, monkeypatch, tmp_path):
    if not writable:
        (tmp_path / "cache").touch()
    monkeypatch.setenv("LVAE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    script = """
import jax
from lvae_jax.nn.device import use_compilation_cache
use_compilation_cache()
print(jax.config.jax_compilation_cache_dir)
"""
    assert python("-c", script).startswith(str(tmp_path) if writable else "None")


def test_a_bfloat16_table_is_never_widened_whole():
    table = jax.ShapeDtypeStruct((1 << 16, 64), jnp.bfloat16)

    def loss(table, ids):
        return token_nll(Embedding(FrozenWeight(table))(ids), table, ids, "bfloat16")

    memory = jax.jit(loss).lower(table, jnp.arange(4)).compile().memory_analysis()
    assert memory.temp_size_in_bytes < table.size


@pytest.mark.parametrize(("platform", "rounded"), [("cpu", False), ("tpu", True), ("cuda", True)])
def test_only_accelerators_round_a_kernel_that_has_one_row_a_sentence(platform, rounded):
    layer = SentenceDense(8, 5, precision="bfloat16", rngs=nnx.Rngs(0))
    program = jax.jit(layer).trace(X).lower(lowering_platforms=(platform,))
    assert ("xbf16>" in program.as_text()) == rounded
    np.testing.assert_allclose(layer(X), X @ layer.kernel[...], atol=0.05)
