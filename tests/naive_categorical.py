"""A slow, obvious twin of ordinal and multinomial regression, with derivatives by differences."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesift as bs

FAMILIES = {
    "logit": bs.families.Ordinal(),
    "probit": bs.families.Ordinal("probit"),
    "multinomial": bs.families.Multinomial(),
}
CDF = {"logit": special.expit, "probit": special.ndtr}
MODELS = [(), ("a",), ("b",), ("a", "b")]


def simulate(rows=120, labels=4, seed=0):
    """a and z matter, and b does not."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "z"])
    data["b"] += 0.5 * data.a + 3
    latent = 0.6 * data.a + 0.8 * data.z + rng.logistic(size=rows)
    return data.assign(y=pd.qcut(latent, np.linspace(0, 1, labels + 1) ** 0.9, labels=False))


def housing():
    """Madsen's (1976) survey of satisfaction in Copenhagen, with the levels of R's MASS."""
    counts = """21 21 28 34 22 36 10 11 36 61 23 17 43 35 40 26 18 54 13 9 10 8 8 12 6 7 9 18 6 7 15
        13 13 7 5 11 14 19 37 17 23 40 3 5 23 78 46 43 48 45 86 15 25 62 20 23 20 10 22 24 7 10 21
        57 23 13 31 21 13 5 6 13"""
    three, kinds = ["Low", "Medium", "High"], ["Tower", "Apartment", "Atrium", "Terrace"]
    levels = {"Cont": ["Low", "High"], "Type": kinds, "Infl": three, "Sat": three}
    data = pd.DataFrame(itertools.product(*levels.values()), columns=[*levels])
    data = data.astype({name: pd.CategoricalDtype(own, True) for name, own in levels.items()})
    return data.assign(Freq=[*map(int, counts.split())])


@dataclass
class Fit:
    """Under the g-prior. Ordinal parameters are the first threshold, the log gaps, the slopes."""

    kind: str
    data: pd.DataFrame
    terms: tuple
    always: tuple = ()
    g: float | str = "effective"

    def __post_init__(self):
        self.y, self.count = self.data.y.to_numpy(), self.data.y.nunique() - 1
        self.width = self.count if self.kind == "multinomial" else 1
        self.precision = self._prior() if self.terms else np.zeros((0, 0))
        self.mode = np.zeros(self.count + self.width * len(self.always + self.terms))
        self.mode[0] = -1.0
        for _ in range(100):
            self.information = -self._slopes(lambda t: self._slopes(self.log_density, t), self.mode)
            values, vectors = np.linalg.eigh(self.information)
            slopes = self._slopes(self.log_density, self.mode, 1e-5)
            step = vectors @ (slopes @ vectors / np.abs(values))
            if np.abs(step).max() < 1e-6:
                break
            self.mode += step / max(np.abs(step).max(), 1)

    @staticmethod
    def _slopes(function, theta, step=3e-4):
        theta, steps = theta[..., None, :], step * np.eye(theta.shape[-1])
        return (function(theta + steps) - function(theta - steps)) / (2 * step)

    def _prior(self):
        base = Fit(self.kind, self.data, (), self.always)
        p, labels = base.probabilities(base.mode, self.data), self.count + 1
        if self.kind == "multinomial":  # in units of a row whose labels are equally likely
            weights = (1 - (p**2).sum(axis=1)) / (1 - 1 / labels)
            even = (np.eye(self.count) - 1 / labels) / labels
        else:
            step = 1e-5 * np.eye(len(base.mode))[0]
            up, down = (base.probabilities(base.mode + s, self.data) for s in (step, -step))
            even = np.array([[0.25 if self.kind == "logit" else 2 / np.pi]])
            weights = (((up - down) / 2e-5) ** 2 / p).sum(axis=1) / even[0, 0]
        root = np.sqrt(weights)[:, None]
        first = root * np.column_stack([np.ones(len(p)), self.data[[*self.always]]])
        x = root * self.data[[*self.terms]].to_numpy()
        x -= first @ np.linalg.lstsq(first, x)[0]
        g = min(len(p), weights.sum()) if self.g == "effective" else self.g
        return np.kron(x.T @ x, even) / g

    def coefficients(self, theta):
        first, slopes = np.split(theta, [self.count], axis=-1)
        if self.kind != "multinomial":
            first = np.concatenate([first[..., :1], np.exp(first[..., 1:])], -1).cumsum(axis=-1)
        return np.concatenate([first, slopes], axis=-1)

    def probabilities(self, theta, rows):
        """[…, row, label]"""
        first, slopes = np.split(self.coefficients(theta), [self.count], axis=-1)
        x = rows[[*self.always, *self.terms]].to_numpy(float)
        eta = x @ slopes.reshape(*theta.shape[:-1], x.shape[1], self.width)
        if self.kind == "multinomial":
            return special.softmax(np.insert(first[..., None, :] + eta, 0, 0, axis=-1), axis=-1)
        return np.diff(CDF[self.kind](first[..., None, :] - eta), prepend=0, append=1)

    def log_density(self, theta):
        own = self.probabilities(theta, self.data)[..., np.arange(len(self.y)), self.y]
        beta = theta[..., theta.shape[-1] - len(self.precision) :]
        constant = np.linalg.slogdet(self.precision / (2 * np.pi))[1] / 2
        logs = np.log(own.clip(1e-300)).sum(axis=-1)
        return logs - ((beta @ self.precision) * beta).sum(axis=-1) / 2 + constant

    def laplace(self):
        volume = np.linalg.slogdet(self.information / (2 * np.pi))[1] / 2
        return self.log_density(self.mode) - volume

    def sample(self, count=20_000):
        """Draws of the parameters, and the exact log marginal, from an adapted t distribution."""
        rng, mean, covariance = np.random.default_rng(0), self.mode, np.linalg.inv(self.information)
        for size in [count // 8] * 3 + [count]:
            proposal = stats.multivariate_t(mean, covariance, df=8, seed=rng)
            theta = proposal.rvs(size)
            logs = self.log_density(theta) - proposal.logpdf(theta)
            weights = special.softmax(logs)
            mean, covariance = weights @ theta, np.cov(theta.T, aweights=weights)
        assert 1 / (weights @ weights) > count / 10
        return rng.choice(theta, count, p=weights), special.logsumexp(logs) - np.log(count)
