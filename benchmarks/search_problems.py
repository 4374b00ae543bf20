"""The problems of the search benchmark, each with its best model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesift as bs
from bayesift.model_list import ModelList
from bayesift.options import build_problem
from bayesift.problem import Problem

_TRAPS = Path(__file__).parents[1] / "tests" / "data" / "traps40.csv"

# From a separate prototype, which scored every model of ozone35, and proved by pruning that the
# models it passed over in fls and traps40 hold under 0.00014 of the posterior.
_OZONE = "x10 x4.x6 x6.x8 x7.x7 x7.x10"
_FLS = "SubSahara LifeExp GDP60 EcoOrg Confucian Muslim Protestants RuleofLaw EquipInv NequipInv"
_TRAPS40 = "x1 x3 x4 x13 x14 x15 x17 x18 x20 x27 x31 x35 x38"
# Enumerated for 20 terms. For 1,000, the best that any search has found: the race checks that.
_LOGISTIC_20 = "x1 x7 x14"
_LINEAR_1000 = "x1 x19 x241 x304 x429 x484 x540 x574 x751 x973"
_LOGISTIC_1000 = "x133 x270 x443 x719 x819"


@dataclass(frozen=True)
class Case:
    """A problem, and the terms of its best model, which is either proven or the best known."""

    name: str
    data: pd.DataFrame
    best: str
    is_proven: bool = True
    family: str = "gaussian"
    prior: object = bs.priors.GPrior()
    model_prior: object = bs.model_priors.BetaBinomial()

    @property
    def options(self) -> dict:
        """The keywords of `fit` and `search`."""
        return {"family": self.family, "prior": self.prior, "model_prior": self.model_prior}

    def problems(self, seeds: int) -> Iterator[Problem]:
        """The problem under each seed. They share one design."""
        problem = build_problem("y ~ .", self.data, **self.options)
        settings = problem.settings
        return (replace(problem, settings=replace(settings, seed=seed)) for seed in range(seeds))

    def best_value(self, problem: Problem) -> float:
        """log B + log P of the best model."""
        best = ModelList.of([map(problem.space.names.index, self.best.split())])
        return (problem.evidence.log_bayes_factors(best) + problem.space.log_prior(best))[0]


def _simulated(
    seed: int, rows: int, terms: int, signals: int, effect: float, rho: float, is_binary: bool
) -> pd.DataFrame:
    """AR(1) columns with a common factor. The signals have random signs and sizes."""
    rng = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(np.arange(terms), np.arange(terms)))
    x = rng.standard_normal((rows, terms)) @ np.linalg.cholesky(0.8 * rho**lags + 0.2).T
    beta = effect * rng.choice([-1, 1], signals) * rng.uniform(0.6, 1.4, signals)
    linear = x[:, rng.choice(terms, signals, replace=False)] @ beta
    y = rng.random(rows) < expit(linear) if is_binary else linear + rng.standard_normal(rows)
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(terms)]).assign(y=y * 1.0)


def cases(ozone: Path | None) -> list[Case]:
    """The ozone data may not be redistributed, so they are left out unless a path is given."""
    uniform, bric = bs.model_priors.Uniform(), bs.priors.GPrior("bric")
    narrow = _simulated(1, 200, 20, 7, 0.9, 0.8, is_binary=True)
    linear = _simulated(2, 200, 1000, 10, 0.6, 0.7, is_binary=False)
    wide = _simulated(3, 300, 1000, 6, 1.2, 0.7, is_binary=True)
    return [
        *([Case("ozone35", pd.read_csv(ozone), _OZONE, model_prior=uniform)] if ozone else []),
        Case("fls", bs.datasets.load("fls"), _FLS, prior=bric, model_prior=uniform),
        Case("traps40", pd.read_csv(_TRAPS), _TRAPS40),
        Case("logistic, p = 20", narrow, _LOGISTIC_20, family="binomial"),
        Case("linear, p = 1,000", linear, _LINEAR_1000, is_proven=False),
        Case("logistic, p = 1,000", wide, _LOGISTIC_1000, is_proven=False, family="binomial"),
    ]
