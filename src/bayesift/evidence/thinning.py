"""Stand for a mixture of many components by a few."""

import numpy as np

from bayesift.arrays import Floats


def thinned_weights(weights: Floats, most: int) -> Floats:
    """Keep the heavy weights, and share the rest among a systematic sample. The others get 0."""
    order = np.argsort(-weights, kind="stable")
    if np.count_nonzero(weights) <= most:
        return weights
    left = np.cumsum(weights[order][::-1])[::-1][:most]
    quota = left / np.arange(most, 0, -1)
    heavy = min(int((weights[order[:most]] > quota).sum()), most - 1)
    light, result = np.sort(order[heavy:]), weights.copy()
    result[light] = quota[heavy] * np.diff(
        np.floor(np.cumsum(weights[light]) / max(quota[heavy], 1e-300) + 0.5), prepend=0
    )
    return result
