"""Estimate the posterior with Markov chains, which `driver` runs until they may stop."""

from bayesift.methods.sampling.method import Sample

__all__ = ["Sample"]
