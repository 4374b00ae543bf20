"""What any family asks of a random intercept's groups."""

import numpy as np
from scipy import sparse

from bayesift.design import Design
from bayesift.errors import InputError


def check_not_absorbed(design: Design) -> None:
    """Refuse groups whose effects lie in the span of the base's columns."""
    rows, count = design.rows(), len(design.group_levels)
    effects = np.random.default_rng(0).standard_normal(count)[design.group_codes]
    weighted = rows.weights * rows.frequencies * rows.trials * effects
    sums = sparse.csr_array((weighted @ rows.base())[None])
    if design.reduction.base_leverage(sums)[0] > (1 - 1e-9) * (weighted @ effects):
        cause = "There is only one group" if count == 1 else "always gives each group an effect"
        raise InputError(
            f"{cause}, so nothing is left for {design.structure.forms[0]}. Take it out."
        )
