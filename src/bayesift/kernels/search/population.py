"""The distinct models that a genetic search breeds from."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.jit import routine


class Population(NamedTuple):
    """Arrays by member. An empty place has the value -inf."""

    members: Ints  # a model's terms, then -1
    keys: Ints
    values: Floats  # log P + log B
    children: Floats  # how many it has had
    gain: Floats  # by member and term, like the next two: the forecast that held there
    doubt: Floats
    kicks: Floats  # how often a kick has flipped the term

    @classmethod
    def empty(cls, size: int, room: int, terms: int) -> Self:
        """Places for models of at most `room` terms. Only the hybrid needs arrays by term."""
        members, keys = np.full((size, room + 1), -1), np.zeros(size, np.int64)
        values, by_term = np.full(size, -np.inf), np.zeros((3, size, terms))
        return cls(members, keys, values, np.zeros(size), *by_term)


@routine
def worst_member(population: Population) -> int:
    """The place with the least value."""
    worst = 0
    for place in range(len(population.values)):
        if population.values[place] < population.values[worst]:
            worst = place
    return worst


@routine
def is_member(population: Population, chain: Chain) -> bool:
    """Whether the chain's model has a place."""
    for place in range(len(population.keys)):
        if population.keys[place] == chain.now.key and population.values[place] > -math.inf:
            return True
    return False


@routine
def admit(population: Population, place: int, chain: Chain, value: float, margin: float) -> bool:
    """Give a place to the chain's model, if it is new and beats the holder by the margin."""
    if not value > population.values[place] + margin or is_member(population, chain):
        return False
    for i in range(chain.now.size + 1):
        population.members[place, i] = chain.terms[i] if i < chain.now.size else -1
    population.keys[place], population.values[place] = chain.now.key, value
    return True
