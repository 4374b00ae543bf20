"""Linear algebra along the rows of the data. Ranges of rows are multiples of STRIDE."""

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import LANES, MOST_LANES, Vector, load, splat, store, total

STRIDE = 4 * MOST_LANES
_STEP = 4 * LANES  # Four sums at once hide the latency of each.
CHUNK = 1024  # rows that stay in the cache from one loop to the next
TILE = 3


@inlined
def _four_vectors(array: Floats, at: int) -> tuple[Vector, Vector, Vector, Vector]:
    return (
        load(array, at),
        load(array, at + LANES),
        load(array, at + 2 * LANES),
        load(array, at + 3 * LANES),
    )


@separate
def dot(a: Floats, b: Floats, start: int, stop: int) -> float:
    """Σ a·b."""
    s0 = s1 = s2 = s3 = splat(0.0)
    for i in range(start, stop, _STEP):
        x, y = _four_vectors(a, i), _four_vectors(b, i)
        s0, s1, s2, s3 = s0 + x[0] * y[0], s1 + x[1] * y[1], s2 + x[2] * y[2], s3 + x[3] * y[3]
    return float(total((s0 + s1) + (s2 + s3)))


@separate
def multiply(a: Floats, b: Floats, out: Floats) -> None:
    """out = a·b, row by row."""
    for i in range(0, len(out), LANES):
        store(out, i, load(a, i) * load(b, i))


@separate
def add(a: Floats, factor: float, b: Floats, out: Floats) -> None:
    """out = a + factor·b, row by row."""
    for i in range(0, len(out), LANES):
        store(out, i, load(a, i) + factor * load(b, i))


@separate
def combine(
    origin: Floats, columns: Floats, factors: Floats, out: Floats, start: int, stop: int
) -> None:
    """out = origin + Σ factors[j]·columns[j]."""
    length = columns.shape[1]
    for i in range(start, stop, _STEP):
        s0, s1, s2, s3 = _four_vectors(origin, i)
        for j in range(len(factors)):
            f, x = splat(factors[j]), _four_vectors(columns, j * length + i)
            s0, s1, s2, s3 = s0 + f * x[0], s1 + f * x[1], s2 + f * x[2], s3 + f * x[3]
        store(out, i, s0)
        store(out, i + LANES, s1)
        store(out, i + 2 * LANES, s2)
        store(out, i + 3 * LANES, s3)


@inlined
def _add_tile(x: Floats, w: Floats, a: int, b: int, start: int, stop: int, out: Floats) -> None:
    n = x.shape[1]
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = splat(0.0)
    for i in range(start, stop, LANES):
        weight, left, right = load(w, i), a * n + i, b * n + i
        u0, u1 = weight * load(x, left), weight * load(x, left + n)
        u2 = weight * load(x, left + 2 * n)
        v = load(x, right)
        s00, s10, s20 = s00 + u0 * v, s10 + u1 * v, s20 + u2 * v
        v = load(x, right + n)
        s01, s11, s21 = s01 + u0 * v, s11 + u1 * v, s21 + u2 * v
        v = load(x, right + 2 * n)
        s02, s12, s22 = s02 + u0 * v, s12 + u1 * v, s22 + u2 * v
    sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
    for entry in range(TILE * TILE):
        out[a + entry // TILE, b + entry % TILE] += total(sums[entry])


@separate
def cross_products(x: Floats, w: Floats, first: int, size: int, out: Floats) -> None:
    """The lower triangle of X'WX for columns first:size. Both matrices need TILE - 1 to spare."""
    for a in range(first, size + TILE - 1):
        for b in range(first, size + TILE - 1):
            out[a, b] = 0.0
    for start in range(0, len(w), CHUNK):
        for a in range(first, size, TILE):
            for b in range(first, a + 1, TILE):
                _add_tile(x, w, a, b, start, min(start + CHUNK, len(w)), out)
