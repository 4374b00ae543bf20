"""Run the sampler for long enough, and keep a few tables that stand for all that it drew.

Fitting a table costs far more than drawing one. So many are drawn, and halved again and again in
such a way that the kept half has the same mean of some rough figures. Each table is as likely to
stay as any other, so nothing is biased, whatever those figures miss.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.gaps.cells import Gaps
from bayesift.imputation.sampler import Draw, GapSampler
from bayesift.problem import Problem
from bayesift.running import Runner

_LEAST_DRAWS = 64
_FIRST_SWEEPS, _MOST_SWEEPS = 8, 16  # before the draws, in theirs; and for each draw
_WARM_UP = 0.25  # draws, for each that may be kept
_TOLERANCE = 0.0075  # the standard error of an inclusion probability, over all draws
_QUICK_SECONDS, _MOST_SECONDS = 10.0, 120.0  # to spend on precision, and on mixing at all
_LEAST_EFFECTIVE = 16  # draws
_MOST_STORED = 2 * 10**8  # numbers
_SLOPE = 0.1  # the change in inclusion that counts as much as one sd of a sure term's slope
_MOVING = 0.05  # the sd from which a figure's mixing is judged
_STARTS = 16


@dataclass(frozen=True, eq=False)
class Selection:
    """The kept tables, and what the sampler knows of their error. Figures are by term."""

    values: Floats  # tables × gaps
    terms: Ints  # the numbers in the first problem of the terms that all draws could estimate
    inclusion: Floats  # tables × those terms: the sampler's rough estimates
    error: Floats  # of their mean
    draws: int
    effective: float  # the fewest independent draws that would know some figure as well

    @property
    def has_mixed(self) -> bool:
        """Whether the sampler forgot its start."""
        return self.effective >= _LEAST_EFFECTIVE


def select_tables(problem: Problem, count: int, is_classical: bool, runner: Runner) -> Selection:
    """Draws double until they are precise, or have mixed and grow costly."""
    gaps, rng = problem.design.gaps, np.random.default_rng([problem.settings.seed, 1])
    assert gaps is not None
    problem = problem.on(problem.design)  # with classical errors
    sampler, draws = GapSampler(problem, is_classical, rng), list[Draw]()
    sweeps, seconds = _effort(problem, gaps)
    sampler.start(_FIRST_SWEEPS * sweeps)
    size = count << max(math.ceil(math.log2(_LEAST_DRAWS / count)), 1)
    warm_up = int(_WARM_UP * size)
    while True:
        while len(draws) < (total := warm_up + size):
            before, draw = sampler.problem, sampler.draw(sweeps)
            draws = [*draws, draw] if sampler.problem is before else [draw]
            runner.report(len(draws) / total, "Imputing")
        inclusion, figures = _figures(draws[-size:])
        effective = effective_draws(figures)
        errors = (figures.std(axis=0) / np.sqrt(effective))[: inclusion.shape[1]]
        least = float(effective[figures.std(axis=0) > _MOVING].min(initial=size))
        is_mixing = least >= 2 * _LEAST_EFFECTIVE
        is_precise = is_mixing and errors.max() <= _TOLERANCE
        limit = _QUICK_SECONDS if is_mixing else _MOST_SECONDS
        if is_precise or 2 * total * seconds > limit or 2 * total * len(gaps.row) > _MOST_STORED:
            break
        size, warm_up = 2 * size, warm_up if is_mixing else 2 * warm_up
    kept = balanced_subset(figures, count, rng)
    errors = np.hypot(errors, inclusion[kept].mean(axis=0) - inclusion.mean(axis=0))
    values = np.array([draws[each - size].values for each in kept])
    terms = np.flatnonzero(np.isin(problem.space.names, sampler.problem.space.names))
    return Selection(values, terms, inclusion[kept], errors, size, least)


def _effort(problem: Problem, gaps: Gaps) -> tuple[int, float]:
    """The sweeps for each draw of a model, and their rough cost together, from no clock."""
    design, rows = problem.design, len(problem.design.rows())
    width = len(design.base.dense) + len(design.candidate_names)
    model = len(problem.parts) * (3.5e-3 + 2e-9 * rows * width * (10 + min(rows, width) / 4))
    if not problem.evidence.is_linear:  # Its base model is fitted anew, and its scans are slow.
        model += 8e-3 + 2 * len(design.terms) * problem.evidence.seconds_to_fit(min(width / 2, 8))
    sweep = (
        1.5e-3
        + 2e-6 * len(gaps.row)
        + len(gaps.names) * (1e-4 + 5e-10 * rows * min(width, 32) ** 2)
    )
    observed = 1 - max(gaps.by_column.values()) / rows  # A sweep forgets about so much of the past.
    sweeps = int(np.clip(max(model / sweep / 1.5, 0.5 / observed), 1, _MOST_SWEEPS))
    return sweeps, model + sweeps * sweep


def _figures(draws: list[Draw]) -> tuple[Floats, Floats]:
    """Draws × terms of inclusion. Then those with the slopes and their squares, on a like scale."""
    inclusion, slopes = np.array([d.inclusion for d in draws]), np.array([d.slopes for d in draws])
    scores = (slopes - slopes.mean(axis=0)) / (slopes.std(axis=0) + 1e-300)
    weights = _SLOPE * (slopes != 0).mean(axis=0) ** 8
    return inclusion, np.hstack([inclusion, weights * scores, weights * scores**2 / 2])


def effective_draws(series: Floats) -> Floats:
    """Of each column, by Geyer's initial positive sequence."""
    count, centred = len(series), series - series.mean(axis=0)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * count, axis=0)) ** 2, axis=0)
    pairs = covariance[0 : count - 1 : 2] + covariance[1:count:2]
    total = 2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(axis=0) - covariance[0]
    return np.asarray(count / np.maximum(total / (covariance[0] + 1e-300), 1))


def balanced_subset(figures: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Some rows, of a power of 2 times as many, whose mean is near that of all."""
    kept: Ints = np.arange(len(figures))
    while len(kept) > count:
        pairs = kept.reshape(-1, 2)
        differences = figures[pairs[:, 0]] - figures[pairs[:, 1]]
        kept = np.where(
            _balancing_signs(differences @ differences.T, rng) > 0, pairs[:, 0], pairs[:, 1]
        )
    return kept


def _balancing_signs(gram: Floats, rng: np.random.Generator) -> Floats:
    """Signs s with a small s'·gram·s, by descent from random starts. So s and -s are as likely."""
    signs, starts = rng.choice([-1.0, 1.0], (_STARTS, len(gram))), np.arange(_STARTS)
    pulls = signs @ gram
    for _ in range(len(gram)):
        gains = signs * pulls - gram.diagonal()
        if not (is_better := gains.max(axis=1) > 0).any():
            break
        own = starts[is_better], gains.argmax(axis=1)[is_better]
        signs[own] *= -1
        pulls[is_better] += 2 * signs[own][:, None] * gram[own[1]]
    return np.asarray(signs[(signs * pulls).sum(axis=1).argmin()])
