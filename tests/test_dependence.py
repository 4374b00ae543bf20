"""A quick run of benchmarks/dependence.py. The limits allow for its Monte Carlo error."""

import dependence
import pytest


@pytest.mark.parametrize("form", ["(1 | group)", "ar1(time | group)"])
def test_probabilities_mean_what_they_say(form):
    summary = dependence.calibrate(form, 20, p=2)
    assert summary["in standard errors"] < 3.5
    assert min(value for name, value in summary.items() if name.endswith(" p")) > 0.001
