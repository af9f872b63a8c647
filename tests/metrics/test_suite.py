"""Most cases share one shape, so that the eight scores compile once."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lvae_jax as lvae
from benchmarks import metrics_reference
from lvae_jax import metrics
from lvae_jax.metrics.factors import prepare_factor_data
from tests.support import compilations

pytestmark = pytest.mark.usefixtures("optimized")

ROWS = 1500
RANDOM = np.random.default_rng(0)
FACTORS = RANDOM.integers(4, size=(ROWS, 4))
NOISE = RANDOM.normal(size=(ROWS, 8))
DEAD = np.zeros((ROWS, 4))
NAMES = [
    *("z_diff", "z_min_var", "mig", "modularity", "explicitness"),
    *("disentanglement", "completeness", "informativeness"),
]
UNEVEN = np.c_[FACTORS[:, 0] > 0, FACTORS[:, 1] % 3, FACTORS[:, 2:]]
MIXED = UNEVEN @ (np.eye(4, 8) + RANDOM.normal(0, 0.35, (4, 8))) + 0.6 * NOISE


def scores(codes, factors=FACTORS, seed=0):
    return {name: float(x) for name, x in metrics.all_scores(codes, factors, seed).items()}


@pytest.fixture(scope="module")
def mixed_scores(optimized):
    return scores(MIXED, UNEVEN)


@pytest.mark.parametrize(
    ("codes", "wanted"),
    [
        pytest.param(np.c_[FACTORS, DEAD], [1, 1, 1, 0.5, 1, 1, 1, 1], id="perfect, and 4 dead"),
        pytest.param(np.c_[FACTORS, FACTORS], [1, 1, 0, 1, 1, 1, 2 / 3, 1], id="each twice"),
        pytest.param(np.c_[DEAD, DEAD], [0.25, 0, 0, 0, 0.5, 0, 0, 0.25], id="collapsed"),
        pytest.param(NOISE, [0.25, 0.25, 0, None, 0.5, 0, 0, 0.25], id="random"),
    ],
)
def test_known_answers(codes, wanted):
    known = {name: x for name, x in zip(NAMES, wanted, strict=True) if x is not None}
    found = scores(codes)
    assert list(found) == NAMES
    assert {name: found[name] for name in known} == pytest.approx(known, abs=0.035)


def test_a_rotation_keeps_the_information_and_loses_the_axes():
    hadamard = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2
    found = scores(np.c_[FACTORS @ hadamard, DEAD])
    assert found["explicitness"] > 0.99
    assert found["informativeness"] > 0.85
    assert max(found["mig"], found["disentanglement"]) < 0.05
    assert found["z_min_var"] < 0.35


def test_against_scikit_learn_and_scipy(mixed_scores):
    # In our own order, so that both sides train on the same rows.
    trial = prepare_factor_data(MIXED, UNEVEN, 0, varying=2)
    wanted = metrics_reference.all_scores(np.asarray(trial.codes), np.asarray(trial.labels.columns))
    assert all(0.05 < value < 0.99 for value in wanted.values())  # none is a trivial case
    tolerances = [0.02, 0.02, 1e-4, 1e-4, 1e-3, 0.015, 0.015, 0.015]
    for name, tolerance in zip(NAMES, tolerances, strict=True):
        assert mixed_scores[name] == pytest.approx(wanted[name], abs=tolerance), name


def test_each_function_gives_its_own_score_and_a_repeat_compiles_nothing(mixed_scores):
    wanted = mixed_scores
    with compilations() as compiled:
        assert {name: float(getattr(metrics, name)(MIXED, UNEVEN)) for name in NAMES} == wanted
        seeded = metrics.z_diff(MIXED, UNEVEN, 3)
        assert scores(MIXED, UNEVEN, 4) != wanted
    assert not compiled
    assert metrics.z_diff(MIXED, UNEVEN, jax.random.key(3)) == seeded


def test_under_jit_and_vmap_over_seeds_with_fewer_dimensions_than_factors():
    traced = jax.jit(jax.vmap(metrics.all_scores, (None, None, 0)))
    found = jax.device_get(traced(FACTORS[:600, :2], 7 * FACTORS[:600] - 3, jnp.arange(2)))
    # Two factors are held and two are not; z-diff and informativeness guess at those.
    for name, wanted in zip(NAMES, [0.75, 0.5, 0.5, 1, 0.75, None, 0.5, 0.625], strict=True):
        if wanted is not None:
            assert found[name] == pytest.approx([wanted] * 2, abs=0.06), name
    assert found["informativeness"][0] != found["informativeness"][1]


def test_traced_input_that_would_be_refused_gives_nan():
    mig = jax.jit(metrics.mig)
    assert np.isfinite(mig(MIXED, FACTORS))
    assert np.isnan(mig(np.where(NOISE > 3, np.inf, MIXED), FACTORS))
    assert np.isnan(mig(MIXED, RANDOM.integers(65, size=(ROWS, 4))))  # 260 values


def test_the_numbering_of_values_and_the_scale_of_codes_do_not_matter(mixed_scores):
    wanted = mixed_scores
    assert scores(MIXED, UNEVEN.astype(np.int64) * 2**40 - 5) == wanted
    assert scores(MIXED, UNEVEN.astype(float)) == wanted
    assert scores(MIXED * 1e30, UNEVEN) == pytest.approx(wanted, abs=0.01)


def test_a_constant_factor_is_ignored_and_tiny_classes_are_defined():
    found = scores(np.c_[FACTORS[:, :3], DEAD, DEAD[:, 0]], FACTORS * [1, 1, 1, 0])
    assert found == pytest.approx({**dict.fromkeys(NAMES, 1), "modularity": 3 / 8}, abs=0.01)
    rare = np.c_[FACTORS[:, :2], np.arange(ROWS) == 0, np.minimum(np.arange(ROWS), 3)]
    assert all(0 <= value <= 1 for value in scores(NOISE, rare).values())


@pytest.mark.large
def test_intervals_and_random_codes(cli, tmp_path):
    np.save(tmp_path / "x.npy", MIXED)
    np.save(tmp_path / "y.npy", UNEVEN)
    arguments = ["metrics", "--codes", tmp_path / "x.npy", "--factors", tmp_path / "y.npy"]
    plain, found = (json.loads(cli(*arguments, "--json", *x)[1]) for x in ([], ["--details"]))
    assert plain == scores(MIXED, UNEVEN)
    assert {name: x["value"] for name, x in found.items()} == pytest.approx(plain, abs=0.005)
    assert found["explicitness"]["random"] == pytest.approx(0.5, abs=0.04)
    assert f"{found['mig']['low']:.3f} to" in cli(*arguments)[1]

    # Against the spread over fresh samples of the same population.
    mixing, fresh = np.linalg.lstsq(UNEVEN, MIXED - 0.6 * NOISE)[0], []
    for _ in range(8):
        factors = RANDOM.permuted(UNEVEN, axis=0)
        fresh.append(scores(factors @ mixing + RANDOM.normal(0, 0.6, MIXED.shape), factors))
    for name, score in found.items():
        deviation = (score["high"] - score["low"]) / (2 * 1.96)
        assert 0.4 < deviation / np.std([x[name] for x in fresh], ddof=1) < 3, name


@pytest.mark.parametrize(
    ("codes", "factors", "message"),
    [
        (NOISE[:50], FACTORS, "codes have 50 rows, but factors have 1,500"),
        (NOISE[:5], FACTORS[:5], "at least 12"),
        (np.r_[NOISE[:-1], [[np.nan] * 8]], FACTORS, "codes: row 1500 holds NaN"),
        (NOISE, FACTORS / 2, "is not a whole number"),
        (NOISE, FACTORS * [1, 0, 0, 0], "1 of them vary"),
        (NOISE, np.c_[FACTORS, np.arange(ROWS)], "no two rows share a value in column 5"),
        (NOISE, np.arange(ROWS * 4).reshape(-1, 4) % 2800, "the limit is 2,048"),
        (NOISE[:, :, None], FACTORS, r"not shape \(1500, 8, 1\)"),
        (NOISE, FACTORS.astype(str), "factors must be real numbers"),
    ],
)
def test_bad_arrays_are_named(codes, factors, message, cli, tmp_path):
    with pytest.raises(lvae.InputError, match=message):
        metrics.all_scores(codes, factors)
    np.save(tmp_path / "x.npy", codes)
    np.save(tmp_path / "y.npy", factors)
    status, _, err = cli("metrics", "--codes", tmp_path / "x.npy", "--factors", tmp_path / "y.npy")
    assert (status, err.count("\n"), "x.npy" in err) == (2, 1, True)
