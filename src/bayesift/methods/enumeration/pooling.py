"""Join the enumerations of a pooled problem's parts."""

import numpy as np
from scipy.special import logsumexp, softmax

from bayesift.evidence.thinning import thinned_weights
from bayesift.methods.calibration import calibrated
from bayesift.methods.sets import joined, merged
from bayesift.problem import Problem
from bayesift.tally import SAMPLE_SIZE, Moments, Tally, Weighted

_SPARE = 100  # models


def pooled_tally(problem: Problem, tallies: list[Tally], keep: int) -> Tally:
    """From one for each part, whose sample stands for all models.

    The listed models are the best of those that weigh most in the parts' own lists.
    """
    masses = np.add([weight for weight, _ in problem.evidence.parts], [t.log_mass for t in tallies])
    log_mass, shares = float(logsumexp(masses)), softmax(masses)
    inclusion = shares @ np.array([each.inclusion for each in tallies])
    tops = [
        Weighted(each.top.models, each.top.log_weights - each.log_mass + mass)
        for each, mass in zip(tallies, masses, strict=True)
    ]
    listed = merged(joined(tops)).heaviest(_SPARE + 2 * keep).models
    samples = [
        Weighted(each.sample.models, each.sample.log_weights - each.log_mass + mass)
        for each, mass in zip(tallies, masses, strict=True)
    ]
    sample = merged(joined(samples))
    weights = thinned_weights(softmax(sample.log_weights), SAMPLE_SIZE)
    sample = Weighted(sample.models[weights > 0], np.log(weights[weights > 0]))
    return Tally(
        log_mass,
        inclusion,
        shares @ np.array([each.sizes for each in tallies]),
        Moments.mixed([each.moments for each in tallies], shares),
        Weighted(listed, problem.log_posterior(listed)).heaviest(keep),
        calibrated(sample, inclusion),
    )
