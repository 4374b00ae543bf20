"""What the samplers that walk over models have in common."""

import math
from abc import abstractmethod

import numpy as np

from bayesift.archive import Arrays
from bayesift.arrays import Bools, Floats, Ints
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.intrinsic import IntrinsicEvidence
from bayesift.kernels.sampling.record import Record, Shelf
from bayesift.kernels.sampling.walker import Walker
from bayesift.kernels.scoring import Scorer
from bayesift.methods.sampling.base import MANY_TERMS, Leg, Sampler
from bayesift.methods.sampling.history import History
from bayesift.methods.sampling.terrain import Terrain
from bayesift.model_list import ModelList
from bayesift.model_space import Lattice, ModelSpace
from bayesift.tally import Weighted

_BEST_SLOTS = 4096


class Walking(Sampler):
    """A subclass runs its own compiled chain on a walker and a record."""

    cache = 2**16  # slots for scores, in each chain

    def __init__(self, evidence: Evidence, space: ModelSpace, tuning: Arrays) -> None:
        assert isinstance(space, Lattice)
        super().__init__(evidence, space, tuning)
        self.terrain = Terrain(evidence, space)

    @abstractmethod
    def fill(self, walker: Walker, scorer: Scorer, record: Record) -> Record:
        """Run the chain, and return the record with its inclusion by term."""

    @property
    def seconds_per_score(self) -> float:
        """A rough cost of scoring one model of moderate size."""
        # Each training sample is fitted anew, unless the cache has room for every model.
        if isinstance(self.evidence, IntrinsicEvidence) and self.space.count.total > self.cache:
            return self.evidence.seconds_per_model
        if self.evidence.is_linear:
            return 2e-6 + 2e-8 * len(self.evidence.design.reduction.factor)
        return min(self.evidence.seconds_per_model, 1e-5 + 2e-7 * self.evidence.design.observations)

    def start(self, chains: int, rng: np.random.Generator) -> list[Arrays]:
        terrain = self.terrain
        return [
            terrain.new_state(terrain.random_model(rng), rng, self.cache) for _ in range(chains)
        ]

    def warm_up(self) -> None:
        state = self.terrain.new_state((), np.random.default_rng(0), 1)
        self(Leg(state, np.ones(1, np.int64), 1, 0.0), np.ones(1, np.bool_))

    def __call__(self, task: Leg, stop: Bools) -> tuple[Arrays, History]:
        state, record = self.terrain.walk(
            task.state,
            stop,
            lambda walker, scorer: self.fill(walker, scorer, self._record(task, walker)),
        )
        controls = self.tuning.get("controls", np.empty((self.terrain.terms, 0)))
        drawn = record.draw_weights > 0
        precision = np.float32 if self.terrain.terms >= MANY_TERMS else np.float64
        history = History(
            record.lengths,
            record.weights[None],
            record.heights[None],
            record.inclusion[None].astype(precision, copy=False),
            ((record.inclusion - record.presence) @ controls)[None],
            _taken(record.draws, drawn, np.log(record.draw_weights[drawn])),
            _taken(
                record.best, record.best.sizes >= 0, record.best.heights[record.best.sizes >= 0]
            ),
            {"sizes": record.sizes},
        )
        return state, history

    def _record(self, leg: Leg, walker: Walker) -> Record:
        terms, batches, steps = self.terrain.terms, len(leg.lengths), int(leg.lengths.sum())
        return Record(
            leg.lengths.copy(),
            weights=np.zeros(batches),
            heights=np.zeros(batches),
            inclusion=np.zeros((batches, self.record_width)),
            presence=np.zeros((batches, terms)),
            sizes=np.zeros(terms + 1),
            draws=_shelf(leg.draws, walker.room, -math.inf),
            draw_weights=np.zeros(leg.draws),
            draw_bars=np.zeros(leg.draws),
            stride=math.ceil(steps / leg.draws),
            clock=np.zeros(1, np.int64),
            stream=walker.stream,
            best=_shelf(_BEST_SLOTS, walker.room, leg.floor),
            salt=int(walker.stream[0] >> np.uint64(1)) | 1,
        )

    @property
    def record_width(self) -> int:
        """The number of columns that the compiled chain wants in `Record.inclusion`."""
        return self.terrain.terms


def _shelf(slots: int, room: int, floor: float) -> Shelf:
    return Shelf(
        np.empty((slots, room), np.int32), np.full(slots, -1), np.full(slots, floor, float)
    )


def _taken(shelf: Shelf, filled: Bools, log_weights: Floats) -> Weighted:
    sizes: Ints = shelf.sizes[filled]
    width = sizes.max(initial=0)
    members = np.where(np.arange(width) < sizes[:, None], shelf.members[filled, :width], -1)
    return Weighted(ModelList.from_unsorted(members), log_weights)
