"""The former names of `specification`, until their last caller has moved."""

from typing import Any

from bayesift.design.specification import DataOptions, Specification, specify

Plan = Specification


def make_plan(formula: str, columns: Any, *, always: Any, **defaults: Any) -> Plan:
    """The same as `specify`."""
    return specify(formula, columns, DataOptions(always))
