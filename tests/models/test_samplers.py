import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from scipy.integrate import solve_ivp
from scipy.special import expit

from lvae_jax.models.samplers import (
    FieldSettings,
    FlowMatching,
    PlugIns,
    SamplerModule,
    descend_energy,
)
from tests.spaces import KEY, built, compiled

W = np.float32([[1.5, 0.5], [-0.5, 1.0]])
"""For each of two attributes, the direction of its second value."""


def test_latentops_solves_its_ode_for_any_set_of_attributes():
    def classifier(x):
        return [jnp.stack([0 * x[:, 0], x @ w], axis=1) for w in W]

    wanted, start = np.array([[1, 0], [1, -1], [-1, -1]]), np.float32([[-1, 0.5]] * 3)
    moved = jax.jit(lambda weight: descend_energy(start, wanted, classifier, weight))
    for values, found in zip(wanted, moved(2.0), strict=True):

        def slope(time, x, values=values):
            return (0.1 + 19.9 * time) * ((expit(W @ x) - values) * (values >= 0)) @ W

        path = solve_ivp(slope, (1, 0), start[0], rtol=1e-8).y
        np.testing.assert_allclose(found, path[:, -1], atol=5e-3)
    np.testing.assert_array_equal(moved(0.0), start)
    assert np.isfinite(moved(1000.0)).all()


def trained(config, steps):
    """On two clusters, at -4 and 4 in the first dimension, whose label is their side."""
    values = np.arange(256)[:, None] % 2
    z = np.random.default_rng(0).normal(0, 0.5, (256, 2)).astype("f") + (8 * values - 4) * [1, 0]
    module = SamplerModule(config, 2, [2], nnx.Rngs(0))
    module.moments[...] = jnp.float32([[0, 0], np.log(z.std(axis=0))])
    graph, weights, rest = nnx.split(module, nnx.Param, ...)
    optimizer = optax.adam(optax.linear_schedule(0.02, 0, steps))

    def step(state, key):
        def loss(weights):
            return sum(nnx.merge(graph, weights, rest).losses(z, values, key).values()).mean()

        update, moments = optimizer.update(jax.grad(loss)(state[0]), state[1])
        return (optax.apply_updates(state[0], update), moments), None

    (weights, _), _ = jax.lax.scan(
        step, (weights, optimizer.init(weights)), jax.random.split(KEY, steps)
    )
    return nnx.merge(graph, weights, rest), z.astype("f"), values


@pytest.mark.large
def test_flow_matching_recovers_both_clusters_and_goes_back_and_forth():
    sampling, z, values = trained(
        FlowMatching(field=FieldSettings(hidden=32, layers=2), guidance=1), 600
    )

    def run(own):
        drawn = (own.sample_with(jnp.full((500, 1), value), KEY) for value in (-1, 1))
        return *drawn, own.move_to(z, values), own.move_to(z, 1 - values)

    free, second, same, other = compiled(run, sampling)
    assert np.mean(abs(abs(free[:, 0]) - 4) < 1.5) > 0.9
    assert np.mean(free[:, 0] > 0) == pytest.approx(0.5, abs=0.1)
    np.testing.assert_allclose(
        [second.mean(axis=0), second.std(axis=0)], [[4, 0], [0.5, 0.5]], atol=0.15
    )
    np.testing.assert_allclose(same, z, atol=0.05)
    assert (np.sign(other[:, 0]) == -np.sign(z[:, 0])).all()
    assert np.corrcoef(other[:, 1], z[:, 1])[0, 1] > 0.9


@pytest.mark.large
def test_a_plug_in_draws_from_its_own_cluster():
    sampling, z, values = trained(PlugIns(size=2, capacity=1), 400)
    drawn, moved = compiled(
        lambda x: (x.sample_with(values, KEY), x.move_to(z, 1 - values)), sampling
    )
    assert np.mean(np.sign(drawn[:, 0]) == np.sign(z[:, 0])) > 0.97
    assert np.mean(np.sign(moved[:, 0]) == -np.sign(z[:, 0])) > 0.9


def test_a_plug_in_learns_from_no_other_attributes_labels():
    module = built(lambda rngs: PlugIns().generator(2, [2, 3], rngs), 0.1)
    values = np.array([[0, -1], [1, -1]])
    gradients = compiled(nnx.grad(lambda x: x.losses(W, values, KEY)["plug_ins"].sum()), module)
    for gradient in jax.tree.leaves(gradients):
        assert gradient.reshape(5, -1).any(axis=1).tolist() == [True, True, False, False, False]
