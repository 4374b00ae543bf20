"""Partial likelihoods, which compare rows within blocks: Cox's, and the conditional logistic."""
