"""Inclusion probabilities from a history, with standard errors, R-hat and effective sizes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.methods.sampling.history import History, group_starts

_GROUPS, _GROUPS_PER_CHAIN = 64, 16  # of batches, for standard errors: at least so many of each
_FOLDS = 4
_BATCHES_PER_CONTROL = 4
_MOST_DRIFT = 4.0  # of a control's mean from 0, in standard errors
_TERMS_AT_ONCE = 4096

# R-hat and ESS compare errors with the posterior variance q(1 - q). That is next to nothing for
# a settled term, which is therefore judged as if its probability were 0.01.
_LEAST_VARIANCE = 0.01 * 0.99


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays by term."""

    inclusion: Floats
    error: Floats
    r_hat: Floats
    ess: Floats

    @classmethod
    def of(cls, history: History, watched: Ints, resolution: Floats | float) -> Self:
        """Judge each column. No error is under `resolution`, the mass that chains could miss."""
        terms = history.inclusion.shape[2]
        pieces = [
            _judge(history, history.inclusion[:, :, start : start + _TERMS_AT_ONCE])
            for start in range(0, terms, _TERMS_AT_ONCE)
        ]
        mean, variance, between = map(np.concatenate, zip(*pieces, strict=True))
        if len(watched):
            better_mean, better_variance, _ = _judge(history, _controlled(history, watched))
            # One choice for all terms, since a choice for each would pick up their errors' noise.
            if better_variance.sum() < variance[watched].sum():
                mean[watched], variance[watched] = better_mean, better_variance
        return cls.judged(np.clip(mean, 0, 1), variance + resolution**2, between)

    @classmethod
    def judged(cls, mean: Floats, variance: Floats, between: Floats) -> Self:
        """From the means, their variances, and the variances among the halves of chains."""
        spread = np.maximum(mean * (1 - mean), _LEAST_VARIANCE)
        r_hat = np.sqrt(1 + between / np.maximum(spread - between, _LEAST_VARIANCE))
        return cls(mean, np.minimum(np.sqrt(variance), 0.5), r_hat, spread / variance)


def most_controls(batches: int) -> int:
    """How many control variates so many batches, over all chains, can calibrate."""
    return batches * (_FOLDS - 1) // (_FOLDS * _BATCHES_PER_CONTROL)


def _judge(history: History, sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's mean, that mean's variance, and the variance among the halves of chains."""
    chains, total = len(sums), history.weights.sum()
    mean = sums.sum(axis=(0, 1)) / total
    deviations = sums - history.weights[:, :, None] * mean

    starts = group_starts(history.lengths, max(_GROUPS // chains, _GROUPS_PER_CHAIN))
    variance = _long_run_square(np.add.reduceat(deviations, starts, axis=1)) / total**2

    starts = group_starts(history.lengths, 2)
    weights = np.add.reduceat(history.weights, starts, axis=1)
    halves = np.add.reduceat(deviations, starts, axis=1) / weights[:, :, None]
    return mean, variance, halves.var(axis=(0, 1), ddof=1)


def _long_run_square(deviations: Floats) -> Floats:
    """The variance of a sum over [chain, group], adding autocovariances while they are positive.

    Deviations are from the mean of all chains. So chains that stay apart look correlated at every
    lag, and the result rises to what their disagreement implies.
    """
    chains, groups, _ = deviations.shape
    square = np.einsum("cgt,cgt->t", deviations, deviations)
    result, is_open = square.copy(), square > 0
    for lag in range(1, groups):
        product = np.einsum("cgt,cgt->t", deviations[:, lag:], deviations[:, :-lag])
        is_open &= product > 0
        result += 2 * product * is_open
    independent = chains * groups * square / np.maximum(result, 1e-300)
    return np.asarray(result * (1 + 1 / np.maximum(independent - 1, 1)))


def _controlled(history: History, watched: Ints) -> Floats:
    """The watched terms' sums, less the part of their error that the control variates predict.

    Each part of the history is corrected with a regression on the other parts. A regression on
    itself would bias it, and hide some of its error.
    """
    sums, weights = history.inclusion[:, :, watched], history.weights.reshape(-1, 1)
    flat, count = sums.reshape(len(weights), -1), most_controls(len(weights))
    controls = _sound(history, history.controls[:, :, :count]).reshape(len(weights), -1)
    deviations = flat - weights * flat.sum(axis=0) / weights.sum()
    controls = controls / np.maximum(np.linalg.norm(controls, axis=0), 1e-300)
    result, fold = flat.copy(), np.arange(len(flat)) * _FOLDS // len(flat)
    for each in range(_FOLDS):
        others = controls[fold != each]
        gram = others.T @ others + 0.01 * np.eye(controls.shape[1])
        slopes = np.linalg.solve(gram, others.T @ deviations[fold != each])
        result[fold == each] -= controls[fold == each] @ slopes
    return result.reshape(sums.shape)


def _sound(history: History, controls: Floats) -> Floats:
    """With 0 for each control that has not come near its mean of 0.

    The states that would balance it went unvisited, so it would bias the estimates.
    """
    mean, variance, _ = _judge(history, controls)
    return controls * (mean**2 < _MOST_DRIFT**2 * variance)
