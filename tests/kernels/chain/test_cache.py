import numba
import numpy as np

from bayesift.kernels.chain.cache import ScoreCache, find_entry, insert

KEYS = np.random.default_rng(0).integers(2**63, size=20_000)


@numba.njit
def enter(cache, keys):
    is_full = [insert(cache, key, key / 2) for key in keys]
    return is_full, [find_entry(cache, key) for key in keys]


def test_it_keeps_every_entry_in_order():
    cache = ScoreCache.empty(len(KEYS))
    is_full, entries = enter(cache, KEYS)
    assert entries == list(range(1, len(KEYS) + 1))
    assert is_full.index(True) == len(KEYS) - 1
    keys, values = cache.contents()
    np.testing.assert_array_equal(keys, KEYS)
    np.testing.assert_array_equal(values, KEYS / 2)


def test_a_full_one_starts_anew():
    assert enter(ScoreCache.empty(100), KEYS[:103])[1] == [0] * 100 + [1, 2, 3]
