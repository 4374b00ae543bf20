"""The odds of adding each of many columns to a Gaussian model, or to it less one of its columns.

With G the cross-products of the model's columns, β its slopes and c a new column's products with
them, b = G⁻¹c gives the new column's pivot 1 - b·c and its residual product x·y - β·c. Dropping
column t first adds b[t]²/G⁻¹[t, t] to the one and b[t]·β[t]/G⁻¹[t, t] to the other.
"""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import kernel
from bayesift.kernels.simd import LANES, exp, load, minimum, splat, store, total, where_greater
from bayesift.kernels.table import Table, look_up_each

_LEAST_PIVOT = 1e-11  # Cross-products cannot tell a smaller one from a dependent column.
_MOST_LOG_ODDS = 300.0


class Bases(NamedTuple):
    """A model's *bases*: it less each of its k columns, and last the model itself."""

    rows: Ints  # k: where its columns are among the products
    inverse: Floats  # k × k
    slopes: Floats  # k
    rss: Floats  # k + 1
    shifts: Floats  # k + 1: added to the log odds; -inf for a base that is passed over


@kernel
def add_odds(
    table: Table,
    degrees: float,
    bases: Bases,
    products: Floats,
    leans: Floats,
    by_base: Floats,
    by_column: Floats,
    work: Floats,
) -> None:
    """Sum exp(shift + lean + log B) of each base with each column, in both directions.

    The products' rows are whole vectors, and the last is the response's.
    """
    k, width = len(bases.rows), products.shape[1]
    for j in range(0, width, LANES):
        pivot, cross, sums = splat(1.0), load(products, products.size - width + j), splat(0.0)
        for a in range(k):
            b, own = splat(0.0), load(products, bases.rows[a] * width + j)
            for i in range(k):
                b = b + bases.inverse[a, i] * load(products, bases.rows[i] * width + j)
            store(work, a * LANES, b)
            pivot, cross = pivot - b * own, cross - bases.slopes[a] * own
        for a in range(k + 1):
            if bases.shifts[a] == -math.inf:
                continue
            length, product, row = pivot, cross, min(k + (a == k), len(table.knee) - 1)
            if a < k:
                b = load(work, a * LANES)
                share = b * (1 / bases.inverse[a, a])
                length, product = pivot + share * b, cross + share * bases.slopes[a]
            scaled = bases.rss[a] * length - product * product
            excess = degrees * length / scaled - (table.knee[row] + degrees)
            logs = look_up_each(table, splat(float(row)), excess)[0]
            logs = logs + load(leans, j) + bases.shifts[a]
            odds = where_greater(length, _LEAST_PIVOT, exp(minimum(logs, _MOST_LOG_ODDS)), 0.0)
            by_base[a] += total(odds)
            sums = sums + odds
        store(by_column, j, sums)
