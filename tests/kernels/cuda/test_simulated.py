"""The real kernel, run by numba-cuda's simulator, against the CPU."""

import itertools

import cuda_jobs
import naive
import numpy as np
import pytest

from bayesift import priors
from bayesift.kernels.cuda.groups import UNROLLED
from bayesift.model_priors import Bernoulli, BetaBinomial, BySize, Uniform
from bayesift.spaces import Subsets

CLOSE = {"rtol": 1e-9, "atol": 1e-9}


@pytest.fixture
def compare(simulator):
    """Check the whole tally, and return it with whether each launch overflowed."""

    def check(data, shape=(), **settings):
        ours, overflowed = simulator(cuda_jobs.fit, data, "cuda", shape, **settings)
        theirs, _ = simulator(cuda_jobs.fit, data, "cpu", **settings)
        assert list(ours.top.models) == list(theirs.top.models)
        assert list(ours.sample.models) == list(theirs.sample.models)
        expected = theirs.to_arrays()
        for name, array in ours.to_arrays().items():
            if not name.endswith("_models"):
                np.testing.assert_allclose(array, expected[name], err_msg=name, **CLOSE)
        np.testing.assert_allclose(ours.moments.variance, theirs.moments.variance, rtol=1e-9)
        return ours, overflowed

    return check


@pytest.mark.parametrize(
    "prior",
    [
        priors.GPrior(),
        priors.GPrior(0.01),
        priors.GPrior(1e9),
        priors.Robust(),
        priors.HyperG(),
        priors.HyperGN(),
        priors.ZellnerSiow(),
        priors.EmpiricalBayes(),
        priors.AIC(),
        priors.BIC(),
    ],
    ids=str,
)
def test_each_prior(compare, prior):
    compare(naive.correlated(0, 40, 8), {"columns": 7}, prior=prior)


@pytest.mark.parametrize(
    "settings",
    [
        {"model_prior": Uniform()},
        {"model_prior": BetaBinomial(expected_size=2)},
        {"model_prior": Bernoulli({f"x{j}": (j + 1) / 11 for j in range(9)})},
        {"model_prior": BySize([0, 1, 0, 2, 3])},
        {"model_prior": BySize([0] * 9 + [1])},
        {"space": Subsets(max_size=1)},
    ],
    ids=["uniform", "beta-binomial", "by term", "gaps in size", "one model", "cap"],
)
def test_each_model_prior(compare, settings):
    data = naive.correlated(1, 40, 9)
    compare(data, {"columns": 7}, prior=priors.GPrior(), **settings)


@pytest.mark.parametrize("p", [1, 4, 5, 6])
def test_fewer_terms_than_a_launch_takes(compare, p):
    compare(naive.correlated(2, 30, p, signals=1), prior=priors.BIC())


@pytest.mark.parametrize("prior", [priors.GPrior(), priors.Robust()], ids=str)
@pytest.mark.parametrize("levels", [(12, 11, 8), (11, 10, 5), (10, 8, 6)], ids=str)
def test_each_division_of_the_columns(compare, prior, levels):
    compare(naive.correlated(9, 40, 12), {"levels": levels}, prior=prior)


def test_one_residual_degree_of_freedom(compare):
    compare(naive.correlated(2, 8, 6), prior=priors.BIC())


@pytest.mark.parametrize("option", ["weights", "frequencies"])
def test_always_and_weights_against_the_twin(simulator, option):
    data = naive.correlated(3, 40, 8)
    case = naive.plain_case(data.drop(columns="x0"), always="x0", **{option: "w"})
    case.data = data.assign(w=np.arange(40) % 3 + 1)
    case.base = np.column_stack([case.base, data["x0"]])
    post = simulator(cuda_jobs.posterior, case.data, **case.options)
    naive.assert_agrees(post, naive.average(case))


def test_an_overflowing_buffer_loses_no_model(compare):
    shape = {"columns": 9, "headroom": 0.3}
    tally, overflowed = compare(naive.correlated(4, 30, 10), shape, prior=priors.GPrior())
    assert any(overflowed)
    assert len(tally.sample) == cuda_jobs.SAMPLE_SIZE + 1


def test_weights_far_outside_the_range_of_floats(compare):
    data = naive.correlated(5, 5000, 9, signals=6)
    tally, _ = compare(data, {"columns": 7}, prior=priors.GPrior(), keep=512)
    assert np.ptp(tally.top.log_weights) > 1500


def test_a_weightless_region_that_lists_models(compare):
    data = naive.correlated(66, 20000, 11, signals=3, noise=5.0)
    tally, _ = compare(data, {"columns": 7}, prior=priors.AIC(), keep=300)
    assert np.isfinite(tally.moments.variance).all()


def test_light_regions_are_skipped(compare):
    data = naive.correlated(6, 400, 12, signals=4, noise=0.3)
    _, launches = compare(data, {"columns": 8}, prior=priors.GPrior())
    assert len(launches) < 12  # of 16 regions


def test_the_same_bits_on_any_number_of_threads(simulator):
    data, shape = naive.correlated(7, 40, 10), {"columns": 7}
    (one, _), (four, _) = (
        simulator(cuda_jobs.fit, data, "cuda", shape, prior=priors.GPrior(), threads=threads)
        for threads in (1, 4)
    )
    np.testing.assert_equal(one.to_arrays(), four.to_arrays())


def test_an_interrupted_run_resumes_to_the_same_bits(simulator, tmp_path):
    call = naive.correlated(8, 40, 10), "cuda", {"columns": 7}
    settings = {"prior": priors.GPrior(), "checkpoint": tmp_path / "run"}
    whole, all_launches = simulator(cuda_jobs.fit, *call, prior=priors.GPrior())
    simulator(cuda_jobs.fit_until, 0.5, *call, **settings)
    resumed, launches = simulator(cuda_jobs.fit, *call, **settings)
    assert 0 < len(launches) <= len(all_launches) / 2
    np.testing.assert_equal(resumed.to_arrays(), whole.to_arrays())


def test_workers_are_not_sent_the_devices_arrays(simulator):
    assert simulator(cuda_jobs.pickled_bytes_of_a_workspace, [(1000, 3)]) < 200


@pytest.mark.parametrize(
    ("name", "values", "exact", "close"),
    [
        ("reciprocal", np.geomspace(1e-30, 1e3, 999), np.reciprocal, {"rtol": 1e-15}),
        ("log", np.geomspace(1e-30, 1e9, 999), np.log, {"rtol": 5e-16, "atol": 2e-15}),
        ("exp", np.append(np.linspace(-699, 500, 999), [-np.inf, -800]), np.exp, {"rtol": 2e-13}),
    ],
    ids=["reciprocal", "log", "exp"],
)
def test_arithmetic(simulator, name, values, exact, close):
    np.testing.assert_allclose(
        simulator(cuda_jobs.arithmetic, name, values), exact(values), **close
    )


def test_the_least_draw_of_a_group(simulator):
    rng = np.random.default_rng(0)
    terms, roots = rng.random((UNROLLED + 1, 2)), 20 * rng.random(500)
    added = np.array(list(itertools.product([0, 1], repeat=UNROLLED))) @ terms[1:, 1]
    least = (np.add.outer(roots, added) % 1).min(axis=1)
    np.testing.assert_allclose(simulator(cuda_jobs.least_draws, terms, roots), least, atol=1e-14)
