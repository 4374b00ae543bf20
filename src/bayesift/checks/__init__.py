"""Checks on an analysis: how much it depends on the priors, and how well it predicts."""

from bayesift.checks.cross_validation import cross_validate
from bayesift.checks.priors import sensitivity
from bayesift.checks.verdicts import Sensitivity

__all__ = ["Sensitivity", "cross_validate", "sensitivity"]
