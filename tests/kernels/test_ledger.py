import math

import numba
import numpy as np

from bayesift.kernels.search import ledger as book


@numba.njit
def places_after_entering(ledger, keys):
    for key in keys:
        book.enter(ledger, key, keys[:0], -1.0)
    return [ledger.slots[book.slot_of(ledger, key)] for key in keys]


def test_the_table_grows_with_the_models_and_loses_none():
    keys = np.random.default_rng(0).integers(2**63, size=200_000)
    ledger = book.new_ledger(4_000_000, 1, 1, math.inf, np.zeros(1, np.bool_))
    assert places_after_entering(ledger, keys) == list(range(1, len(keys) + 1))
    assert np.flatnonzero(ledger.slots)[-1] < 4 * len(keys)
