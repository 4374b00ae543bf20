"""Labelled answers from a tally, whichever method made it. Nothing here prints or saves."""

from bayesift.posterior.model import ModelResult
from bayesift.posterior.result import Fit, Result

__all__ = ["Fit", "ModelResult", "Result"]
