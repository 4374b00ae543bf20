"""The cdf and density of many mixtures of Student's t distributions."""

from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import kernel

SQUASH = 3.0  # A cdf is tabulated against t / (SQUASH + |t|), which runs from -1 to 1.


class Components(NamedTuple):
    """Mixture i has the components starts[i] : starts[i + 1], whose weights sum to 1."""

    starts: Ints
    location: Floats
    scale: Floats
    weight: Floats
    curve: Ints  # which of `cubics` is for the component's degrees of freedom
    cubics: Floats  # [curve, cell, power]


@kernel
def evaluate(parts: Components, mixtures: Ints, x: Floats, cdfs: Floats, densities: Floats) -> None:
    """The cdf and density of some of the mixtures, each at its own x."""
    starts, location, scale, weight, curve, cubics = parts
    cells = cubics.shape[1]
    for n in range(len(mixtures)):
        cdf = density = 0.0
        for i in range(starts[mixtures[n]], starts[mixtures[n] + 1]):
            gap, spread = x[n] - location[i], SQUASH * scale[i]
            inverse = 1.0 / (spread + abs(gap) + 1e-300)
            place = (gap * inverse + 1.0) * (cells / 2)
            cell = min(int(place), cells - 1)
            c, r = cubics[curve[i], cell], place - cell
            cdf += weight[i] * (c[0] + r * (c[1] + r * (c[2] + r * c[3])))
            slope = c[1] + r * (2.0 * c[2] + r * 3.0 * c[3])
            density += weight[i] * slope * (spread * inverse) * inverse
        cdfs[n], densities[n] = cdf, density * (cells / 2)
