import numpy as np
import pytest
from scipy.signal import lfilter

from bayesift.methods.sampling.estimates import Estimates
from bayesift.methods.sampling.history import History
from bayesift.methods.sets import NO_MODELS

UNWATCHED = np.empty(0, np.int64)


def history_of(means, controls=None):
    weights = np.ones(means.shape[:2])
    controls = means[:, :, :0] if controls is None else controls
    lengths = np.ones(means.shape[1], np.int64)
    return History(lengths, weights, weights, means, controls, NO_MODELS, NO_MODELS)


@pytest.mark.parametrize("correlation", [0.0, 0.8, 0.95])
def test_errors_match_those_of_an_autoregression(correlation):
    noise = 0.01 * np.random.default_rng(0).normal(size=(4, 456, 500))
    series = lfilter([1], [1, -correlation], noise, axis=1)[:, 200:]
    found = Estimates.of(history_of(0.5 + series), UNWATCHED, 0.0)
    assert np.median(found.error) == pytest.approx(0.01 / (1 - correlation) / 32, rel=0.15)
    assert np.mean(np.abs(found.inclusion - 0.5) < 2 * found.error) > 0.92


def test_chains_in_different_modes_have_the_error_of_their_disagreement():
    levels = np.array([0.1, 0.1, 0.9, 0.9])
    means = levels[:, None, None] + 0.01 * np.random.default_rng(1).normal(size=(4, 64, 1))
    found = Estimates.of(history_of(means), UNWATCHED, 0.0)
    assert found.r_hat[0] > 1.5
    assert found.ess[0] < 8
    assert found.error[0] == pytest.approx(levels.std(ddof=1) / 2, rel=0.05)


@pytest.mark.parametrize("slope", [0.0, 0.05])
def test_control_variates_remove_what_they_explain_and_no_more(slope):
    controls, noise = np.random.default_rng(2).normal(size=(2, 4, 256, 40))
    means = 0.5 + slope * controls + 0.01 * noise
    found = Estimates.of(history_of(means, controls), np.arange(40), 0.0)
    assert np.median(found.error) == pytest.approx(0.01 / 32, rel=0.2)
    assert np.mean(np.abs(found.inclusion - 0.5) < 2 * found.error) >= 0.9


def test_a_control_that_never_comes_near_its_mean_of_zero_is_left_out():
    means = 0.2 + 0.1 * np.random.default_rng(3).normal(size=(4, 64, 1))
    found = Estimates.of(history_of(means, -1e-12 * means**2), np.arange(1), 0.0)
    assert found.inclusion[0] == pytest.approx(means.mean())
    assert found.error[0] == pytest.approx(0.1 / 16, rel=0.3)


def test_watched_terms_need_no_controls():
    means = np.random.default_rng(4).uniform(size=(1, 4, 3))
    found = Estimates.of(history_of(means), np.arange(3), 0.0)
    np.testing.assert_allclose(found.inclusion, means.mean(axis=(0, 1)))


def test_merging_batches_keeps_their_sums():
    part = history_of(np.random.default_rng(3).uniform(size=(2, 7, 3)))
    whole = part
    for _ in range(9):
        whole = whole.then(part, 16)
    assert (whole.steps, len(whole.lengths) <= 16) == (70, True)
    np.testing.assert_allclose(whole.inclusion.sum(axis=1), 10 * part.inclusion.sum(axis=1))
