"""Which terms can be fitted together."""

from collections.abc import Iterable

import numpy as np

from bayesift.arrays import Floats
from bayesift.design.design import Design


def new_directions(basis: Floats, columns: Floats, tolerance: Floats) -> Floats | None:
    """What some columns add to an orthonormal basis, unless one of them adds nothing."""
    for _ in range(2):  # The second pass removes the first's rounding error.
        columns = columns - basis @ (basis.T @ columns)
    own, triangle = np.linalg.qr(columns)
    is_new = len(triangle) == len(tolerance) and (np.abs(triangle.diagonal()) > tolerance).all()
    return own if is_new else None


def independent_terms(design: Design, terms: Iterable[int]) -> tuple[int, ...]:
    """Of these, the widest are tried first, as a narrow term is likelier to lie within others."""
    if design.reduction.has_full_rank:
        return tuple(sorted(terms))
    factor, tolerance = design.reduction.factor, design.reduction.tolerance
    basis, kept = factor[:, :0], list[int]()
    for term in sorted(terms, key=lambda term: -len(design.terms[term].columns)):
        span = design.terms[term].columns
        if (own := new_directions(basis, factor[:, span], tolerance[span])) is not None:
            basis, kept = np.hstack([basis, own]), [*kept, term]
    return tuple(sorted(kept))
