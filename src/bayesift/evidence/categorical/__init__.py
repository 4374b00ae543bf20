"""Ordered and unordered responses: Laplace's approximation, with a probability for each label."""
