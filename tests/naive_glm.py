"""A slow, obvious twin of the generalised linear models, on SciPy's own distributions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import integrate, optimize, special, stats

import bayesift as bs

FAMILIES = {
    "logit": bs.families.Binomial(),
    "probit": bs.families.Binomial("probit"),
    "cloglog": bs.families.Binomial("cloglog"),
    "poisson": bs.families.Poisson(),
    "negative_binomial": bs.families.NegativeBinomial(),
    "gamma": bs.families.Gamma(),
}
BINOMIAL = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}


def mean_of(kind, eta):
    return BINOMIAL.get(kind, np.exp)(eta)


def distribution(kind, eta, shape=None, size=1):
    mean = mean_of(kind, eta)
    if kind in BINOMIAL:
        return stats.binom(size, mean)
    if kind == "poisson":
        return stats.poisson(mean)
    if kind == "negative_binomial":
        return stats.nbinom(shape, shape / (shape + mean))
    return stats.gamma(size * shape, scale=mean / (size * shape))


def log_probability(kind, y, eta, shape=None, size=1):
    frozen = distribution(kind, eta, shape, size)
    return frozen.logpdf(y) if kind == "gamma" else frozen.logpmf(y)


def simulate(kind, rows=150, seed=0, levels=3):
    """x0 and x1 matter. `size` is the trials or the weight, where the family has one."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["x0", "x1", "x2", "z"])
    data["x2"] += 0.7 * data.x0
    data["f"] = [f"l{i % levels:02}" for i in range(rows)]
    data["o"] = rng.uniform(-0.3, 0.3, rows)
    data["size"] = rng.integers(1, 5, rows) if kind in (*BINOMIAL, "gamma") else 1
    eta = 0.5 * data.x0 - 0.3 * data.x1 + data.o + (-0.3 if kind in BINOMIAL else 1)
    return data.assign(y=distribution(kind, eta, 3.0, data["size"]).rvs(random_state=rng))


def options(kind):
    """For `fit`, on simulated data."""
    size = (
        {"trials": "size"} if kind in BINOMIAL else {"weights": "size"} if kind == "gamma" else {}
    )
    return {"family": FAMILIES[kind], "offset": "o", **size}


def columns(data, terms):
    parts = [
        pd.get_dummies(data[term]).iloc[:, 1:] if term == "f" else data[[term]] for term in terms
    ]
    return np.hstack([np.empty((len(data), 0)), *parts]).astype(float)


_STEP = 0.02
_STENCIL = _STEP * np.arange(-3, 4)
_FIRST = np.array([-1, 9, -45, 0, 45, -9, 1]) / (60 * _STEP)
_SECOND = np.array([2, -27, 270, -490, 270, -27, 2]) / (180 * _STEP**2)


