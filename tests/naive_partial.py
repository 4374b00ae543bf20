"""Slow, obvious twins of Cox's partial likelihood and of the conditional logistic one."""

import itertools

import numpy as np
from scipy import optimize, special


def _choice(x, weights, beta):
    """The log of a weighted sum of exp(x'β), with the mean and covariance of x under its terms."""
    logs = x @ beta + np.log(weights)
    shares = special.softmax(logs)
    mean = shares @ x
    return special.logsumexp(logs), mean, (x - mean).T @ ((x - mean) * shares[:, None])


def cox_choices(x, start, stop, status, strata, ties="efron"):
    """For each event: its columns, those of the rows at risk, and how much each of those counts."""
    choices = []
    for stratum, time in sorted(
        {(s, t) for s, t, e in zip(strata, stop, status, strict=True) if e}
    ):
        at_risk = (strata == stratum) & (start < time) & (time <= stop)
        fails = at_risk & (stop == time) & (status == 1)
        for done, row in enumerate(np.flatnonzero(fails)):
            weights = 1 - fails * done / fails.sum() * (ties == "efron")
            choices.append((x[row], x[at_risk], weights[at_risk]))
    return choices


def set_choices(x, y, strata):
    """For each set: the sum of its cases' columns, and that of every subset of the same size."""
    choices = []
    for own in (strata == each for each in np.unique(strata)):
        if 0 < (count := int(y[own].sum())) < own.sum():
            sums = np.array([sum(rows) for rows in itertools.combinations(x[own], count)])
            choices.append((y[own] @ x[own], sums, np.ones(len(sums))))
    return choices


def log_likelihood(choices, beta):
    """With its gradient and information."""
    value, gradient, information = 0.0, 0 * beta, np.zeros((len(beta), len(beta)))
    for chosen, offered, weights in choices:
        log, mean, covariance = _choice(offered, weights, beta)
        value, gradient = value + chosen @ beta - log, gradient + chosen - mean
        information += covariance
    return value, gradient, information


def mode(choices, columns, precision):
    """Of the likelihood times a normal kernel: the height, the coefficients and the information."""

    def parts(own):
        beta = np.zeros(len(choices[0][0]))
        beta[columns] = own
        value, gradient, information = log_likelihood(choices, beta)
        return (
            own @ precision @ own / 2 - value,
            precision @ own - gradient[columns],
            information[np.ix_(columns, columns)] + precision,
        )

    own = np.zeros(len(columns))
    if columns:
        own = optimize.minimize(
            lambda b: parts(b)[:2], own, jac=True, hess=lambda b: parts(b)[2], method="trust-exact"
        ).x
        own -= np.linalg.solve(parts(own)[2], parts(own)[1])
    return -parts(own)[0], own, parts(own)[2]


def prior_precision(choices, base, columns, g):
    """The g-prior's: the columns' information at the base model's maximum, given the base."""
    beta = np.zeros(len(choices[0][0]))
    beta[base] = mode(choices, base, np.zeros((len(base), len(base))))[1]
    whole = log_likelihood(choices, beta)[2][np.ix_(base + columns, base + columns)]
    return np.linalg.inv(np.linalg.inv(whole)[len(base) :, len(base) :]) / g


def log_bayes_factor(choices, base, columns, g):
    """By Laplace's method, with flat priors on the base."""

    def log_marginal(columns):
        precision = np.zeros((len(base + columns),) * 2)
        precision[len(base) :, len(base) :] = own = prior_precision(choices, base, columns, g)
        height, _, information = mode(choices, base + columns, precision)
        return height + (np.linalg.slogdet(own)[1] - np.linalg.slogdet(information)[1]) / 2

    return log_marginal(columns) - log_marginal([])
