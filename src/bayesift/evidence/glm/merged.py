"""The fitted rows, with identical ones merged, in the form that the kernels read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.implicit import Computed, Implicit
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.kernels.glm.objective import Observed
from bayesift.kernels.glm.rows import STRIDE
from bayesift.kernels.glm.state import Data
from bayesift.kernels.simd import aligned_zeros
from bayesift.priors.base import Dimensions

_LEAST_TOLERANCE = 1e-11


def padded(columns: Floats) -> Floats:
    """From rows by columns to columns by rows, with zeros up to a multiple of STRIDE rows."""
    result = aligned_zeros(columns.shape[1], -(-len(columns) // STRIDE) * STRIDE)
    result[:, : len(columns)] = columns.T
    return result


def distinct_rows(columns: list[Floats]) -> tuple[Ints, Ints]:
    """The first row of each kind, and each row's kind. All are distinct unless many repeat."""
    count = len(columns[0])
    kinds = np.zeros(count, np.int64)
    for column in columns:
        kinds, found = pd.factorize(kinds * count + pd.factorize(column)[0])
        if len(found) > 0.9 * count:
            return np.arange(count), np.arange(count)
    return np.unique(kinds, return_index=True)[1], kinds


def _inside(likelihood: Likelihood, rows: Rows, cells: Ints) -> Floats:
    """The responses, with half an event in each exact cell that has only one outcome.

    Its effect would be infinite, and the value given to it changes no other parameter.
    """
    if cells.max() < 0:
        return rows.response
    cell, repeats = cells + 1, rows.frequencies
    events, size = (np.bincount(cell, repeats * y)[cell] for y in (rows.response, rows.trials))
    if likelihood.is_proportion:
        is_extreme, share = (events == 0) | (events == size), (events + 0.5) / (size + 1)
    else:
        is_extreme, share = (events == 0) & likelihood.is_discrete, 0.5 / size
    return np.where(is_extreme & (cells >= 0), share * rows.trials, rows.response)


@dataclass(frozen=True, eq=False)
class MergedRows:
    """Rows that differ in some column or in the response."""

    likelihood: Likelihood
    coordinates: Coordinates  # rough ones, for the base alone
    y: Floats  # [row, field]
    counts: Floats
    offset: Floats
    anchor: Floats
    is_exact: Bools  # whether the base fits the row exactly, so that it does not count
    base: sparse.csr_array
    candidates: Floats
    levels: Floats
    centres: Floats  # of the extras
    tolerance: Floats

    @classmethod
    def of(cls, design: Design, dimensions: Dimensions, likelihood: Likelihood) -> Self:
        """Check the response, and merge the rows. Dimensions that count all rows set none aside."""
        rows, can_absorb = design.rows(), not likelihood.compiled.coupling
        likelihood.check_responses(rows.response.reshape(len(rows), -1), rows, design.response_name)
        counts_all = dimensions.observations == design.observations
        cells = np.full(len(rows), -1) if counts_all else likelihood.exact_cells(design)
        encoded = likelihood.encode(_inside(likelihood, rows, cells), sizes(rows))
        y, counted = encoded.y.reshape(len(rows), -1), rows.frequencies * (cells < 0)
        rough, base = Coordinates.of(design, can_absorb), rows.base()
        factor: Any = design.reduction.factor
        if isinstance(factor, Implicit) and likelihood.predictor_count == 1:
            candidates = Implicit.of(
                Computed(rows.candidates), len(rows), len(design.candidate_names)
            ).as_array()
            first = kinds = np.arange(len(rows))
        else:
            candidates = rows.candidates()
            keys = [*candidates.T, *(base @ rough.dense).T, 1.0 * rough.group_of(base)]
            first, kinds = distinct_rows([*keys, rows.offset, *y.T])
        levels, level = np.unique(encoded.level, return_inverse=True)
        return cls(
            likelihood,
            rough,
            y[first],
            np.bincount(kinds, encoded.counts * rows.frequencies).astype(float),
            rows.offset[first],
            encoded.anchor[first],
            cells[first] >= 0,
            base[first],
            candidates if len(first) == len(rows) else candidates[first],
            np.array([levels, np.bincount(level, counted)]),
            likelihood.extra_centres(float(np.average(rows.weights, weights=counted))),
            np.maximum(design.reduction.tolerance[:-1], _LEAST_TOLERANCE),
        )

    def base_data(
        self, coordinates: Coordinates, metric: Floats, predictor: Floats, extras: Floats
    ) -> Data:
        """For the base model under flat priors, starting near a linear predictor less offset.

        An exact row would favour whatever extras fit best, so a fixed normal takes its place.
        """
        count, groups = len(extras), coordinates.groups.shape[1]
        is_pinned = self.is_exact & (count > 0)
        information = self.likelihood.information(self.anchor, extras) if count else 0.0
        pins = is_pinned * self.counts * information * (unit := self.likelihood.unit) ** 2
        offset, predictor = (self.offset - self.anchor) / unit, predictor / unit
        counts, offset, weights, pins = padded(
            np.column_stack([self.counts * ~is_pinned, offset, metric, pins])
        )
        group = np.zeros(len(counts), np.int64)
        group[: len(metric)] = coordinates.group_of(self.base)
        m = self.likelihood.predictor_count
        means, loadings = coordinates.fit(self.base, metric, (predictor + np.zeros((m, 1))).T)
        dense = self.base @ coordinates.dense
        return Data(
            Observed(padded(self.y), counts, self.levels, self.centres, 1.0),
            pins if is_pinned.any() else pins[:0],
            np.tile(offset, m) if m > 1 else offset,
            weights,
            group,
            np.bincount(group, weights)[:groups].astype(float),
            count,
            padded(np.hstack([np.zeros((len(metric), count)), dense.repeat(m, axis=1)])),
            np.empty((0, len(counts))),
            self.tolerance,
            np.concatenate([means[:, 0], extras, loadings.ravel()]),
            0.0,
            self.likelihood.base_precision,
            m,
        )
