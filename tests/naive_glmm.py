"""A slow, obvious twin of generalised linear models with a random intercept."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3

SCORES = np.linspace(-7, 7, 81)
LOG_SHARES = special.log_softmax(-(SCORES**2) / 2)


def simulate(family, groups, size, sd, seed=0, intercept=0.0):
    """`a` varies within groups and `b` between them."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.arange(groups * size) % groups)
    a, b = rng.normal(size=len(group)), rng.normal(size=groups)[group]
    predictor = intercept + 0.5 * a + 0.3 * b + sd * rng.normal(size=groups)[group]
    if family == "binomial":
        y = rng.binomial(1, special.expit(predictor))
    else:
        mean = np.exp(predictor) * (1 if family == "poisson" else rng.gamma(3, 1 / 3, len(group)))
        y = mean if family == "gamma" else rng.poisson(mean)
    return pd.DataFrame({"a": a, "b": b, "y": y, "group": group})


def log_likelihood(family, y, predictor, shape):
    if family == "binomial":
        return special.log_expit((2 * y - 1) * predictor)
    if family == "poisson":
        return y * predictor - np.exp(predictor) - special.gammaln(y + 1)
    if family == "gamma":
        logs = np.log(shape * y) - predictor
        return shape * logs - np.exp(logs) - special.gammaln(shape) - np.log(y)
    ways = special.gammaln(y + shape) - special.gammaln(shape) - special.gammaln(y + 1)
    odds = predictor - np.log(shape)
    return ways + y * special.log_expit(odds) + shape * special.log_expit(-odds)


class Twin:
    """Under GPrior("effective"). Parameters are log sd, any log shape, the intercept and slopes."""

    def __init__(self, family, data):
        self.family, self.data, self.y = family, data, data.y.to_numpy()
        self.first = 1 + (family in ("gamma", "negative_binomial"))
        self.members = pd.get_dummies(data.group, dtype=float).to_numpy().T
        self.precision = 0.0
        mode = self.mode(())
        mean, shape = np.exp(mode[self.first]), np.exp(mode[1 % len(mode)])
        own = {"negative_binomial": 1 / (1 / mean + 1 / shape), "gamma": shape}.get(family)
        self.precision = 0.25 if family == "binomial" else 1.0
        if own:
            weight = 1 / (1 / own + np.exp(2 * mode[0]))
            self.precision = weight if family == "gamma" else max(weight, 1)

    def columns(self, terms, rows=None):
        rows = self.data if rows is None else rows
        return np.c_[np.ones(len(rows)), rows[list(terms)]]

    def joint(self, theta, terms):
        """[group, score]: the log of the effect's prior times the group's likelihood."""
        predictor = (self.columns(terms) @ theta[self.first :])[:, None] + np.exp(theta[0]) * SCORES
        rows = log_likelihood(self.family, self.y[:, None], predictor, np.exp(theta[1]))
        return self.members @ rows + LOG_SHARES

    def log_density(self, theta, terms):
        x, slopes = self.columns(terms)[:, 1:], theta[self.first + 1 :]
        x = x - x.mean(axis=0)
        prior = self.precision * x.T @ x / len(x)
        value = (np.linalg.slogdet(prior / (2 * np.pi))[1] - slopes @ prior @ slopes) / 2
        logs = theta[: self.first] * [1, -0.5][: self.first]  # of sd and 1/√shape
        value += (logs - np.exp(logs)).sum()
        return value + special.logsumexp(self.joint(theta, terms), axis=1).sum()

    def mode(self, terms):
        start = np.zeros(self.first + 1 + len(terms))
        return optimize.minimize(
            lambda theta: -self.log_density(theta, terms), start, jac="3-point", tol=1e-7
        ).x

    def laplace(self, terms):
        """The log marginal likelihood, the mode and the covariance."""
        mode = self.mode(terms)
        information = -approx_hess3(mode, self.log_density, args=(terms,))
        volume = -np.linalg.slogdet(information / (2 * np.pi))[1] / 2
        return self.log_density(mode, terms) + volume, mode, np.linalg.inv(information)

    def sample(self, terms, count):
        """The log marginal likelihood by importance sampling, the draws and their shares."""
        _, mode, covariance = self.laplace(terms)
        uniform = stats.qmc.Sobol(len(mode), seed=0).random(count)
        scores = stats.t.ppf(uniform, 4)
        root = 1.1 * np.linalg.cholesky(covariance)
        draws = mode + scores @ root.T
        logs = np.array(
            [
                self.log_density(each, terms)
                if abs(each[:2]).max() < 20 and each[0] < 3
                else -np.inf
                for each in draws
            ]
        )
        logs += np.log(root.diagonal()).sum() - stats.t.logpdf(scores, 4).sum(axis=1)
        return special.logsumexp(logs) - np.log(count), draws, special.softmax(logs)

    def predictors(self, terms, draws, shares, rows):
        """For each row, weighted values of its linear predictor: [row, draw, score]."""
        draws, shares = draws[shares > 1e-9], shares[shares > 1e-9]
        known = special.softmax([self.joint(each, terms) for each in draws], axis=2)
        new = np.exp(LOG_SHARES) * np.ones((len(draws), 1))
        weights = [known[:, g] if g < known.shape[1] else new for g in rows.group]
        fixed = self.columns(terms, rows) @ draws[:, self.first :].T
        return fixed[..., None] + np.exp(draws[:, :1]) * SCORES, weights * shares[:, None]
