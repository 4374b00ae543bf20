"""Ordinal and multinomial regression, against R and against a slow twin."""

import numpy as np
import pytest
from naive_categorical import FAMILIES, MODELS, Fit, housing, simulate

import bayesift as bs

each_kind = pytest.mark.parametrize("kind", FAMILIES)

# From MASS 7.3's polr and nnet 7.3's multinom, with reltol=1e-15, on Sat ~ Infl + Type + Cont: the
# gain in log-likelihood, the first and last coefficient with their standard errors, and inclusion
# under BIC from the fits of all eight models.
R = {
    "logit": (84.8641609933, [[-0.496135139, 0.124847245], [0.360284005, 0.095535798]]),
    "probit": (84.5943892407, [[-0.299827921, 0.076153732], [0.222385830, 0.058122669]]),
    "multinomial": (89.3968773523, [[-0.419228736, 0.172934533], [0.481827011, 0.124137065]]),
}


def fit(kind, data, formula="y ~ a + b", **options):
    return bs.fit(formula, data, family=FAMILIES[kind], threads=1, **options)


@each_kind
def test_the_maximum_is_that_of_r(kind):
    post = fit(
        kind, housing(), "Sat ~ Infl + Type + Cont", frequencies="Freq", prior=bs.priors.AIC()
    )
    full, (gain, ends) = post.model(["Infl", "Type", "Cont"]), R[kind]
    assert full.log_bayes_factor + len(full.coefficients) - 2 == pytest.approx(gain, abs=1e-6)
    np.testing.assert_allclose(full.coefficients.iloc[[0, -1], :2], ends, atol=1e-6)


@each_kind
@pytest.mark.parametrize(
    ("labels", "always", "g"), [(3, (), "effective"), (6, ("z",), "effective"), (4, ("z",), 10)]
)
def test_bayes_factors_are_those_of_the_twin(kind, labels, always, g):
    data = simulate(labels=labels)
    post = fit(kind, data, always=always, prior=bs.priors.GPrior(g))
    logs = np.array([Fit(kind, data, terms, always, g).laplace() for terms in MODELS])
    found = [post.model(terms).log_bayes_factor for terms in MODELS]
    np.testing.assert_allclose(found, logs - logs[0], atol=2e-5)
