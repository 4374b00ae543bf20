"""Ways to find the most probable models of a space that is too large to enumerate."""

from bayesift.methods.search.base import SearchMethod
from bayesift.methods.search.classical import Annealing, Genetic, MC3Search, Tabu
from bayesift.methods.search.driver import is_scored_in_turn, run_search, tuned_by_search
from bayesift.methods.search.hybrid import Hybrid

__all__ = ["Annealing", "Genetic", "Hybrid", "MC3Search", "SearchMethod", "Tabu"]
__all__ += ["is_scored_in_turn", "run_search", "tuned_by_search"]
