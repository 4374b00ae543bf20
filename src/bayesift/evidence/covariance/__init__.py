"""Gaussian errors with a random intercept or autocorrelation, integrated out on a lattice."""
