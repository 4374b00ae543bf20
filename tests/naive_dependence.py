"""A slow twin of fits with (1 | g) and ar1(t | s): dense covariances on a fixed Gauss rule."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax


def panel(seed, groups=8, size=6, p=3, group_sd=1.0, rho=0.5):
    """Shuffled rows with gaps in time, unequal groups, weights `w` and an offset `o`."""
    rng = np.random.default_rng(seed)
    g, t = np.divmod(np.arange(groups * size), size)
    x = rng.normal(size=(len(g), p)) + rng.normal(size=(groups, p))[g]
    root = np.linalg.cholesky(rho ** abs(np.subtract.outer(t[:size], t[:size])))
    errors = (rng.normal(size=(groups, size)) @ root.T).ravel()
    y = 0.6 * x[:, 0] + group_sd * rng.normal(size=groups)[g] + errors
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, g=g, t=t, day=np.arange(len(g)))
    data = data.assign(w=rng.uniform(1, 5, len(g)), o=rng.normal(size=len(g)))
    return data.sample(frac=0.85, random_state=seed)


def _rule(count, low):
    """Gauss's points, crowded at the ends, for a flat prior from `low` to 1."""
    x, weights = np.polynomial.legendre.leggauss(count)
    return zip(
        low + (1 - low) * (1 + np.sin(x * np.pi / 2)) / 2,
        weights * np.cos(x * np.pi / 2),
        strict=True,
    )


class Twin:
    """Under the g-prior with g = n, and equally likely models."""

    def __init__(
        self, data, group=None, time=None, series=None, base=None, w=1.0, o=0.0, count=60, g=None
    ):
        n, self.names = len(data), [name for name in data if name[0] == "x"]
        self.models = [m for k in range(4) for m in itertools.combinations(self.names, k)]
        x0, y = np.ones((n, 1)) if base is None else base, np.asarray(data.y - o)
        w, self.degrees, self.g = np.ones(n) * np.asarray(w), n - x0.shape[1], g or n
        same = {name: np.equal.outer(*[data[name].to_numpy()] * 2) for name in data}
        lags = abs(np.subtract.outer(*[data[time or "t"].to_numpy()] * 2))
        self.data, self.x0, self.y, self.group, self.points = data, x0, y, group, []
        for (icc, a), (rho, b) in itertools.product(
            _rule(count, 0) if group else [(0, 1)], _rule(count, -1) if time else [(0, 1)]
        ):
            errors = rho**lags * same.get(series, 1) if time else np.eye(n)
            ratio = icc / (1 - icc) / w.mean()
            v = errors / np.sqrt(np.outer(w, w)) + ratio * same.get(group, 0)
            self._add(v, np.log(a * b), ratio, rho)
        self.points = pd.DataFrame(self.points)
        self.weights = softmax(self.points.log)
        self.log_marginals = self.points.groupby("model").log.apply(logsumexp)

    def _add(self, v, log_weight, ratio, rho):
        precision, x0, y, s = np.linalg.inv(v), self.x0, self.y, self.g / (1 + self.g)
        inner, every = x0.T @ precision @ x0, self.data[self.names].to_numpy()
        fit = np.linalg.solve(inner, x0.T @ precision)
        left = precision - precision @ x0 @ fit
        log_weight -= (np.linalg.slogdet(v)[1] + np.linalg.slogdet(inner)[1]) / 2
        for model in self.models:
            x = every * np.isin(self.names, model)
            spread = s * np.linalg.pinv(x.T @ left @ x, hermitian=True)
            beta = spread @ x.T @ left @ y
            rss = y @ left @ (y - x @ beta)
            log = log_weight - len(model) / 2 * np.log1p(self.g) - self.degrees / 2 * np.log(rss)
            own = {"model": model, "log": log, "rss": rss, "beta": beta, "spread": spread, "x": x}
            shared = {
                "ratio": ratio,
                "rho": rho,
                "precision": precision,
                "inner": inner,
                "fit": fit,
            }
            self.points.append(own | shared | {"alpha": fit @ (y - x @ beta)})

    def mean(self, values):
        return self.weights @ np.array(list(values))

    @property
    def inclusion(self):
        return self.mean(np.isin(self.names, model) for model in self.points.model)

    @property
    def coefficients(self):
        return np.r_[self.mean(self.points.alpha), self.mean(self.points.beta)]

    def interval(self, x, intercept, shares, error=0.0):
        """The mean and 95% limits of intercept·α + x·β + Σ share·effect, plus any error."""
        own = sum(share * (self.data[self.group] == g).to_numpy() for g, share in shares.items())
        own, centres, scales = own + np.zeros(len(self.y)), [], []
        for at in self.points[self.weights > 1e-12].itertuples():
            pull = at.ratio * own @ at.precision
            a = intercept - pull @ self.x0
            b = x * np.isin(self.names, at.model) - pull @ at.x
            centres.append(pull @ self.y + a @ at.alpha + b @ at.beta)
            b = b - a @ at.fit @ at.x
            variance = a @ np.linalg.solve(at.inner, a) + b @ at.spread @ b + error
            variance += at.ratio * (sum(share**2 for share in shares.values()) - pull @ own)
            scales.append(np.sqrt(variance * at.rss / self.degrees) + 1e-12)
        weights, each = self.weights[self.weights > 1e-12], stats.t(self.degrees, centres, scales)
        limits = [brentq(lambda q, p=p: weights @ each.cdf(q) - p, -99, 99) for p in (0.025, 0.975)]
        return [weights @ centres, *limits]

    def below(self, sd, factor=1.0):
        """The probability that factor·σ is below sd."""
        return self.weights @ stats.chi2.sf(self.points.rss * (factor / sd) ** 2, self.degrees)
