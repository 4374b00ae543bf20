import numpy as np
import pytest
from scipy import stats

from bayesift.evidence.student import StudentMixtures


def test_a_quantile_inside_a_point_mass_at_zero_is_exactly_zero():
    location, scale, weight = np.array([[0.0, 0.3], [0.0, 1.0], [0.9, 0.1]])
    mixture = StudentMixtures(np.array([0, 2]), location, scale, weight, np.full(2, np.inf))
    assert [mixture.quantile(each)[0] for each in (0.05, 0.5, 0.9)] == [0, 0, 0]
    assert mixture.quantile(0.975)[0] == pytest.approx(stats.norm.ppf(0.75, loc=0.3))


def test_a_far_component_moves_no_quantile_to_zero():
    location, scale, weight = np.array([[5.0, 1e18], [1.0, 1e18], [1 - 1e-6, 1e-6]])
    mixture = StudentMixtures(np.array([0, 2]), location, scale, weight, np.full(2, np.inf))
    assert mixture.quantile(0.5)[0] != 0
