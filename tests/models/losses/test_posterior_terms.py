import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from scipy.special import logsumexp
from scipy.stats import norm

from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.discrete import Joint
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.models.losses.adversarial import Adversarial, Critic, Sharpness
from lvae_jax.models.losses.kl import (
    Capacity,
    DensityGap,
    FactorPosteriors,
    ImportanceWeighted,
    TotalCorrelation,
    kl_parts,
)
from lvae_jax.models.losses.term import Outputs
from lvae_jax.nn.distributions import DiagonalGaussian
from tests.spaces import built, compiled, forward_pass, space_of

MEANS, LOGS = np.random.default_rng(0).normal(size=(2, 6, 3)).astype(np.float32)
KL = (MEANS**2 + np.exp(LOGS) - LOGS - 1) / 2


def value_of(term, space, evidence, weights, progress=1.0):
    forward = forward_pass(space, evidence)
    densities, by_term = forward.densities(forward.z), {term.kind: term.per_row(forward)}
    outputs = Outputs(densities.moments, forward.z, densities.kl, weights=weights, by_term=by_term)
    return term(outputs, jnp.float32(progress))


def test_the_density_gap_is_the_kl_of_the_real_rows_mixture_in_each_dimension():
    gap = nnx.jit(
        lambda space, weights: value_of(
            DensityGap(samples=1024), space, DiagonalGaussian(MEANS, LOGS), weights
        )[0]
    )
    space, line = space_of(Gaussian(size=3)), np.linspace(-15, 15, 3001)[:, None]
    assert gap(space, np.eye(6, dtype="f")[0]) == pytest.approx(KL[0].sum(), abs=0.15)
    mixed = norm.pdf(line[:, None], MEANS[:4], np.exp(LOGS[:4] / 2)).mean(axis=1) + 1e-300
    expected = (mixed * (np.log(mixed) - norm.logpdf(line))).sum() * 0.01
    assert gap(space, np.float32([1, 1, 1, 1, 0, 0])) == pytest.approx(expected, abs=0.08)
    assert expected < KL[:4].sum(axis=1).mean() - 0.5


class Noisy:
    """A decoder for which p(x|z) is N(x; z, I)."""

    def nll(self, target, z):
        return -DiagonalGaussian(z, jnp.zeros_like(z)).log_prob(target)


def test_the_weighted_bound_rises_from_the_sampled_elbo_to_the_likelihood():
    x, evidence = np.ones((500, 1), np.float32), DiagonalGaussian(*np.zeros((2, 500, 1), "f"))

    def run(space):
        forward = forward_pass(
            space, evidence, batch=Batch(target=x), decoder=Noisy(), steer=lambda z: z
        )
        forward = forward._replace(nll=Noisy().nll(x, forward.z))
        return forward.nll, *(ImportanceWeighted(samples=n).per_row(forward) for n in (1, 64))

    nll, one, many = compiled(run, space_of(Gaussian(size=1)))
    np.testing.assert_allclose(one, nll, atol=1e-5)  # here q = p
    assert many.mean() == pytest.approx(-norm.logpdf(1, scale=2**0.5), abs=0.02)
    assert one.mean() > many.mean() + 0.2


def test_the_three_parts_are_those_of_the_batchs_mixture_and_add_up_to_the_sampled_kl():
    log_chances = np.log(np.random.default_rng(1).dirichlet(np.ones(4), 6)).astype("f")
    chosen, z = np.array([0, 3, 3, 1, 2, 0]), MEANS + 0.3
    found = FactorPosteriors(
        DiagonalGaussian(MEANS, LOGS), z, [log_chances], [np.eye(4, dtype="f")[chosen]]
    )
    parts = np.array(jax.jit(kl_parts)(found, np.float32([1, 1, 1, 1, 1, 0])))[:, :5]
    logs = np.concatenate(
        [norm.logpdf(z[:, None], MEANS, np.exp(LOGS / 2)), log_chances[:, chosen].T[..., None]],
        axis=2,
    )[:5, :5]
    correlation = logsumexp(logs.sum(axis=2), axis=1, b=0.2) - logsumexp(logs, 1, 0.2).sum(axis=1)
    np.testing.assert_allclose(parts[1], correlation, atol=1e-4)
    sampled = np.diag(logs.sum(axis=2)) - norm.logpdf(z[:5]).sum(axis=1) + np.log(4)
    np.testing.assert_allclose(parts.sum(axis=0), sampled, atol=1e-4)


@pytest.mark.parametrize(("second", "nats"), [([0, 0, 1, 1], np.log(2)), ([0, 1, 0, 1], 0)])
def test_a_copied_variable_has_a_total_correlation_and_an_independent_one_none(second, nats):
    logits = 30 * np.c_[np.eye(2)[[0, 0, 1, 1]], np.eye(2)[second]].astype("f")
    term, evidence = TotalCorrelation(weight=3, capacity=2), DiagonalGaussian(logits, 0 * logits)
    space = space_of(Joint(size=0, categories=(2, 2)))
    value, logs = compiled(lambda x: value_of(term, x, evidence, np.ones(4, "f"), 0.25), space)
    assert logs["total_correlation"] == pytest.approx(nats, abs=1e-5)
    assert value == pytest.approx(np.log(4) - nats + 3 * (1 - nats), abs=1e-4)


def test_capacities_rise_and_the_discrete_one_stops_at_what_it_can_hold():
    evidence = DiagonalGaussian(*(np.c_[x, np.zeros((6, 2), "f")] for x in (MEANS, LOGS)))
    term, space = Capacity(weight=2, continuous=8), space_of(Joint(size=3, categories=(2,)))
    value, _ = compiled(lambda x: value_of(term, x, evidence, np.ones(6, "f"), 0.25), space)
    assert value == pytest.approx(2 * (abs(KL.sum(axis=1).mean() - 4) + np.log(2)), rel=1e-5)


def test_sharpness_is_the_size_of_the_log_variances():
    outputs = Outputs(DiagonalGaussian(MEANS, LOGS), weights=np.ones(6, "f"))
    assert Sharpness()(outputs, 0)[0] == pytest.approx(0.01 * np.abs(LOGS).sum(axis=1).mean())


@pytest.mark.parametrize("objective", ["classifier", "dual"])
def test_the_critic_finds_a_known_kl_and_each_side_learns_from_its_own_loss_alone(objective):
    config = Adversarial(objective=objective, hidden=16)
    graph, weights = nnx.split(built(lambda rngs: Critic(config, 1, rngs), 0.3))
    encoded, drawn = np.random.default_rng(0).normal(size=(2, 4000, 1)).astype("f")
    encoded += 1

    def loss(side, weights, encoded):
        return nnx.merge(graph, weights).losses(encoded, drawn)[side].mean()

    @jax.jit
    def run(weights):
        def step(state, _):
            gradient = jax.grad(loss, 1)(0, state[0], encoded)
            update, moments = optax.adam(0.03).update(gradient, state[1])
            return (optax.apply_updates(state[0], update), moments), None

        (weights, _), _ = jax.lax.scan(step, (weights, optax.adam(0.03).init(weights)), length=200)
        gradients = [jax.grad(loss, (1, 2))(side, weights, encoded) for side in (0, 1)]
        return nnx.merge(graph, weights).log_ratio(encoded).mean(), gradients

    kl, ((_, critic_to_latents), (model_to_critic, model_to_latents)) = run(weights)
    assert kl == pytest.approx(0.5, abs=0.07)
    assert not any(np.any(x) for x in jax.tree.leaves((critic_to_latents, model_to_critic)))
    assert np.asarray(model_to_latents).sum() > 0.1  # back towards the prior
