"""Simulated rows, and their summary statistics by the textbook formulas."""

import numpy as np
import pandas as pd


def blocks(seed, rows, columns, effects=(10, -9, 8), correlation=0.9):
    """Blocks of 20 columns in a chain. Columns 10, 30, … have effects of about those z scores."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    for j in np.flatnonzero(np.arange(columns) % 20):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    signal = np.array(effects) @ x[10::20][: len(effects)] / np.sqrt(rows)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=signal + rng.normal(size=rows))


def cross_products(data):
    centred = data - data.mean()
    x, y = centred.drop(columns="y"), centred["y"]
    return {"n": len(data), "xtx": x.T @ x, "xty": x.T @ y, "yty": y @ y}


def z_scores(data):
    """Each slope over its standard error."""
    n, xtx, xty, yty = cross_products(data).values()
    squares = np.diag(xtx)
    errors = np.sqrt((yty - xty**2 / squares) / (n - 2) / squares)
    with np.errstate(invalid="ignore"):
        correlation = xtx / np.sqrt(np.outer(squares, squares))
    return {"n": n, "z": xty / squares / errors, "correlation": correlation}
