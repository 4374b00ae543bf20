"""From summary statistics to a design that has no rows."""

from bayesift.design.summaries.build import summary_design
from bayesift.design.summaries.statistics import Statistics, from_cross_products, from_z_scores

__all__ = ["Statistics", "from_cross_products", "from_z_scores", "summary_design"]
