"""Posterior probabilities and predictive choice among named models."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesift.arrays import Floats
from bayesift.comparing.predictive import Component, Predictive
from bayesift.errors import InputError, check_choice, listing
from bayesift.posterior.average import HALF
from bayesift.present.document import (
    Block,
    Document,
    Heading,
    Printable,
    TextTable,
    probability_text,
)
from bayesift.spaces import term_names


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """The result of `compare`. A model is the key that it was given under."""

    _names: tuple[Hashable, ...]
    _log_marginals: Floats
    _prior: Floats
    _terms: tuple[tuple[str, ...], ...] | None
    _components: tuple[Component, ...] | None

    @property
    def _index(self) -> "pd.Index[Any]":
        return pd.Index(list(self._names), name="model", tupleize_cols=False)

    @property
    def probabilities(self) -> "pd.Series[float]":
        """Each model's posterior probability."""
        with np.errstate(divide="ignore"):
            logs = self._log_marginals + np.log(self._prior)
        return pd.Series(softmax(logs), self._index, name="probability")

    @property
    def log_bayes_factors(self) -> pd.DataFrame:
        """Of each row's model against each column's."""
        with np.errstate(invalid="ignore"):
            logs = np.subtract.outer(self._log_marginals, self._log_marginals)
        np.fill_diagonal(logs, 0.0)
        return pd.DataFrame(logs, self._index, self._index.rename("against"))

    @property
    def bayes_factors(self) -> pd.DataFrame:
        """Of each row's model against each column's."""
        with np.errstate(over="ignore"):
            return self.log_bayes_factors.apply(np.exp)

    @property
    def highest_model(self) -> Hashable:
        """The most probable model."""
        return self._names[int(self.probabilities.to_numpy().argmax())]

    @property
    def inclusion(self) -> "pd.Series[float]":
        """The total probability of the models that hold each term."""
        if self._terms is None:
            raise InputError("Inclusion needs each model's terms: give compare(..., terms=...).")
        terms = list(dict.fromkeys(term for model in self._terms for term in model))
        held = np.array([[term in model for term in terms] for model in self._terms])
        shares = np.minimum(self.probabilities.to_numpy() @ held, 1)
        return pd.Series(shares, pd.Index(terms, name="term"), name="inclusion")

    @property
    def median_model(self) -> Hashable | None:
        """The model with just the terms whose inclusion is at least ½, or None if there is none."""
        wanted = {term for term, share in self.inclusion.items() if share >= HALF}
        matches = [i for i, terms in enumerate(self._terms or ()) if {*terms} == wanted]
        return (
            self._names[max(matches, key=self.probabilities.tolist().__getitem__)]
            if matches
            else None
        )

    @property
    def predictive(self) -> Predictive:
        """The average of the models' predictive distributions."""
        if self._components is None:
            raise InputError(
                "This needs each model's distribution: give compare(..., predictive=...)."
            )
        weights = self.probabilities.to_numpy()
        return Predictive(
            [self._components[i] for i in np.flatnonzero(weights)], weights[weights > 0]
        )

    def expected_loss(self, loss: str = "squared") -> "pd.Series[float]":
        """What predicting with each model costs, under the averaged predictive.

        Under "squared" loss it is the squared distance of the model's mean from the averaged mean.
        Under "log" loss it is the expected negative log density.
        """
        check_choice("loss", loss, ("squared", "log"))
        average = self.predictive
        if loss == "squared" and not np.all(np.isfinite(average.mean())):
            raise InputError("A predictive has no finite mean, so use loss='log'.")
        losses = [average.expected_loss(component, loss) for component in self._components or ()]
        return pd.Series(losses, self._index, name=f"{loss}_loss")

    def choose(self, loss: str = "squared") -> Hashable:
        """The model with the least `expected_loss`; of several, the most probable."""
        losses = self.expected_loss(loss).to_numpy()
        return self._names[np.lexsort([-self.probabilities.to_numpy(), losses])[0]]

    def _summary(self) -> Document:
        cells = {
            "model": list(map(str, self._names)),
            "log marginal": list(map("{:,.2f}".format, self._log_marginals)),
            "prior": list(map(probability_text, self._prior)),
            "probability": list(map(probability_text, self.probabilities)),
        }
        blocks: list[Block] = [
            Heading("Model comparison"),
            TextTable(pd.DataFrame(cells), ("model",)),
        ]
        blocks.append(f"Highest probability: {self.highest_model}.")
        if self._terms is not None:
            median = "none of these" if self.median_model is None else self.median_model
            inclusion = self.inclusion.map(probability_text).reset_index()
            blocks += [
                f"Median probability: {median}.",
                Heading("Terms"),
                TextTable(inclusion, ("term",)),
            ]
        return Document(blocks)


