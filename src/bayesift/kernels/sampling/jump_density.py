"""The exact density of a model's parameters, in coordinates that all models share.

Each parameter has a latent number u. With L the Cholesky factor of minus the Hessian at the mode,
the parameters are mode + L⁻ᵀ·sinh(a·u)/a. Standard normal u thus give Laplace's normal with
heavier tails, and a model's latent numbers are a good guess for its neighbour's.
"""

import math
from typing import NamedTuple, Self

from bayesift.arrays import Floats, Ints
from bayesift.kernels.closure import call
from bayesift.kernels.glm.density import log_density, unwhiten
from bayesift.kernels.glm.objective import Compiled
from bayesift.kernels.glm.scorer import TermSolver, list_columns
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import separate
from bayesift.kernels.scoring import Scorer

_STRETCH = 0.35  # a: the tails outlast an exponential's, and the middle is still nearly normal


class Site(NamedTuple):
    """One fitted model. Latent numbers are by group, base coordinate and candidate column."""

    scorer: TermSolver
    data: Data
    work: Work  # the solver's
    probe: Work  # It shares the fit's basis, and leaves the rest of the fit as it is.

    @classmethod
    def of(cls, scorer: Scorer, compiled: Compiled) -> Self:
        """Around a new scorer, for a prior that has a density."""
        data, work = scorer.state.solver.state[:2]
        probe = Work.of(data, compiled, len(work.held))._replace(basis=work.basis)
        return cls(scorer.state, data, work, probe)


class Draws(NamedTuple):
    """The parameters after each step."""

    base: Floats  # [step, group or coordinate of the base]
    columns: Ints  # [step, slot]
    values: Floats  # [step, slot]: coefficients of `Data.candidates`, and 0 in a spare slot


@separate
def settle(site: Site, model: Ints) -> float:
    """Fit a model, and return Laplace's log B: -inf if it has no fit, and NaN if it has no mode.

    Its columns are put in ascending order. Otherwise the meaning of the latent numbers would
    depend on the path to the model, and the chain would not be reversible.
    """
    count, columns = list_columns(site.scorer, model), site.scorer.columns
    if count < 0:
        return -math.inf
    for last in range(1, count):
        for place in range(last, 0, -1):
            if columns[place - 1] > columns[place]:
                columns[place - 1], columns[place] = columns[place], columns[place - 1]
    value: float = call(site.scorer.solver, columns[:count], True)
    return value


@separate
def dimension(site: Site) -> int:
    """How many parameters the model has."""
    data = site.data
    return len(data.mass) + len(data.base) + site.work.sizes[0]


@separate
def slot_of(site: Site, parameter: int) -> int:
    """Where a parameter's latent number is."""
    shared = len(site.data.mass) + len(site.data.base)
    return parameter if parameter < shared else shared + site.work.held[parameter - shared]


@separate
def _locate(site: Site, latent: Floats) -> float:
    """Put the parameters in the probe. Returns the log of the Jacobian over the normal density."""
    data, work, parameters = site.data, site.work, site.probe.parameters
    groups, count, result = len(data.mass), dimension(site), 0.0
    for i in range(count):
        u = latent[slot_of(site, i)]
        growth = math.exp(_STRETCH * u)
        parameters[i] = (growth - 1 / growth) / (2 * _STRETCH)
        result += 0.5 * u * u + math.log(0.5 * (growth + 1 / growth))
    for group in range(groups):
        parameters[group] /= math.sqrt(work.group_weight[group])
    unwhiten(data, work, count - groups, parameters)
    for i in range(count):
        parameters[i] += work.parameters[i]
    return result


@separate
def log_excess(site: Site, latent: Floats) -> float:
    """The log of a ratio whose mean, over normal latent numbers, is the true B over Laplace's.

    Laplace's B times this ratio is the joint density of the data and the latent numbers, over
    their standard normal density. The mode's height and the determinant cancel in that product.
    """
    data, change = site.data, _locate(site, latent)
    value = log_density(data, site.probe, dimension(site) - len(data.mass), True)
    return value - site.work.peak[0] + change


@separate
def write_draw(site: Site, latent: Floats, draws: Draws, step: int) -> None:
    """Store the parameters, with the candidates' taken out of the orthonormal basis."""
    _locate(site, latent)
    work, parameters, shared = site.work, site.probe.parameters, draws.base.shape[1]
    for i in range(shared):
        draws.base[step, i] = parameters[i]
    for j in range(work.sizes[0] - 1, -1, -1):
        value = parameters[shared + j] / work.triangle[j, j]
        draws.columns[step, j], draws.values[step, j] = work.held[j], value
        for i in range(j):
            parameters[shared + i] -= work.triangle[j, i] * value
