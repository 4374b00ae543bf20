"""A slow, obvious twin of Gaussian model averaging, written straight from the formulas."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import integrate, special

import bayesift as bs
from bayesift import model_priors, priors

NEGLIGIBLE = 1e-18  # Values of g with less probability are dropped, for speed.
EVERY_PRIOR = [
    priors.GPrior(),
    priors.Robust(),
    priors.HyperG(),
    priors.HyperGN(),
    priors.ZellnerSiow(),
    priors.EmpiricalBayes("local"),
    priors.EmpiricalBayes("global"),
    priors.BIC(),
    priors.AIC(),
    priors.Independent(1),
    priors.IntrinsicBayesFactor(100),
]


def log_density_of_g(prior, g, n, k, k0):
    if isinstance(prior, priors.HyperG):
        return math.log((prior.a - 2) / 2) - prior.a / 2 * np.log1p(g)
    if isinstance(prior, priors.HyperGN):
        return math.log((prior.a - 2) / (2 * n)) - prior.a / 2 * np.log1p(g / n)
    if isinstance(prior, priors.ZellnerSiow):
        return 0.5 * math.log(n / 2) - special.gammaln(0.5) - 1.5 * np.log(g) - n / (2 * g)
    return math.log(0.5 * math.sqrt((n + 1) / (k + k0))) - 1.5 * np.log1p(g)


def posterior_of_g(prior, w, n, k, k0, p):
    """log B, and values of g with their posterior probabilities."""

    def log_b(g):
        return (n - k0 - k) / 2 * np.log1p(g) - (n - k0) / 2 * np.log1p(g * w)

    if k == 0:
        return 0.0, np.zeros(1), np.ones(1)
    if isinstance(prior, priors.GPrior | priors.EmpiricalBayes):
        if isinstance(prior, priors.GPrior):
            g = {"n": n, "ric": p * p, "bric": max(n, p * p)}.get(prior.g, prior.g)
        else:
            g = max((1 - w) / k / (w / (n - k0 - k)) - 1, 0)
        return log_b(g), np.array([g], float), np.ones(1)
    least = (n + 1) / (k + k0) - 1 if isinstance(prior, priors.Robust) else 0
    t = np.linspace(-45, 100, 2901 if k < 40 else 29001)
    g = least + np.exp(t)
    logs = log_b(g) + log_density_of_g(prior, g, n, k, k0) + t
    heights = np.exp(logs - logs.max())
    return logs.max() + math.log(integrate.trapezoid(heights, t)), g, heights / heights.sum()


@dataclass
class Case:
    """A problem twice over: as the arguments of `fit`, and as plain matrices."""

    formula: str
    data: pd.DataFrame
    base: np.ndarray
    terms: dict  # name: columns
    parents: dict = field(default_factory=dict)  # name: the margins of an interaction
    options: dict = field(default_factory=dict)

    def fit(self, **options):
        return bs.fit(self.formula, self.data, **(self.options | options))


def log_model_priors(case, model_prior, space):
    """The admissible models, and their normalised log priors."""
    names, requires = list(case.terms), space.requires or {}
    margins = {t: case.parents.get(t, []) if space.heredity != "none" else [] for t in names}

    def level(term):
        above = [t for t in [*margins[term], *requires.get(term, [])] if t in names]
        return max((level(t) + 1 for t in above), default=0)

    def eligible(term, model):
        present = [t in model or t not in names for t in margins[term]]
        enough = any(present) or not present if space.heredity == "weak" else all(present)
        return enough and all(t in model for t in requires.get(term, []))

    def log_weight(model):
        offered, p = [t for t in names if eligible(t, model)], len(names)
        if isinstance(model_prior, model_priors.BetaBinomial):
            m = model_prior.expected_size
            a, b = (1, (p - m) / m) if m else (model_prior.a, model_prior.b)
            total = 0.0
            for each in {level(t) for t in offered}:
                e, d = (sum(level(t) == each for t in group) for group in (offered, model))
                total += special.betaln(a + d, b + e - d) - special.betaln(a, b)
            return total
        if isinstance(model_prior, model_priors.Bernoulli):
            given = model_prior.probability
            q = given if isinstance(given, dict) else dict.fromkeys(names, given)
            return sum(math.log(q[t] if t in model else 1 - q[t]) for t in offered)
        if isinstance(model_prior, model_priors.BySize):
            q = [*model_prior.probabilities, *[0] * p][len(model)]
            return math.log(q / math.comb(p, len(model))) if q else -math.inf
        return 0.0

    columns = sum(x.shape[1] for x in case.terms.values())
    degrees = frequencies_of(case).sum() - case.base.shape[1]
    cap = degrees // 2 if space.max_size is None and columns >= degrees else columns
    logs = {
        model: log_weight(model)
        for size in range((space.max_size or len(names)) + 1)
        for model in itertools.combinations(names, size)
        if all(eligible(t, model) for t in model)
        and sum(case.terms[t].shape[1] for t in model) <= cap
    }
    total = special.logsumexp(list(logs.values()))
    return {model: value - total for model, value in logs.items() if value > -math.inf}


def frequencies_of(case):
    name = case.options.get("frequencies")
    return case.data[name].to_numpy() if name else np.ones(len(case.data), int)


@dataclass
class Fit:
    """One model: given point i, its coefficients are t(location[i], scale[i], degrees)."""

    log_b: float
    probability: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    noise: np.ndarray
    degrees: float
    columns: list

    @property
    def mean(self):
        return self.probability @ self.location

    @property
    def second(self):
        spread = np.einsum("gii->gi", self.scale) * self.degrees / max(self.degrees - 2, 1)
        return self.probability @ (self.location**2 + spread)


def fit_model(case, model, prior):
    """None if its B is 0."""
    rows = np.repeat(np.arange(len(case.data)), frequencies_of(case))
    name = case.options.get("weights")
    root = np.sqrt(case.data[name].to_numpy()[rows, None]) if name else np.ones((len(rows), 1))
    everything = np.hstack([case.base, *case.terms.values()])[rows] * root
    (n, k0), owners = (len(rows), case.base.shape[1]), []
    for term, x in case.terms.items():
        owners += [term] * x.shape[1]
    columns = [*range(k0), *(k0 + j for j, term in enumerate(owners) if term in model)]
    x, y, k = (
        everything[:, columns],
        case.data["y"].to_numpy()[rows] * root[:, 0],
        len(columns) - k0,
    )
    if k >= n - k0 or np.linalg.matrix_rank(x, rtol=1e-11) < k + k0:
        return None
    inverse, inverse0 = np.linalg.pinv(x), np.pad(np.linalg.pinv(x[:, :k0]), [(0, k), (0, 0)])
    full, base = inverse @ y, inverse0 @ y
    rss, rss0 = np.sum((y - x @ full) ** 2), np.sum((y - x @ base) ** 2)
    if isinstance(prior, priors.BIC | priors.AIC):
        log_b = -n / 2 * math.log(rss / rss0) - k * (
            1 if prior == priors.AIC() else math.log(n) / 2
        )
        s, probability, degrees = np.ones(1), np.ones(1), n - k0 - k
    else:
        log_b, g, probability = posterior_of_g(prior, rss / rss0, n, k, k0, len(owners))
        matter = probability > NEGLIGIBLE
        s, probability, degrees = (g / (1 + g))[matter], probability[matter], n - k0
    noise = (rss0 - s * (rss0 - rss)) / degrees
    flat, whole = inverse0 @ inverse0.T, inverse @ inverse.T
    scale = noise[:, None, None] * (flat + s[:, None, None] * (whole - flat))
    return Fit(log_b, probability, base + np.outer(s, full - base), scale, noise, degrees, columns)


@dataclass
class Average:
    fits: dict
    log_prior: dict
    probability: dict
    log_evidence: float
    inclusion: np.ndarray
    prior_inclusion: np.ndarray
    sizes: np.ndarray
    mean: np.ndarray
    sd: np.ndarray


def average(case, prior=None, model_prior=None, space=None):
    """Fit every model on its own, and average."""
    log_prior = log_model_priors(
        case, model_prior or model_priors.BetaBinomial(), space or bs.spaces.Subsets()
    )
    fits = {model: fit_model(case, model, prior or priors.Robust()) for model in log_prior}
    fits = {model: fit for model, fit in fits.items() if fit}
    log_evidence = special.logsumexp([log_prior[m] + fit.log_b for m, fit in fits.items()])
    chance = {m: math.exp(log_prior[m] + fit.log_b - log_evidence) for m, fit in fits.items()}
    first, second = np.zeros((2, np.hstack([case.base, *case.terms.values()]).shape[1]))
    for model, fit in fits.items():
        first[fit.columns] += chance[model] * fit.mean
        second[fit.columns] += chance[model] * fit.second
    return Average(
        fits,
        log_prior,
        chance,
        log_evidence,
        np.array([sum(q for m, q in chance.items() if t in m) for t in case.terms]),
        np.array([sum(math.exp(q) for m, q in log_prior.items() if t in m) for t in case.terms]),
        np.bincount([len(m) for m in chance], list(chance.values()), len(case.terms) + 1),
        first,
        np.sqrt(second - first**2),
    )


def plain_case(data, **options):
    """y on all other columns."""
    terms = {name: data[[name]].to_numpy(float) for name in data if name != "y"}
    return Case("y ~ .", data, np.ones((len(data), 1)), terms, options=options)


def chained(columns):
    """Each column is nearly a sum of the others, though far from any sum of the earlier ones."""
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(200, columns))
    data = pd.DataFrame(parts - 10 * np.pad(parts[:, :-1], [(0, 0), (1, 0)])).add_prefix("x")
    return data.assign(y=parts[:, -1] + 0.3 * rng.normal(size=200))


def correlated(seed, n, p, signals=3, correlation=0.5, noise=1.0):
    """A table of AR(1) columns x0, x1, … and a response that depends on a few of them."""
    rng = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    x = rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation**lags).T
    beta = np.zeros(p)
    beta[rng.choice(p, signals, replace=False)] = rng.choice([-1, 1], signals) * rng.uniform(
        0.2, 1, signals
    )
    y = 1 + x @ beta + noise * rng.standard_normal(n)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)


def random_case(seed):
    """Numbers, factors and interactions; by chance weights, frequencies, a base and dependence."""
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(36, 70)), int(rng.integers(3, 6))
    data = correlated(seed, n, p, signals=2)
    terms = {name: data[[name]].to_numpy() for name in data if name != "y"}
    base, parents, options = np.ones((n, 1)), {}, {}
    for name, levels in list({"f": 3, "h": 4}.items())[: rng.integers(3)]:
        codes = rng.permutation(np.arange(n) % levels)
        data[name], terms[name] = np.array(list("abcd"))[codes], np.eye(levels)[codes, 1:]
        data["y"] += rng.normal(0, 0.5, levels)[codes]
    for a, b in [("x0", "x1"), ("x1", "x2"), ("x0", "f")][: rng.integers(4)]:
        if b in terms:
            terms[f"{a}:{b}"], parents[f"{a}:{b}"] = terms[a] * terms[b], [a, b]
    if rng.random() < 0.4:
        data["total"] = data["x0"] - 2 * data["x2"]
        terms["total"] = data[["total"]].to_numpy()
    if rng.random() < 0.4:
        data["z"] = rng.standard_normal(n) + data["x0"] / 2 + 3
        base, options["always"] = np.column_stack([base, data["z"]]), "z"
    if rng.random() < 0.4:
        data["w"], options["weights"] = rng.uniform(0.2, 5, n), "w"
    if rng.random() < 0.3:
        data["m"], options["frequencies"] = rng.integers(1, 4, n), "m"
    order = rng.permutation(list(terms)).tolist()
    return Case(
        "y ~ " + " + ".join(order), data, base, {t: terms[t] for t in order}, parents, options
    )


def random_settings(seed, case):
    """A prior, a model prior and a space, as keywords of `fit` and of `average`."""
    rng, names = np.random.default_rng([seed, 1]), list(case.terms)
    each_prior = [
        priors.GPrior(),
        priors.Robust(),
        priors.HyperG(2.5),
        priors.BIC(),
        priors.HyperGN(),
        priors.GPrior("ric"),
        priors.ZellnerSiow(),
        priors.EmpiricalBayes(),
        priors.AIC(),
    ]
    each_model_prior = [
        model_priors.BetaBinomial(),
        model_priors.Uniform(),
        model_priors.Bernoulli(dict(zip(names, rng.uniform(0.1, 0.9, len(names)), strict=True))),
        model_priors.BetaBinomial(expected_size=1.5),
        model_priors.BySize([0.1, 0.0, 0.5, 0.4]),
        model_priors.Bernoulli(0.2),
        model_priors.BetaBinomial(2, 0.5),
    ]
    space = bs.spaces.Subsets(
        heredity=rng.choice(["strong", "weak", "none"]).item(),
        requires={"x2": ["x1"]} if rng.random() < 0.4 else None,
        max_size=int(rng.integers(2, 6)) if rng.random() < 0.4 else None,
    )
    return {
        "prior": each_prior[seed % 9],
        "model_prior": each_model_prior[seed % 7],
        "space": space,
    }


def assert_agrees(post, twin, tolerance=1e-9):
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose(post.log_evidence, twin.log_evidence, **close)
    np.testing.assert_allclose(post.inclusion, twin.inclusion, **close)
    np.testing.assert_allclose(post.prior_inclusion, twin.prior_inclusion, **close)
    np.testing.assert_allclose(post.size_distribution, twin.sizes, **close)
    np.testing.assert_allclose(post.coefficients["mean"], twin.mean, **close)
    np.testing.assert_allclose(post.coefficients["sd"], twin.sd, **close)
    assert post.space_size == len(twin.log_prior)
    models = post.models
    best = sorted(twin.probability.values(), reverse=True)[:1000]
    np.testing.assert_allclose(models["probability"], best, **close)
    np.testing.assert_allclose(
        models["log_prior"], [twin.log_prior[m] for m in models["terms"]], **close
    )
    logs = [twin.fits[m].log_b for m in models["terms"]]
    np.testing.assert_allclose(models["log_bayes_factor"], logs, **close)


def assert_identical(result, expected):
    pd.testing.assert_frame_equal(result.models, expected.models, check_exact=True)
    if isinstance(expected, bs.Posterior):
        assert result.log_evidence == expected.log_evidence
        assert result.inclusion.equals(expected.inclusion)
        assert result.inclusion_error.equals(expected.inclusion_error)
        assert result.coefficients.equals(expected.coefficients)
        assert result.converged == expected.converged
