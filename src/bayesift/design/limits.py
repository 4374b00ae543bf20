"""The stated limits on input, and the size of the pieces in which work is done."""

from collections.abc import Iterator

from bayesift.errors import InputError

MAX_COLUMNS = 1_000_000
MAX_FORMULA_LENGTH = 10_000_000
MAX_EXPRESSION_LENGTH = 10_000
MAX_NESTING = 100
MAX_DOTS = 20
MAX_INTERACTIONS = 100_000
MAX_INTERACTION_ORDER = 10
MAX_BASIS = 100
MAX_LABELS = 100
MAX_TERM_COLUMNS = 2_000
MAX_DENSE_BASE_COLUMNS = 5_000
MAX_WORKING_CELLS = 2_000_000_000

# About 2 MB of numbers: enough to hide Python's overhead, little enough to stay in the cache.
PIECE_CELLS = 2**18


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise InputError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")


def pieces(count: int, breadth: int, least: int = 1) -> Iterator[slice]:
    """Cut one side of a `count` × `breadth` array into slices of a comfortable size."""
    step = max(least, PIECE_CELLS // max(breadth, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
