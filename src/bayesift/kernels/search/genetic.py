"""A steady-state genetic algorithm: each child replaces the worst member, if it is better."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.chance import below, uniform
from bayesift.kernels.jit import inlined, kernel, routine
from bayesift.kernels.position import size_of
from bayesift.kernels.scoring import Scorer
from bayesift.kernels.search.ledger import Ledger, is_open
from bayesift.kernels.search.walk import (
    KEY,
    Walk,
    begin,
    evaluate,
    force,
    go_to,
    random_term,
    store,
)


class Population(NamedTuple):
    """Distinct models. An empty place has the value -inf."""

    members: Ints
    keys: Ints
    values: Floats


def new_population(size: int, room: int) -> Population:
    """Empty places for models of at most `room` terms."""
    return Population(np.full((size, room), -1), np.zeros(size, np.int64), np.full(size, -np.inf))


class Breeding(NamedTuple):
    """A population, and how it breeds."""

    population: Population
    marks: Bools  # by term; all False between uses
    mutations: float  # the mean number of flips in a child
    drops: float  # the share of them that are aimed at the terms in the model
    start_size: int
    patience: int  # children in a row that do not beat the best


@kernel
def run_genetic(walk: Walk, ledger: Ledger, scorer: Scorer, breeding: Breeding) -> None:
    """Breed until the best member stops improving."""
    population, born, best, best_born = breeding.population, 0, -math.inf, 0
    while is_open(ledger) and born - best_born < breeding.patience + len(population.keys):
        if born < len(population.keys):
            begin(walk, ledger, scorer, breeding.start_size)
        else:
            go_to(walk, population.members[_tournament(walk, population)])
            _cross(walk, population.members[_tournament(walk, population)], breeding.marks)
            _mutate(walk, breeding)
        value, worst = evaluate(walk, ledger, scorer), worst_member(population)
        if value > population.values[worst] and find(population, walk.state[KEY]) < 0:
            admit(population, worst, walk, value)
        if value > best:
            best, best_born = value, born
        born += 1


@routine
def worst_member(population: Population) -> int:
    """The place with the least value."""
    worst = 0
    for place in range(len(population.values)):
        if population.values[place] < population.values[worst]:
            worst = place
    return worst


@routine
def find(population: Population, key: int) -> int:
    """The place of a model, or -1."""
    for place in range(len(population.keys)):
        if population.keys[place] == key and population.values[place] > -math.inf:
            return place
    return -1


@inlined
def admit(population: Population, place: int, walk: Walk, value: float) -> None:
    """Put the walk's model in a place."""
    store(walk, population.members[place])
    population.keys[place], population.values[place] = walk.state[KEY], value


@inlined
def _tournament(walk: Walk, population: Population) -> int:
    one, other = below(walk.stream, len(population.keys)), below(walk.stream, len(population.keys))
    return one if population.values[one] >= population.values[other] else other


@inlined
def _cross(walk: Walk, mate: Ints, marks: Bools) -> None:
    """Uniform crossover: where the parents differ, follow the mate half of the time."""
    position, size = walk.position, 0
    while size < len(mate) and mate[size] >= 0:
        marks[mate[size]] = True
        size += 1
    for place in range(size_of(position) - 1, -1, -1):
        term = position.terms[place]
        if position.held[term] and not marks[term] and uniform(walk.stream) < 0.5:
            force(walk, term)
    for term in mate[:size]:
        marks[term] = False
        if not position.held[term] and uniform(walk.stream) < 0.5:
            force(walk, term)


@inlined
def _mutate(walk: Walk, breeding: Breeding) -> None:
    """A Poisson number of flips."""
    clock = -math.log(uniform(walk.stream))
    while clock < breeding.mutations:
        if uniform(walk.stream) < breeding.drops:
            force(walk, random_term(walk, True))
        else:
            force(walk, below(walk.stream, len(walk.term_keys)))
        clock -= math.log(uniform(walk.stream))
