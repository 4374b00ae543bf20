"""From a table and a formula to a design: a schema, a reduction and the fitted rows."""

from bayesift.design.build import build_design
from bayesift.design.design import Design
from bayesift.design.reduction import Reduction
from bayesift.design.responses import BinaryResponse, Response
from bayesift.design.rows import Rows
from bayesift.design.schema import Schema, Term
from bayesift.design.specification import DataOptions

__all__ = [
    "BinaryResponse",
    "DataOptions",
    "Design",
    "Reduction",
    "Response",
    "Rows",
    "Schema",
    "Term",
    "build_design",
]
