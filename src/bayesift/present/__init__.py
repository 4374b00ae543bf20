"""Results for a reader: summaries, plots, the report and exported tables."""
