"""Measure random intercepts and autocorrelation: false findings, calibration and cost.

python benchmarks/dependence.py rates calibration cost
"""

import argparse
import time

import calibration
import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import bayesift as bs

# Each with its share of the replicates in a calibration.
FORMS = {"(1 | group)": 1, "ar1(time | group)": 1, "(1 | group) + ar1(time | group)": 0.2}


def table(x, **more):
    return pd.DataFrame(x).add_prefix("x").assign(**more)


def clusters(rng, groups=30, size=10, p=8):
    group = np.repeat(np.arange(groups), size)
    x = rng.normal(size=(groups, p))[group] + 0.3 * rng.normal(size=(len(group), p))
    y = 0.5 * x[:, 0] + rng.normal(size=groups)[group] + rng.normal(size=len(group))
    return table(x, y=y, group=group)


def time_series(rng, n=300, p=8):
    z = lfilter([1], [1, -0.9], rng.normal(size=(n, p + 1)), axis=0)
    return table(z[:, :p], y=z[:, 0] + z[:, p], time=np.arange(n))


def terms_of(data):
    return "y ~ " + " + ".join(name for name in data if name.startswith("x"))


def rates(count):
    """Only x0 has an effect."""
    rows = {}
    for scenario, form, effect in [(clusters, "(1 | group)", 0.5), (time_series, "ar1(time)", 1)]:
        for name, more in [("independent", ""), (form, f" + {form}")]:
            records = []
            for seed in range(count):
                data = scenario(np.random.default_rng(seed))
                post = bs.fit(terms_of(data) + more, data)
                passed, own = post.inclusion > 0.5, post.coefficients.loc["x0"]
                covers = own["lower"] <= effect <= own["upper"]
                records.append([passed[1:].mean(), passed["x0"], covers])
            rows[scenario.__name__, name] = 100 * np.mean(records, axis=0)
    return pd.DataFrame(rows, ["noise over ½, %", "signal found, %", "covered, %"]).T


def simulate(form, rng, p, groups=8, size=5):
    """From the default priors. The last row is new: of the first group, and long after the rest."""
    n, (icc, rho) = groups * size, rng.uniform([0, -1], 1) * ["(1" in form, "ar1" in form]
    group, times = np.arange(n + 1) // size % groups, np.append(rng.integers(1, 3, n).cumsum(), 1e9)
    x = rng.normal(size=(n + 1, p)) + rng.normal(size=(groups, p))[group]
    lags = abs(np.subtract.outer(times, times))
    covariance = np.equal.outer(group, group) * (rho**lags + icc / (1 - icc))
    held, beta = rng.random(p) < rng.random(), np.zeros(p)
    whitened = np.linalg.solve(
        np.linalg.cholesky(covariance[:n, :n]), np.c_[np.ones(n), x[:n, held]]
    )
    root = np.linalg.qr(whitened, mode="r")[1:, 1:]
    g = (n + 1) / (held.sum() + 1) / rng.random() ** 2 - 1  # Robust, by inverting its cdf
    beta[held] = np.sqrt(g) * np.linalg.solve(root, rng.normal(size=held.sum()))
    y = x @ beta + np.linalg.cholesky(covariance) @ rng.normal(size=n + 1)
    truth = {"residual sd": 1, "group sd": np.sqrt(icc / (1 - icc)), "autocorrelation": rho}
    return table(x, y=y, group=group, time=times), beta, pd.Series(truth)


def calibrate(form, count, p=4):
    """As in calibration.py, with how often the variance components' intervals cover."""
    rng, records, covered = np.random.default_rng(0), [], []
    for replicate in range(count):
        data, beta, truth = simulate(form, rng, p)
        post, j = bs.fit(f"{terms_of(data)} + {form}", data[:-1]), rng.integers(len(beta))
        draws = post.draws(1000, seed=replicate)[f"x{j}"]
        rank = (draws < beta[j]).sum() + rng.random() * ((draws == beta[j]).sum() + 1)
        new = post._rows(data[-1:], response=True)
        pit = post._distribution.mixture.predictive(new, "observation").cdf(new.response)[0]
        records.append((post.inclusion.to_numpy(), beta != 0, rank / 1001, pit))
        found = post.variance_components
        covered.append(truth[found.index].between(found["lower"], found["upper"]))
    summary = calibration.Result(*map(np.array, zip(*records, strict=True)), 0).summary()
    hits = pd.DataFrame(covered).sum()
    summary["coverage: least p"] = min(stats.binomtest(k, count, 0.95).pvalue for k in hits)
    return summary | {f"covers {name}": k / count for name, k in hits.items()}


def seconds(formula, data, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        bs.fit(formula, data, threads=1, progress=False, **options)
        times.append(time.process_time() - start)
    return min(times)


def cost():
    """In CPU time, against the same terms with classical errors."""
    rows = {}
    for groups, size, p in [
        (30, 10, 8),
        (30, 10, 15),
        (30, 10, 20),
        (30, 10, 25),
        (10_000, 5, 8),
        (10_000, 5, 25),
        (300, 5, 60),
    ]:
        data = clusters(np.random.default_rng(0), groups, size, p)
        plain = seconds(terms_of(data), data, errors="classical")
        own = seconds(terms_of(data) + " + (1 | group)", data)
        rows[f"{groups} groups of {size}, {p} terms"] = [plain, own, own / plain]
    return pd.DataFrame(rows, ["plain, s", "random intercept, s", "ratio"]).T


def print_tables(description, rates, calibrations, cost):
    """Those that the command line names. The first two take the number of replicates."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    tables = {"rates": rates, "calibration": calibrations, "cost": lambda _: cost()}
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--replicates", type=int, default=200)
    options = parser.parse_args()
    for name in options.tables:
        print(tables[name](options.replicates).to_string(float_format="{:.3g}".format), flush=True)


def calibrations(count):
    return pd.DataFrame(
        {form: calibrate(form, round(share * count)) for form, share in FORMS.items()}
    )


if __name__ == "__main__":
    print_tables(__doc__, rates, calibrations, cost)
