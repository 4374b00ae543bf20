"""A slow twin of regression with Student t errors, by importance sampling with no approximation."""

import numpy as np
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3

LEVELS = (np.arange(200) + 0.5) / 200


def log_density(theta, x, y):
    """Of (log scale, log(ν - 1), intercept, slopes), with the slopes under the Robust prior."""
    (n, k), scale, excess = x.shape, np.exp(theta[..., :1]), np.exp(theta[..., 1:2])
    fitted, nu = theta[..., 3:] @ (x - x.mean(axis=0)).T, 1 + excess
    value = stats.t.logpdf(y, nu, theta[..., 2:3] + fitted, scale).sum(axis=-1)
    g = (n + 1) / (k + 1) / LEVELS**2 - 1  # by inverting its cdf
    precision = (nu + 1) / (nu + 3) / scale**2 / g
    squares = (fitted**2).sum(axis=-1, keepdims=True)
    logs = k / 2 * np.log(precision / (2 * np.pi)) - precision * squares / 2
    value += special.logsumexp(logs, axis=-1)
    value += np.linalg.slogdet(n * np.atleast_2d(np.cov(x.T, ddof=0)))[1] / 2 if k else 0
    return value + (stats.gamma.logpdf(excess, 2, scale=10) + np.log(excess))[..., 0]


def sample(x, y, count=8192):
    """The log marginal likelihood, draws with the intercept at x = 0, and their shares."""
    start = np.r_[0, 0, np.median(y), np.zeros(x.shape[1])]
    mode = optimize.minimize(lambda theta: -log_density(theta, x, y), start).x
    covariance = np.linalg.inv(-approx_hess3(mode, log_density, args=(x, y)))
    scores = stats.t.ppf(stats.qmc.Sobol(len(mode), seed=0).random(count), 5)
    root = 1.2 * np.linalg.cholesky(covariance)
    draws = mode + scores @ root.T
    logs = log_density(draws, x, y) + np.log(root.diagonal()).sum()
    logs -= stats.t.logpdf(scores, 5).sum(axis=1)
    draws[:, 2] -= draws[:, 3:] @ x.mean(axis=0)
    return special.logsumexp(logs), draws, special.softmax(logs)
