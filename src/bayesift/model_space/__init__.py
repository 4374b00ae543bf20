"""A space and a model prior, applied to the terms of one design."""

from bayesift.model_space.base import ModelSpace
from bayesift.model_space.resolve import resolve_space, term_numbers
from bayesift.model_space.subsets import SubsetSpace

__all__ = ["ModelSpace", "SubsetSpace", "resolve_space", "term_numbers"]
