"""The seam between compiled searches or samplers and the family that they score.

A scorer is a NamedTuple of arrays and scalars: the data, and working memory for one thread. It
may reuse its last fit to speed up the next. Kernels call `score`, which compiles to the version
for the scorer's class. Unlike a function passed as an argument, that can be cached on disk.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numba.extending import overload

from bayesift.arrays import Ints
from bayesift.kernels.closure import Closure, call
from bayesift.kernels.jit import INNER_OPTIONS, Function


class _Scorer(Closure):
    """Gives what `score` does."""

    signature = "float64(int64[::1], int64)"


if TYPE_CHECKING:  # Some scorers are still plain NamedTuples.
    Scorer = Any
else:
    Scorer = _Scorer


def score(scorer: Scorer, terms: Ints, size: int) -> float:
    """log B of the model whose terms are terms[:size], in any order.

    It is -inf where B is 0. It is NaN where the model cannot be scored at all, as with an exact
    fit. The kernel must then stop and hand the model to `Evidence.log_bayes_factors`, which
    raises the error that explains it.
    """
    raise TypeError("Only compiled code can call a scorer.")


def implements(ability: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Make a plain function the compiled version of an ability, for one class of scorer."""

    def register(function: Function) -> Function:
        @overload(ability, jit_options=INNER_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
        def choose(*arguments: Any) -> Function | None:
            return function if getattr(arguments[0], "instance_class", None) is kind else None

        return function

    return register


@implements(score, Scorer)
def _through_pointer(scorer: Scorer, terms: Ints, size: int) -> float:
    value: float = call(scorer, terms, size)
    return value
