"""The seam between compiled searches or samplers and the family that they score."""

from bayesift.arrays import Ints
from bayesift.kernels.closure import Closure, call
from bayesift.kernels.jit import kernel


class Scorer(Closure):
    """Gives log B of the model whose terms are terms[:size], in any order.

    It is -inf where B is 0. It is NaN where the model cannot be scored at all, as with an exact
    fit: `Evidence.log_bayes_factors` then raises the error that explains it. A scorer belongs to
    one thread, and may reuse its last fit to speed up the next.
    """

    signature = "float64(int64[::1], int64)"


@kernel
def score(scorer: Scorer, terms: Ints) -> float:
    """Call a scorer from Python."""
    value: float = call(scorer, terms, len(terms))
    return value
