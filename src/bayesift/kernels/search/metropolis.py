"""A Metropolis chain over models: MC³ at temperature 1, and simulated annealing as it cools."""

import math
from typing import NamedTuple

from bayesift.kernels.chance import below, uniform
from bayesift.kernels.jit import inlined, kernel
from bayesift.kernels.scoring import Scorer
from bayesift.kernels.search.ledger import Ledger, is_open
from bayesift.kernels.search.walk import Walk, begin, evaluate, random_term, settle, step, undo


class Schedule(NamedTuple):
    """The temperature falls geometrically from `hot` to `cold` in so many steps."""

    hot: float
    cold: float
    steps: int
    swaps: float  # the share of proposals that exchange two terms
    reach: int  # the most flips in any other proposal: more than 1 where sizes have gaps
    start_size: int


@kernel
def run_chain(walk: Walk, ledger: Ledger, scorer: Scorer, schedule: Schedule) -> None:
    """Follow the schedule once. Proposals are symmetric, and those that are no model fail."""
    value, temperature = begin(walk, ledger, scorer, schedule.start_size), schedule.hot
    cooling = (schedule.cold / schedule.hot) ** (1 / schedule.steps)
    for _ in range(schedule.steps):
        if not is_open(ledger):
            break
        _propose(walk, schedule)
        proposed = evaluate(walk, ledger, scorer)
        if _is_accepted(walk, proposed, value, temperature):
            value = proposed
            settle(walk)
        else:
            undo(walk)
        temperature *= cooling


@inlined
def _propose(walk: Walk, schedule: Schedule) -> None:
    if uniform(walk.stream) < schedule.swaps:
        leaving, entering = random_term(walk, True), random_term(walk, False)
        step(walk, leaving)
        step(walk, entering)
    else:
        for _ in range(1 + below(walk.stream, schedule.reach)):
            step(walk, below(walk.stream, len(walk.term_keys)))


@inlined
def _is_accepted(walk: Walk, proposed: float, value: float, temperature: float) -> bool:
    return proposed > value + temperature * math.log(uniform(walk.stream))
