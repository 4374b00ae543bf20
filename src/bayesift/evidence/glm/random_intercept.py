"""A likelihood with a normal effect for each group of the fitted rows, which is integrated out."""

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.design import Design
from bayesift.design.limits import MAX_DENSE_BASE_COLUMNS, check_limit
from bayesift.errors import InputError
from bayesift.evidence.component import Component
from bayesift.evidence.covariance.groups import check_not_absorbed
from bayesift.evidence.glm.likelihood import Encoded, Likelihood
from bayesift.evidence.glm.links import Link
from bayesift.kernels.glm.random_intercept import Integrated


class RandomIntercept(Likelihood):
    """Its extras are the family's and then the log of the effects' sd.

    A dispersion above 1 divides the family's log-likelihood, as in quasi-likelihood.
    """

    cost = 25.0

    def __init__(self, family: Likelihood, design: Design, dispersion: float = 1.0) -> None:
        codes, rows = design.group_codes, design.rows()
        assert codes is not None
        self.family, self.codes, self.count = family, codes, len(design.group_levels)
        self.extra_count, self.range_in_words = family.extra_count + 1, family.range_in_words
        self.is_discrete, self.is_proportion = family.is_discrete, family.is_proportion
        self.most_information, self._dispersion = family.most_information, dispersion
        self._weight = float(np.average(rows.weights, weights=rows.frequencies))
        self._check(design)

    def _check(self, design: Design) -> None:
        """Refuse groups whose effects the data cannot measure."""
        form, rows = design.structure.forms[0], design.rows()
        what = f"always columns beside {form}"
        check_limit(len(design.base_names), MAX_DENSE_BASE_COLUMNS // 10, what, "Use fewer.")
        check_not_absorbed(design)
        if self.is_discrete and not self.is_proportion:
            return  # Even one count tells of its own effect, by overdispersion.
        shares, count = rows.response / rows.trials, self.count
        low, high = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(low, self.codes, shares)
        np.maximum.at(high, self.codes, shares)
        is_mixed = (low < 1) & (high > 0) if self.is_proportion else low < high
        if not is_mixed.any():
            raise InputError(
                f"The response {design.response_name!r} is constant within each group of {form}, "
                "so the groups' variance cannot be estimated. Fit one row for each group, without "
                "the random intercept."
            )

    @property
    def link_function(self) -> Link:
        return self.family.link_function

    @property
    def compiled(self) -> Integrated:
        return Integrated.of(self.family.compiled, self.count)

    def encode(self, response: Floats, size: Floats) -> Encoded:
        """Only for the fitted rows, whose groups become the last field."""
        encoded = self.family.encode(response, size)
        y = np.column_stack([encoded.y, self.codes])
        return encoded._replace(y=y, counts=encoded.counts / self._dispersion)

    def information(self, predictor: Floats, extras: Floats) -> Floats:
        """Of a row whose group is unknown, so that a g-prior has room for the groups' spread."""
        own = self.family.information(predictor, extras[:-1])
        return np.asarray(own / (1 + own * self._weight * np.exp(2 * extras[-1])))

    def is_possible(self, response: Floats) -> Bools:
        return self.family.is_possible(response)

    def effective_observations(self, information: float) -> float:
        return self.family.effective_observations(information)

    def extra_centres(self, usual_size: float) -> Floats:
        return np.append(self.family.extra_centres(usual_size), 0.0)

    def components(self, extras: list[Component]) -> dict[str, Component]:
        sd = Component(np.exp(extras[-1].values), extras[-1].weights)
        return self.family.components(extras[:-1]) | {"group sd": sd}

    def on_extras(self, design: Design, medians: Floats, limits: Floats | None) -> list[str]:
        text = f"sd {np.exp(medians[-1]):.3g}"
        if limits is not None:
            text += " (95% interval {:.3g} to {:.3g})".format(*np.exp(limits[-1]))
        own = self.family.on_extras(design, medians[:-1], None if limits is None else limits[:-1])
        said = (
            f"Every model has {design.structure.forms[0]}, a random intercept for {self.count:,} "
            f"groups with {text}. Coefficients compare rows whose groups have the same effect."
        )
        return [said, *own]
