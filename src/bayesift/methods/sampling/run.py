"""The whole state of a set of chains, as a checkpoint holds it."""

from dataclasses import dataclass, field

from bayesift.archive import Arrays
from bayesift.methods.sampling.history import History
from bayesift.methods.sets import NO_MODELS
from bayesift.tally import Weighted


@dataclass(eq=False)
class Run:
    """A series of stages, each with one tuning. Only the last stage's history counts."""

    states: list[Arrays]  # by chain
    burn_in: int  # the steps that each chain has yet to make before this stage counts any
    due: int  # the counted steps at which the stage is next judged
    least: int  # those at which it was first judged
    tuning: Arrays = field(default_factory=dict)
    stage: int = 0
    spent: int = 0  # each chain's steps, counted or not
    is_finished: bool = False
    history: History | None = None
    known: Weighted = NO_MODELS  # the best models of uncounted steps, so independent of history
    modes: Weighted = NO_MODELS
