"""How far a new response strays from its mean, where the family's own variance does not hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Rows
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.kernels.glm.special import normal_rule

_MOST_FEATURES, _ROWS_EACH = 20, 30
_STEPS = 12
_WIDEST = 9.0  # variance of a row's own effect


@dataclass(frozen=True, eq=False)
class Dispersion:
    """A log-linear fit to squared Pearson residuals, never extrapolated.

    It follows the linear predictor, its square, a row's size and the leading columns.
    """

    columns: Ints
    limits: Floats  # the least of each feature, its mean and its greatest
    slopes: Floats
    level: float

    @classmethod
    def of(cls, rows: Rows, predictor: Floats, squares: Floats, columns: Ints) -> Self:
        """From the fitted rows. The slopes are shrunk by James and Stein's rule."""
        share, count = rows.frequencies / rows.frequencies.sum(), rows.frequencies.sum()
        columns = columns[: min(int(count // _ROWS_EACH), _MOST_FEATURES)]
        raw = _features(rows, predictor, columns)
        limits = np.array([raw.min(axis=0), share @ raw, raw.max(axis=0)])
        x = _scaled(raw, limits)
        middle = share @ x
        x, relative = x - middle, squares / (share @ squares + 1e-300)
        values, vectors = np.linalg.eigh((x.T * share) @ x)
        whiten = vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
        x, slopes = x @ whiten, np.zeros(whiten.shape[1])
        for _ in range(_STEPS):
            ratios = relative * np.exp(-x @ slopes)
            ratios /= share @ ratios + 1e-300
            step = (share * ratios) @ x
            slopes += step / (1 + np.linalg.norm(step))
        noise = len(slopes) * (share @ (ratios - 1) ** 2) / count
        slopes *= max(1 - noise / (slopes @ slopes + 1e-300), 0.0)
        level = share @ (squares * np.exp(-x @ slopes)) * np.exp(-middle @ whiten @ slopes)
        return cls(columns, limits, whiten @ slopes, float(level))

    def __call__(self, rows: Rows, predictor: Floats) -> Floats:
        """Each row's variance, over the one that the family gives it."""
        x = _scaled(_features(rows, predictor, self.columns), self.limits)
        return np.asarray(self.level * np.exp(x @ self.slopes))


def _features(rows: Rows, predictor: Floats, columns: Ints) -> Floats:
    return np.column_stack([predictor, np.log(sizes(rows).clip(1e-300)), rows.candidates(columns)])


def _scaled(raw: Floats, limits: Floats) -> Floats:
    least, mean, greatest = limits
    x = (raw.clip(least, greatest) - mean) / np.where(greatest > least, greatest - least, np.inf)
    return np.column_stack([x, x[:, 0] ** 2])


def own_effects(
    likelihood: Likelihood, extras: Floats, predictor: Floats, size: Floats, dispersion: Floats
) -> tuple[Floats, Floats]:
    """The mean and variance of a normal effect on each row's predictor.

    It leaves the mean response as it is, and multiplies the response's variance by the dispersion.
    """
    link, (scores, weights) = likelihood.link_function, normal_rule(24)
    predictor = predictor.clip(-25, 25) if likelihood.is_proportion else predictor.clip(-100, 100)
    mean, size = link.inverse(predictor), size.clip(1e-300)

    def variance(means: Floats) -> Floats:
        return np.asarray(likelihood.variance(means, extras)) / size

    own = variance(mean) + 1e-300
    # In squared slopes of the mean, an excess under a log link is expm1 of the effect's variance.
    unit = own * size * likelihood.information(predictor, extras) + 1e-300
    can_spread = (size > 1) | (not likelihood.is_proportion)
    wanted = np.log1p((dispersion - 1).clip(0) * own / unit) * can_spread
    shift, spread = np.zeros(len(mean)), wanted.clip(max=_WIDEST)
    for step in range(_STEPS, -3, -1):  # The last steps only restore the mean.
        means = link.inverse(predictor + shift + np.sqrt(spread) * scores[:, None])
        found = weights @ means
        excess = weights @ (variance(means) + (means - found) ** 2) - variance(found)
        with np.errstate(divide="ignore", invalid="ignore"):
            shift += np.nan_to_num(predictor - link(found), posinf=0, neginf=0).clip(-5, 5)
        if step > 0:
            gain = wanted / np.log1p(excess.clip(0) / unit).clip(1e-12)
            spread = (spread * gain.clip(0.5, 2)).clip(max=_WIDEST)
    return shift * (spread > 0), spread
