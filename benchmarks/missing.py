"""Measure missing="impute": against a joint Gibbs twin, in coverage, and in cost.

python benchmarks/missing.py twin
python benchmarks/missing.py coverage --short
Rscript -e 'write.csv(survival::pbc, "pbc.csv", row.names = FALSE)'
python benchmarks/missing.py cost --pbc pbc.csv
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesift as bs
from bayesift.imputation import selection

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import naive_imputation

EFFECT = 0.5


def twin(count):
    """The largest difference in inclusion, and the largest that the fit reports as its error."""
    rows, priors = [], {"prior": bs.priors.GPrior(), "model_prior": bs.model_priors.Uniform()}
    for seed in range(count):
        x, y = naive_imputation.small_problem(seed, effect=0.35 * (seed % 3 > 0))
        expected, error = naive_imputation.joint_gibbs(x, y, chains=60, sweeps=150)
        data = pd.DataFrame(x).add_prefix("x").assign(y=y)
        post = bs.fit("y ~ .", data, missing="impute", errors="classical", threads=1, **priors)
        difference = np.abs(post.inclusion - expected).max()
        rows.append([expected[0], difference, post.inclusion_error.max(), error.max()])
    return pd.DataFrame(rows, columns=["x0 in the twin", "difference", "error", "twin's error"])


def with_proxy(rng, rows=200):
    """Only x0 matters. x1 is correlated 0.8 with it. 30% of x0 is missing, mostly at high y."""
    x = rng.normal(size=(rows, 5))
    x[:, 1] = 0.8 * x[:, 0] + 0.6 * x[:, 1]
    y = EFFECT * x[:, 0] + rng.normal(size=rows)
    whole = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return whole, whole.assign(x0=whole.x0.mask(rng.random(rows) < expit(2 * y - 1.5)))


def coverage(count):
    """Imputing beside the two usual short cuts, and beside the data before they lost anything."""
    records = []
    for seed in range(count):
        whole, data = with_proxy(np.random.default_rng(seed))
        ways = {
            "no gaps": (whole, "raise"),
            "impute": (data, "impute"),
            "complete cases": (data, "drop"),
            "filled with the mean": (data.fillna(data.mean()), "raise"),
        }
        for way, (table, missing) in ways.items():
            post = bs.fit("y ~ .", table, missing=missing, seed=seed, threads=1)
            own, passed = post.coefficients.loc["x0"], post.inclusion > 0.5
            covers, width = own.lower <= EFFECT <= own.upper, own.upper - own.lower
            records.append((way, covers, own["mean"], width, passed.x0, passed.x1))
    names = ["way", "covers", "mean", "width", "x0 over ½", "proxy over ½"]
    return pd.DataFrame(records, columns=names).groupby("way", sort=False).mean()


def cost(path):
    """CPU seconds of a Cox fit of survival::pbc, on one thread."""
    data, rows = pd.read_csv(path).drop(columns="id"), {}
    bs.fit(
        "Surv(time, status == 2) ~ .",
        data.iloc[:, [0, 1, 3, 9, 10]],
        missing="impute",
        imputations=4,
        method=bs.methods.Sample(tolerance=0.05),
    )  # It compiles the kernels.
    for missing in ("drop", "drop", "impute"):
        start = time.process_time()
        post = bs.fit("Surv(time, status == 2) ~ .", data, missing=missing, threads=1)
        seconds = time.process_time() - start
        with tempfile.TemporaryDirectory() as folder:
            post.save(file := Path(folder) / "pbc.bayesift")
            same = np.allclose(bs.load(file).predict(data), post.predict(data), equal_nan=True)
        rows[missing] = len(post._problem.design.rows()), seconds, post.inclusion_error.max(), same
    table = pd.DataFrame(rows.values(), list(rows), ["rows", "seconds", "error", "loads the same"])
    return table.assign(ratio=table.seconds / table.seconds["drop"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="+", choices=["twin", "coverage", "cost"])
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--pbc", default="pbc.csv")
    parser.add_argument("--short", action="store_true", help="draw only until the sampler mixes")
    options = parser.parse_args()
    if options.short:
        selection._QUICK_SECONDS = 0
    tables = {
        "twin": lambda: twin(6),
        "coverage": lambda: coverage(options.replicates),
        "cost": lambda: cost(options.pbc),
    }
    for name in options.tables:
        print(tables[name]().to_string(float_format="{:.3g}".format), flush=True)


if __name__ == "__main__":
    main()
