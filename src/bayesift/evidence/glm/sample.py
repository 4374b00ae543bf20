"""The fitted rows, with identical ones merged, in the form that the kernels read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design, Rows
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.kernels.glm.rows import STRIDE
from bayesift.kernels.glm.state import Data
from bayesift.kernels.simd import aligned_zeros
from bayesift.priors.base import Dimensions

_LEAST_TOLERANCE = 1e-11
_LARGEST_SHAPE = 1e24  # At this, a gamma row of mean weight is fitted to 12 digits.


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
    cell, repeats = cells + 1, rows.frequencies
    events, size = (np.bincount(cell, repeats * y)[cell] for y in (rows.response, rows.trials))
    if likelihood.is_proportion:
        is_extreme, share = (events == 0) | (events == size), (events + 0.5) / (size + 1)
    else:
        is_extreme, share = (events == 0) & likelihood.is_discrete, 0.5 / size
    return np.where(is_extreme & (cells >= 0), share * rows.trials, rows.response)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that differ in some column or in the response."""

    likelihood: Likelihood
    y: Floats
    count: Floats
    offset: Floats
    anchor: Floats
    levels: Floats
    base: sparse.csr_array
    candidates: Floats
    tolerance: Floats
    is_exact: Bools  # whether the base fits the row exactly, so that it does not count
    shape_unit: float  # at which a row of average weight has a shape of 1
    largest_shape: float  # in that unit

    @classmethod
    def of(cls, design: Design, dimensions: Dimensions, likelihood: Likelihood) -> Self:
        """Check the response, and merge the rows."""
        rows, rough = design.rows(), Coordinates.of(design)
        likelihood.check(rows.response[:, None], rows, design.response_name)
        counts_all = dimensions.observations == design.observations
        cells = np.full(len(rows), -1) if counts_all else likelihood.exact_cells(design)
        encoded = likelihood.encode(_inside(likelihood, rows, cells), sizes(rows))
        counted = rows.frequencies * (cells < 0)
        base, candidates = rows.base(), rows.candidates()
        keys = [*candidates.T, *(base @ rough.dense).T, 1.0 * rough.group_of(base)]
        first, kinds = distinct_rows([*keys, rows.offset, encoded.y])
        levels, level = np.unique(encoded.level, return_inverse=True)
        return cls(
            likelihood,
            encoded.y[first],
            np.bincount(kinds, encoded.counts * rows.frequencies).astype(float),
            rows.offset[first],
            encoded.anchor[first],
            np.array([levels, np.bincount(level, counted)]),
            base[first],
            candidates if len(first) == len(rows) else candidates[first],
            np.maximum(design.reduction.tolerance[:-1], _LEAST_TOLERANCE),
            cells[first] >= 0,
            float(1 / np.average(rows.weights, weights=counted)),
            _LARGEST_SHAPE,
        )

    def base_data(
        self, coordinates: Coordinates, metric: Floats, predictor: Floats, log_shape: float
    ) -> Data:
        """For the base model under flat priors, starting near a linear predictor less offset."""
        lead, groups = int(self.likelihood.has_shape), coordinates.groups.shape[1]
        is_pinned, count = self.is_exact & self.likelihood.has_shape, self.count
        pins = is_pinned * count * self.likelihood.information(self.anchor, np.exp(log_shape))
        y, count, offset, weights, pins = padded(
            np.column_stack([self.y, count * ~is_pinned, self.offset - self.anchor, metric, pins])
        )
        group = np.zeros(len(y), np.int64)
        group[: len(metric)] = coordinates.group_of(self.base)
        means, loadings = coordinates.fit(self.base, metric, predictor[:, None])
        return Data(
            self.likelihood.kind,
            y,
            count,
            pins if is_pinned.any() else pins[:0],
            offset,
            weights,
            group,
            np.bincount(group, weights)[:groups].astype(float),
            self.levels,
            lead,
            padded(np.hstack([np.zeros((len(metric), lead)), self.base @ coordinates.dense])),
            np.empty((0, len(y))),
            self.tolerance,
            np.concatenate([means[:, 0], [log_shape] * lead, loadings[:, 0]]),
            0.0,
            0.0,
            1.0,
            self.shape_unit,
            float(np.log(self.largest_shape * self.shape_unit)),
        )
