"""One self-contained HTML page on a posterior."""

from bayesift.present.report.page import write_report

__all__ = ["write_report"]
