"""The sampler whose state holds a generalised linear model's parameters as well as its terms."""

import numpy as np
from scipy.sparse import csr_array

from bayesift.archive import Arrays
from bayesift.arrays import Floats, Ints
from bayesift.errors import InputError
from bayesift.evidence.glm.approximations import Normals
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.sampling.jump_chain import Joint, run_jumps
from bayesift.kernels.sampling.jump_density import Draws, Site
from bayesift.kernels.sampling.visits import Visits
from bayesift.methods.sampling.history import History
from bayesift.methods.sampling.sampler import Pace, Sampler
from bayesift.model_priors import Uniform
from bayesift.model_space import ModelSpace, resolve_space
from bayesift.model_space.listed import ListedSpace
from bayesift.spaces import Subsets
from bayesift.tally import Moments

_FITS_PER_STEP = 2  # in cost: one fit, and some passes over the rows
_LEAST_VARIANCE = 1e-10  # as a share of the squared mean: less is spoilt by rounding


class Jumping(Sampler):
    """Its history's totals have the sums of the coefficients and of their squares."""

    evidence: LaplaceEvidence
    listed_prior: Floats
    cache_size = 1

    def __init__(self, evidence: LaplaceEvidence, space: ModelSpace, tuning: Arrays) -> None:
        self.shared = len(evidence.laplace.data.mass) + len(
            evidence.laplace.data.base
        )  # parameters of all models
        self.listed, self.listed_prior = np.empty((0, 0), np.int64), np.empty(0)
        subsets = space
        if isinstance(space, ListedSpace):  # The chain may hold any subset, and the list steers it.
            self.listed = np.ascontiguousarray(space.models.members, np.int64)
            self.listed_prior = space.log_prior(space.models)
            every = Subsets(heredity="none", max_size=len(space.names))
            subsets = resolve_space(evidence.design, every, Uniform())
        super().__init__(evidence, subsets, tuning)
        self.space = space

    @property
    def pace(self) -> Pace:
        seconds = _FITS_PER_STEP * self.seconds_per_score
        # A state is proposed about once in `blur` steps, so rarer states than that go unseen.
        return Pace(1, 1, seconds, blur=len(self.listed) or 2.0 * self.terms)

    def start(self, rng: np.random.Generator) -> Arrays:
        if not isinstance(self.space, ListedSpace):
            return super().start(rng)
        for row in rng.permutation(len(self.listed)):
            if np.isfinite(self.evidence.log_bayes_factors(self.space.models[row : row + 1])[0]):
                model = self.listed[row]
                return self.state_at(model[model >= 0], rng) | {"row": np.full(2, row, np.int64)}
        raise InputError("Every listed model has dependent columns, or too many for the rows.")

    def state_at(self, model: Ints, rng: np.random.Generator) -> Arrays:
        latent = np.zeros(self.shared + len(self.evidence.design.candidate_names))
        return super().state_at(model, rng) | {"latent": latent, "row": np.zeros(2, np.int64)}

    def fill(self, chain: Chain, visits: Visits, state: Arrays) -> Arrays:
        room, compiled = chain.budget.room, self.evidence.likelihood.compiled
        first, second = (Site.of(self.evidence.scorer(room), compiled) for _ in range(2))
        slots = (int(visits.lengths.sum()), len(first.scorer.columns))
        draws = Draws(np.zeros((slots[0], self.shared)), np.zeros(slots, np.int64), np.zeros(slots))
        latent, listed = state["latent"], (self.listed, self.listed_prior, state["row"])
        joint = Joint(first, second, latent, latent.copy(), draws, *listed)
        run_jumps(joint, chain, visits)
        visits.inclusion[:] = visits.presence
        return {"coefficients": self._sums(draws)}

    def _sums(self, draws: Draws) -> Floats:
        """Of each design column's coefficient in the data's units, and below them of its square."""
        c, data = self.evidence.laplace.coordinates, self.evidence.laplace.data
        room, groups = draws.values.shape[1] // data.predictors * data.predictors, len(data.mass)
        maps = np.hstack([draws.base, draws.values[:, :room]])[:, None]
        points = Normals(np.arange(len(maps)), draws.columns, maps, maps[..., :0], maps[:, :0])
        reported = self.evidence.likelihood.reported(points, groups).maps[:, 0]
        effects, dense = (
            reported[:, :groups],
            reported[:, self.shared - c.dense.shape[1] : self.shared],
        )
        steps, slots = np.nonzero(reported[:, self.shared :])
        columns = draws.columns[steps, slots]
        values = reported[steps, self.shared + slots] / c.scale[columns]
        own = csr_array((values, (steps, columns)), shape=(len(draws.base), len(c.scale)))
        base = effects @ c.groups.T + dense @ c.dense.T - own @ c.slopes.T
        return np.array([np.append((base**k).sum(axis=0), (own**k).sum(axis=0)) for k in (1, 2)])


def moments_of(history: History) -> Moments:
    """The coefficients' means and variances over all counted steps."""
    mean, square = history.totals["coefficients"] / history.weights.sum()
    variance = square - mean**2
    return Moments(mean, np.where(variance < _LEAST_VARIANCE * mean**2, np.nan, variance))