@dataclass
class Fit:
    """The parameters are the log shape if there is one, the base's and the candidates'."""

    kind: str
    data: pd.DataFrame
    x: np.ndarray
    precision: np.ndarray  # of the coefficients
    shape_prior: bool = True

    def __post_init__(self):
        self.lead = int(self.kind in ("negative_binomial", "gamma"))
        self.y, self.offset, self.size = (self.data[c].to_numpy() for c in ("y", "o", "size"))
        self.mode = np.zeros(self.lead + self.x.shape[1])
        for _ in range(100):
            gradient, self.information = self._derivatives(self.mode)
            values, vectors = np.linalg.eigh(self.information)
            step = vectors @ (vectors.T @ gradient / np.abs(values))
            if np.abs(step).max() < 1e-10:
                break
            self.mode += step / max(np.abs(step).max(), 1)
        self.peak = self.log_density(self.mode)

    def _shape_prior(self, t):
        root = np.exp(-t / 2) / np.sqrt(self.size.mean())
        return (stats.expon.logpdf(root) + np.log(root / 2)) * self.shape_prior * self.lead

    def eta(self, theta):
        return theta[..., self.lead :] @ self.x.T + self.offset

    def log_density(self, theta):
        beta, t = theta[..., self.lead :], theta[..., :1] * self.lead
        rows = log_probability(self.kind, self.y, self.eta(theta), np.exp(t), self.size)
        penalty = ((beta @ self.precision) * beta).sum(axis=-1) / 2
        return rows.sum(axis=-1) - penalty + self._shape_prior(t[..., 0])

    def _derivatives(self, theta):
        """By differences of each row's log probability, in η and in the log shape."""
        t, x = theta[0] * self.lead + _STENCIL, self.x
        eta, shape = self.eta(theta) + _STENCIL[:, None, None], np.exp(t)[:, None]
        grid = log_probability(self.kind, self.y, eta, shape if self.lead else None, self.size)
        by_eta = grid[:, 3 * self.lead]
        gradient = x.T @ (_FIRST @ by_eta) - self.precision @ theta[self.lead :]
        information = self.precision - (x.T * (_SECOND @ by_eta)) @ x
        if not self.lead:
            return gradient, information
        by_shape = grid[3].sum(axis=1) + self._shape_prior(t)
        cross = -x.T @ np.einsum("a,b,abi->i", _FIRST, _FIRST, grid)[:, None]
        blocks = [[np.array([[-_SECOND @ by_shape]]), cross.T], [cross, information]]
        return np.append(_FIRST @ by_shape, gradient), np.block(blocks)

    def log_marginal_at(self, t):
        """At a log shape, with the coefficients maximised anew and integrated out by Laplace."""
        theta = np.append(t, self.mode[1:])
        for _ in range(3):
            gradient, information = self._derivatives(theta)
            theta[1:] += np.linalg.solve(information[1:, 1:], gradient[1:])
        return self.log_density(theta) - np.linalg.slogdet(information[1:, 1:])[1] / 2

    def laplace(self):
        return self.peak - np.linalg.slogdet(self.information / (2 * np.pi))[1] / 2

    def grid(self, points=41, reach=7):
        """Parameters around the mode, and the log of each one's share of the integral."""
        root = np.linalg.cholesky(np.linalg.inv(self.information))
        axis = np.linspace(-reach, reach, points)
        z = np.stack(np.meshgrid(*[axis] * len(root)), axis=-1).reshape(-1, len(root))
        theta = self.mode + z @ root.T
        return theta, self.log_density(theta) + np.log(np.diag(root) * (axis[1] - axis[0])).sum()

    def importance_sample(self, count=40_000):
        """Draws of the parameters and their weights, from an adapted t distribution."""
        rng, mean, covariance = np.random.default_rng(0), self.mode, np.linalg.inv(self.information)
        for size in [count // 8] * 6 + [count]:
            proposal = stats.multivariate_t(mean, covariance, df=7, seed=rng)
            theta = proposal.rvs(size)
            with np.errstate(all="ignore"):
                logs = np.nan_to_num(self.log_density(theta), nan=-np.inf)
            weights = special.softmax(logs - proposal.logpdf(theta))
            mean, covariance = weights @ theta, np.cov(theta.T, aweights=weights)
        assert 1 / (weights @ weights) > 3000
        return theta, weights


def exact_means(fit, count):
    """The posterior means of 0/1 rows' probabilities or rates, by importance sampling."""
    rng, mean, covariance = np.random.default_rng(0), fit.mode, np.linalg.inv(fit.information)
    for size in [2000] * 5 + [count]:
        proposal = stats.multivariate_t(mean, covariance, df=5, seed=rng)
        theta = proposal.rvs(size).reshape(size, -1)
        means = mean_of(fit.kind, fit.eta(theta).clip(-300, 30))
        logs = np.log(means[:, fit.y == 1] + 1e-300).sum(axis=1)
        logs += (
            -means if fit.kind == "poisson" else np.log(1 - means[:, fit.y == 0] + 1e-300)
        ).sum(1)
        logs -= ((theta @ fit.precision) * theta).sum(axis=1) / 2
        weights = special.softmax(logs - proposal.logpdf(theta))
        mean, covariance = weights @ theta, np.cov(theta.T, aweights=weights)
    return weights @ means


def _flat(kind, data, x, shape_prior=True):
    return Fit(kind, data, x, np.zeros((x.shape[1],) * 2), shape_prior)


def under_g_prior(kind, data, terms, always=(), g="effective"):
    """The fit, and the log of the constant that makes its prior proper."""
    base, own = np.column_stack([np.ones(len(data)), columns(data, always)]), columns(data, terms)
    n = data["size"].sum() if kind in BINOMIAL else len(data)
    null = _flat(kind, data, base)
    eta, size = null.eta(null.mode), data["size"].to_numpy()
    slope = _FIRST @ mean_of(kind, eta + _STENCIL[:, None]) * (size if kind in BINOMIAL else 1)
    weights = slope**2 / distribution(kind, eta, np.exp(null.mode[0]), size).var()
    weights /= max(weights.mean(), 1) if kind == "poisson" else 1
    root = np.sqrt(weights)[:, None]
    residual = root * own - root * base @ np.linalg.lstsq(root * base, root * own)[0]
    if g == "effective":
        even = {"logit": 1 / 4, "probit": 2 / np.pi, "cloglog": np.log(2) ** 2}.get(kind, 1)
        g = n if kind == "gamma" else min(n, weights.sum() / even)
    inner = residual.T @ residual / (n if g == "n" else g)
    fit = Fit(kind, data, np.hstack([base, own]), np.pad(inner, (base.shape[1], 0)))
    return fit, np.linalg.slogdet(inner / (2 * np.pi))[1] / 2


def log_marginal(kind, data, terms, prior, always=()):
    if isinstance(prior, bs.priors.GPrior):
        fit, constant = under_g_prior(kind, data, terms, always, prior.g)
        return fit.laplace() + constant
    x = np.column_stack([np.ones(len(data)), columns(data, [*always, *terms])])
    n, k = data["size"].sum() if kind in BINOMIAL else len(data), columns(data, terms).shape[1]
    if prior == bs.priors.UnitInformation():
        precision = (x.T * data["size"].to_numpy()) @ x / (4 * n)
        constant = np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
        return Fit(kind, data, x, precision).laplace() + constant
    if prior == bs.priors.BIC():
        return _flat(kind, data, x, shape_prior=False).peak - k / 2 * np.log(n)
    fit = _flat(kind, data, x)
    first = len(fit.mode) - k
    value = fit.peak - np.linalg.slogdet(fit.information[:first, :first])[1] / 2
    return value + (np.log(shrinkage(fit, k, prior)[0]) if k else 0)


def shrinkage(fit, k, prior):
    """E[u^(k/2)·exp(-uQ/2)] and E[u | y], for HyperG() or local EmpiricalBayes()."""
    beta = fit.mode[-k:]
    wald = beta @ np.linalg.solve(np.linalg.inv(fit.information)[-k:, -k:], beta)

    def likelihood(u):
        return u ** (k / 2) * np.exp(-u * wald / 2)

    if prior == bs.priors.EmpiricalBayes():
        best = optimize.fminbound(lambda u: -np.log(likelihood(u)), 1e-9, 1, xtol=1e-13)
        return max(likelihood(best), likelihood(1)), best
    mass, first = (
        integrate.quad(lambda u, m=m: likelihood(u) * u ** (m - 0.5) / 2, 0, 1, epsabs=0)[0]
        for m in (0, 1)
    )
    return mass, first / mass
