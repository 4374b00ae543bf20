"""A slow, obvious twin of imputation: one Markov chain over the model and the gaps together."""

import itertools

import numpy as np


def log_bayes_factors(x, y, held, g):
    """Under the g-prior, for a stack of tables. `held` marks each one's columns."""
    n, p = x.shape[1:]
    x, y = (x - x.mean(axis=1, keepdims=True)) * held[:, None], y - y.mean()
    cross = y @ x
    estimates = np.linalg.solve(x.mT @ x + np.eye(p) * ~held[:, None], cross[..., None])[..., 0]
    left = 1 - (estimates * cross).sum(axis=1) / (y @ y)
    return (n - 1 - held.sum(axis=1)) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * left)


def joint_gibbs(x, y, chains=100, sweeps=200, seed=0):
    """Each column's inclusion with its standard error, for g = n and equally likely models.

    Only the first column has gaps. It is a normal regression on the others, with flat priors. Each
    gap is proposed from that, and judged by the exact marginal likelihood of the current model.
    """
    rng, (n, p), gaps = np.random.default_rng(seed), x.shape, np.flatnonzero(np.isnan(x[:, 0]))
    others = np.column_stack([np.ones(n), x[:, 1:]])
    root, hat = np.linalg.cholesky(np.linalg.inv(others.T @ others)), np.linalg.pinv(others)
    x = np.tile(np.where(np.isnan(x), np.nanmean(x[:, 0]), x), (chains, 1, 1))
    models, sums = np.array(list(itertools.product([False, True], repeat=p))), []
    for _ in range(sweeps):
        logs = np.array([log_bayes_factors(x, y, np.tile(m, (chains, 1)), n) for m in models]).T
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        sums.append(shares @ models / shares.sum(axis=1, keepdims=True))
        drawn = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
        held, current = models[drawn], logs[np.arange(chains), drawn]
        estimates = x[..., 0] @ hat.T
        squares = ((x[..., 0] - estimates @ others.T) ** 2).sum(axis=1)
        sd = np.sqrt(squares / rng.chisquare(n - p, chains))
        means = (estimates + sd[:, None] * rng.normal(size=(chains, p)) @ root.T) @ others.T
        for row in gaps:
            before = x[:, row, 0].copy()
            x[:, row, 0] = rng.normal(means[:, row], sd)
            tried = log_bayes_factors(x, y, held, n)
            is_taken = tried - current > -rng.exponential(size=chains)
            x[~is_taken, row, 0], current[is_taken] = before[~is_taken], tried[is_taken]
    by_chain = np.mean(sums[sweeps // 5 :], axis=0)
    return by_chain.mean(axis=0), by_chain.std(axis=0) / np.sqrt(chains)


def small_problem(seed, rows=60, effect=0.35):
    """Four correlated columns. The first lacks about 30%, more often where y is high."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    y = effect * x[:, 0] + 0.4 * x[:, 2] + rng.normal(size=rows)
    x[rng.random(rows) < 1 / (1 + np.exp(1.05 - y)), 0] = np.nan
    return x, y
