"""The models that a chain has scored, so that none is scored twice."""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import inlined


class ScoreCache(NamedTuple):
    """A hash table with chaining. Entries are numbered from 1, in the order of scoring."""

    buckets: Ints  # the latest entry of each, or 0
    earlier: Ints  # by entry: the one before it in its bucket. In place 0: the number of entries.
    keys: Ints
    values: Floats

    @classmethod
    def empty(cls, capacity: int) -> Self:
        """Memory is not taken until it is touched, so a large capacity costs little."""
        buckets = np.zeros(1 << (capacity // 8).bit_length(), np.int32)
        keys, values = np.zeros(capacity + 1, np.int64), np.zeros(capacity + 1)
        return cls(buckets, np.zeros(capacity + 1, np.int32), keys, values)

    def contents(self) -> tuple[Ints, Floats]:
        """Copies of the keys and values."""
        return self.keys[1 : self.earlier[0] + 1].copy(), self.values[
            1 : self.earlier[0] + 1
        ].copy()


@inlined
def find_entry(cache: ScoreCache, key: int) -> int:
    """A key's entry, or 0."""
    entry: int = cache.buckets[key & (len(cache.buckets) - 1)]
    while entry and cache.keys[entry] != key:
        entry = cache.earlier[entry]
    return entry


@inlined
def insert(cache: ScoreCache, key: int, value: float) -> bool:
    """Add an entry, and return whether that fills the cache. A full one is emptied first."""
    if cache.earlier[0] == len(cache.keys) - 1:
        cache.earlier[0] = 0
        for bucket in range(len(cache.buckets)):
            cache.buckets[bucket] = 0
    bucket, entry = key & (len(cache.buckets) - 1), cache.earlier[0] + 1
    cache.keys[entry], cache.values[entry], cache.earlier[entry] = key, value, cache.buckets[bucket]
    cache.buckets[bucket] = cache.earlier[0] = entry
    is_full: bool = entry == len(cache.keys) - 1
    return is_full
