"""Arithmetic on contiguous vectors of any length."""

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import LANES, load, splat, store, total


@inlined
def dot(a: Floats, b: Floats) -> float:
    """The inner product of two contiguous vectors."""
    even, odd, length = splat(0.0), splat(0.0), len(a)
    whole = length & -(2 * LANES)
    for i in range(0, whole, 2 * LANES):
        even = even + load(a, i) * load(b, i)
        odd = odd + load(a, i + LANES) * load(b, i + LANES)
    if length & LANES:
        even, whole = even + load(a, whole) * load(b, whole), whole + LANES
    product: float = total(even + odd)
    for i in range(whole, length):
        product += a[i] * b[i]
    return product


@inlined
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    """target += multiple * source, for contiguous vectors."""
    whole = len(target) & -LANES
    for i in range(0, whole, LANES):
        store(target, i, load(target, i) + multiple * load(source, i))
    for i in range(whole, len(target)):
        target[i] += multiple * source[i]


@inlined
def rotate(a: Floats, b: Floats, cosine: float, sine: float) -> None:
    """Apply a plane rotation to two contiguous vectors."""
    whole = len(a) & -LANES
    for i in range(0, whole, LANES):
        first, second = load(a, i), load(b, i)
        store(a, i, cosine * first + sine * second)
        store(b, i, cosine * second - sine * first)
    for i in range(whole, len(a)):
        a[i], b[i] = cosine * a[i] + sine * b[i], cosine * b[i] - sine * a[i]
