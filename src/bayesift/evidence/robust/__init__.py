"""Robust errors: a large model's estimates, with their sandwich covariance, stand for the data."""
