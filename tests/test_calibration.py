"""A quick run of benchmarks/calibration.py. The limits allow for its Monte Carlo error."""

import calibration
import pytest

import bayesift as bs

TRUE_PRIORS = {name: each for name, each in calibration.scenarios().items() if each.is_prior_true}


def is_calibrated(result):
    summary = result.summary()
    least = min(summary["coefficient PIT: p"], summary["response PIT: p"])
    return summary["in standard errors"] < 3.5 and least > 0.001


@pytest.mark.parametrize("name", TRUE_PRIORS)
def test_probabilities_mean_what_they_say(name):
    scenario = TRUE_PRIORS[name]
    result = calibration.calibrate(scenario, round(150 * scenario.share))
    assert result.refused <= 3
    assert is_calibrated(result), result.summary()


def test_the_check_notices_a_wrong_prior():
    wrong = calibration.Scenario("gaussian", bs.priors.GPrior(1), bs.methods.Enumerate(), 20)
    assert not is_calibrated(calibration.calibrate(wrong, 100))