def compare(
    log_marginals: Mapping[Any, float],
    *,
    prior: Mapping[Any, float] | Collection[float] | None = None,
    terms: Mapping[Any, str | Collection[str]] | None = None,
    predictive: Mapping[Any, Any] | None = None,
) -> Comparison:
    """Weigh models of any kind, nested or not, by their marginal likelihoods.

    Parameters
    ----------
    log_marginals : dict or Series
        Each model's log marginal likelihood for the same data, up to one shared constant.
        It may be -inf.
    prior : dict or list, optional
        The models' prior probabilities, in any units. By default they are equal.
    terms : dict, optional
        Each model's terms, for `inclusion` and `median_model`.
    predictive : dict, optional
        Each model's predictive as a frozen SciPy distribution, for `predictive` and `choose`.

    Examples
    --------
    >>> import bayesift as bs
    >>> bs.compare({"weibull": -101.2, "lognormal": -102.6}).probabilities.round(2).to_dict()
    {'weibull': 0.8, 'lognormal': 0.2}
    """
    if not hasattr(log_marginals, "keys") or not len(log_marginals):
        raise InputError("log_marginals must be a dict from each model's name to a number.")
    names = tuple(log_marginals.keys())
    if len({*names}) < len(names):
        raise InputError("The models in log_marginals must have different names.")
    logs = _numbers("log_marginals", log_marginals, names, least=-np.inf)
    weights = np.ones(len(names)) if prior is None else _numbers("prior", prior, names, least=0)
    if not np.any(np.isfinite(logs) & (weights > 0)):
        raise InputError("Every model has a marginal likelihood or a prior probability of 0.")
    held = (
        None
        if terms is None
        else tuple(term_names("A model's terms", each) for each in _by_model("terms", terms, names))
    )
    components = None if predictive is None else _components(predictive, names)
    return Comparison(names, logs, weights / weights.sum(), held, components)


def _by_model(option: str, given: Any, names: tuple[Hashable, ...]) -> list[Any]:
    if isinstance(given, set | frozenset):
        raise InputError(f"A set has no order. Give {option} as a list, or as a dict by model.")
    if not hasattr(given, "keys"):
        if not isinstance(given, Collection) or isinstance(given, str) or len(given) != len(names):
            raise InputError(f"{option} must have one entry for each of the {len(names)} models.")
        return list(given)
    by_name = dict(given.items())
    if absent := [name for name in names if name not in by_name]:
        raise InputError(f"{option} has no entry for {listing(absent)}.")
    if unknown := [name for name in by_name if name not in names]:
        raise InputError(f"{option} names {listing(unknown)}, which log_marginals does not.")
    return [by_name[name] for name in names]


def _numbers(option: str, given: Any, names: tuple[Hashable, ...], least: float) -> Floats:
    values = _by_model(option, given, names)
    for name, value in zip(names, values, strict=True):
        if not isinstance(value, Real) or not least <= float(value) < np.inf:
            kind = "a finite number of at least 0" if least == 0 else "a finite number or -inf"
            raise InputError(f"In {option}, {name!r} must have {kind}, not {value!r}.")
    return np.array(values, float)


def _components(given: Any, names: tuple[Hashable, ...]) -> tuple[Component, ...]:
    components = tuple(map(Component, names, _by_model("predictive", given, names)))
    if len({component.is_discrete for component in components}) > 1:
        raise InputError("The predictives must be all discrete or all continuous.")
    if len({component.shape for component in components} - {()}) > 1:
        raise InputError("The predictives must all be for the same number of observations.")
    return components
