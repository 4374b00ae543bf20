"""The cdfs and quantiles of many mixtures of Student's t distributions."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import kernel

SQUASH = 3.0  # A cdf is tabulated against t / (SQUASH + |t|), which runs from -1 to 1.
CELLS = 1024


class Components(NamedTuple):
    """Mixture n has the components starts[n] : starts[n + 1]. Weights may be in any units."""

    starts: Ints
    location: Floats
    scale: Floats
    shifts: Ints  # by mixture: how much earlier its entries are in the next two, which it may share
    weight: Floats
    curve: Ints  # where the cells for the component's degrees of freedom start
    cubics: Floats  # [cell, power]


@kernel
def solve(parts: Components, wanted: Floats, x: Floats, cdfs: Floats) -> None:
    """Find where each cdf is `wanted`, by Halley's method inside a bracket.

    It starts x spreads from the centre. If nothing is wanted, `cdfs` gets the cdfs at x.
    """
    starts, location, scale, shifts, weight, curve, cubics = parts
    for n in range(len(x)):
        own, shift = range(np.uint64(starts[n]), np.uint64(starts[n + 1])), np.uint64(shifts[n])
        origin, least = location[starts[n]], math.inf
        mass = first = second = spike = 0.0
        for i in own:
            gap, share = location[i] - origin, weight[i - shift]
            mass, first = mass + share, first + share * gap
            second += share * (gap * gap + scale[i] * scale[i])
            least = scale[i] if scale[i] < least else least
            spike += share if scale[i] == 0.0 and location[i] == 0.0 else 0.0
        first, second = first / mass, second / mass
        stride = spread = math.sqrt(math.fabs(second - first * first)) + 1e-9 * least
        at = origin + first + spread * x[n] if len(wanted) else x[n]
        low, high = -math.inf, math.inf
        for _ in range(200):
            cdf = density = bend = 0.0
            for i in own:
                gap, width, share = at - location[i], SQUASH * scale[i], weight[i - shift]
                inverse = 1.0 / (width + math.fabs(gap) + 1e-300)
                place = gap * inverse * (CELLS / 2 - 1e-12) + CELLS / 2
                whole = np.int64(place) & (CELLS - 1)
                cell, r = np.uint64(curve[i - shift] + whole), place - whole
                a, b, c = cubics[cell, 1], cubics[cell, 2], cubics[cell, 3]
                speed, slope = width * inverse * inverse * (CELLS / 2), a + r * (2 * b + r * 3 * c)
                cdf += share * (cubics[cell, 0] + r * (a + r * (b + r * c)))
                density += share * speed * slope
                bend += (
                    share * speed * ((b + r * 3 * c) * speed - slope * math.copysign(inverse, gap))
                )
            cdfs[n] = cdf = cdf / mass
            if not len(wanted):
                break
            miss, density = cdf - wanted[n], density + 1e-300
            low, high = (at, high) if miss < 0 else (low, at)
            step = miss * mass / density
            change = step * bend / density
            step = step / (1.0 - change) if math.fabs(change) < 0.5 else step
            # A step cubes the error, on the scale of the narrowest component.
            is_near = math.fabs(miss) < 1e-7 * cdf * (1.0 - cdf) or math.fabs(step) < 5e-4 * least
            at -= step if math.fabs(step) < stride else math.copysign(stride, step)
            if not (is_near or low < at < high or high - low == math.inf):
                at = (low + high) / 2
            if is_near or not high - low > 1e-14 * spread:
                break
            stride *= 2.0
        # A point mass at 0, as where g is 0, is found only to within rounding.
        x[n] = 0.0 if spike > 0 and math.fabs(at) <= 1e-14 * spread else at
