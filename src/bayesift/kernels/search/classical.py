"""Simulated annealing, tabu search and a genetic algorithm. Each starts from a random model."""

import math

from bayesift.arrays import Bools, Ints
from bayesift.kernels.chain.metropolis import decide, propose
from bayesift.kernels.chain.moves import begin, force, go_to, random_term
from bayesift.kernels.chain.state import Chain, commit, entry, evaluate, flip, undo
from bayesift.kernels.jit import inlined
from bayesift.kernels.random_numbers import below, shuffled, uniform
from bayesift.kernels.reference import reference
from bayesift.kernels.search.population import Population, admit, worst_member

_TABU_PATIENCE = 22  # moves in a row that do not beat the best
_GENETIC_PATIENCE = 30  # children in a row, for each term
_DROPS = 0.3  # the share of mutations that are aimed at the terms in the model


@entry
def run_annealing(
    whole: Chain, size: int, hot: float, cold: float, steps: int, swaps: float
) -> None:
    """MC³ at a temperature that falls geometrically."""
    chain, temperature, cooling = reference(whole), hot, (cold / hot) ** (1 / steps)
    chain.now.log_posterior = begin(chain, size)
    for _ in range(steps):
        decide(chain, propose(chain, swaps, True), temperature)
        temperature *= cooling


@entry
def run_tabu(
    whole: Chain, size: int, tenure: int, order: Ints, free_from: Ints, chosen: Ints
) -> None:
    """Take the first allowed flip or swap that improves the model, or else the least bad one.

    A term may not flip back before the move `free_from`, unless that beats every model so far.
    Flips go round the terms in a random `order`. `chosen` is room for the best move's.
    """
    chain, count = reference(whole), len(order)
    value = best = begin(chain, size)
    move = best_move = tried = 0
    while move - best_move < _TABU_PATIENCE:
        move, most, length = move + 1, -math.inf, 0
        for candidate in range(count + count // 9 + 1):
            commit(chain)
            if candidate < count:
                term = order[tried % count]
                force(chain, shuffled(chain.stream, order, tried) if tried < count else term)
                tried += 1
            else:
                leaving, entering = random_term(chain, True), random_term(chain, False)
                if leaving != entering:
                    flip(chain, leaving)
                    flip(chain, entering)
            found, is_tabu = evaluate(chain) if chain.now.pending else -math.inf, False
            for i in range(chain.now.pending):
                is_tabu |= free_from[chain.journal[i]] > move
            if found > most and (found > best or not is_tabu):
                most, length = found, chain.now.pending
                for i in range(length):
                    chosen[i] = chain.journal[i]
            undo(chain)
            if most > value:
                break
        for i in range(length):
            flip(chain, chosen[i])
            free_from[chosen[i]] = move + 2 + below(chain.stream, 2 * tenure - 1)
        value = most if length else value
        if value > best:
            best, best_move = value, move


@entry
def run_genetic(
    whole: Chain, size: int, places: Population, mutations: float, marks: Bools
) -> None:
    """Each child replaces the worst member, if it is better. It has a Poisson number of flips."""
    chain, population, count = reference(whole), reference(places), len(places.keys)
    born, best, best_born = 0, -math.inf, 0
    while born - best_born < _GENETIC_PATIENCE * len(marks) + count:
        if born < count:
            begin(chain, size)
        else:
            go_to(chain, population.members[_tournament(chain, population)])
            _cross(chain, population.members[_tournament(chain, population)], marks)
            clock = -math.log(uniform(chain.stream))
            while clock < mutations:
                drops = uniform(chain.stream) < _DROPS
                force(chain, random_term(chain, True) if drops else below(chain.stream, len(marks)))
                clock -= math.log(uniform(chain.stream))
        value = evaluate(chain)
        admit(population, worst_member(population), chain, value, 0.0)
        if value > best:
            best, best_born = value, born
        born += 1


@inlined
def _tournament(chain: Chain, population: Population) -> int:
    values = population.values
    one, other = below(chain.stream, len(values)), below(chain.stream, len(values))
    return one if values[one] >= values[other] else other


@inlined
def _cross(chain: Chain, mate: Ints, marks: Bools) -> None:
    """Uniform crossover: where the parents differ, follow the mate half of the time."""
    size = 0
    while mate[size] >= 0:
        marks[mate[size]] = True
        size += 1
    for place in range(chain.now.size - 1, -1, -1):
        term = chain.terms[place]
        if chain.held[term] and not marks[term] and uniform(chain.stream) < 0.5:
            force(chain, term)
    for i in range(size):
        marks[mate[i]] = False
        if not chain.held[mate[i]] and uniform(chain.stream) < 0.5:
            force(chain, mate[i])
