"""Measure random intercepts in GLMs, and Student t errors: false findings, calibration and cost.

python benchmarks/mixed.py rates calibration cost
"""

import subprocess
import tempfile
import time

import calibration
import numpy as np
import pandas as pd
from dependence import print_tables, table, terms_of
from scipy.special import expit

import bayesift as bs

FORM = " + (1 | group)"


def respond(kind, predictor, rng):
    if kind == "binary":
        return rng.binomial(1, expit(predictor))
    noise = rng.gamma(2, 0.5, len(predictor)) if kind == "overdispersed counts" else 1
    return rng.poisson(np.exp(predictor) * noise)


def clusters(kind, rng, groups=30, size=10, p=8):
    """The columns vary mostly between groups. Only x0 has an effect."""
    group = np.repeat(np.arange(groups), size)
    x = rng.normal(size=(groups, p))[group] + 0.3 * rng.normal(size=(len(group), p))
    predictor = (kind != "binary") + 0.5 * x[:, 0] + rng.normal(size=groups)[group]
    return table(x, y=respond(kind, predictor, rng), group=group)


def rates(count):
    rows = {}
    for kind, family in [
        ("binary", "binomial"),
        ("counts", "poisson"),
        ("overdispersed counts", "poisson"),
        ("overdispersed counts", "negative_binomial"),
    ]:
        for name, more, errors in [("independent", "", "classical"), (FORM[3:], FORM, "auto")]:
            records = []
            for seed in range(count):
                data = clusters(kind, np.random.default_rng(seed))
                post = bs.fit(terms_of(data) + more, data, family=family, errors=errors, threads=1)
                passed = post.inclusion > 0.5
                records.append([passed[1:].mean(), passed["x0"]])
            rows[kind, family, name] = 100 * np.mean(records, axis=0)
    return pd.DataFrame(rows, ["noise over ½, %", "signal found, %"]).T


def simulate(family, rng, groups=20, size=3, p=4):
    """From the priors. The last row is new: of the first group, or as often of an unseen one."""
    n, held, beta = groups * size, rng.random(p) < rng.random(), np.zeros(p)
    group = np.append(np.arange(n) // size, groups * rng.integers(2))
    x = rng.normal(size=(n + 1, p)) + rng.normal(size=(groups + 1, p))[group]
    x -= x[:n].mean(axis=0)
    beta[held] = np.sqrt(n) * np.linalg.pinv(x[:n, held]) @ rng.normal(size=n)
    if family == "student_t":
        g, df = (n + 1) / (held.sum() + 1) / rng.random() ** 2 - 1, 1 + rng.gamma(2, 10)
        beta *= np.sqrt(g / n * (df + 3) / (df + 1))
        return table(x, y=x @ beta + rng.standard_t(df, n + 1)), beta, df
    sd = rng.exponential()
    effects = sd * rng.normal(size=groups + 1)[group]
    if family == "binomial":  # UnitInformation
        beta *= 2
        y = respond("binary", 2 * rng.normal() + x @ beta + effects, rng)
    else:  # The intercept's prior is flat.
        y = respond("counts", rng.uniform(-6, 8) + x @ beta + effects, rng)
    return table(x, y=y, group=group), beta, sd


def calibrate(family, count):
    """As in calibration.py, with how often the interval of the group sd or the df covers."""
    rng, records, covered, refused = np.random.default_rng(0), [], [], 0
    prior = bs.priors.UnitInformation() if family == "binomial" else None
    for replicate in range(count):
        data, beta, truth = simulate(family, rng)
        formula = terms_of(data) + FORM * ("group" in data)
        try:
            post = bs.fit(formula, data[:-1], family=family, prior=prior, seed=replicate, threads=1)
        except bs.InputError:  # One outcome in each group. A rule on the data biases nothing.
            refused += 1
            continue
        j, new = rng.integers(len(beta)), post._rows(data[-1:], response=True)
        draws = post.draws(1000, seed=replicate)[f"x{j}"]
        rank = (draws < beta[j]).sum() + rng.random() * ((draws == beta[j]).sum() + 1)
        cdf = post._distribution.mixture.predictive(new, "observation").cdf
        below = cdf(new.response - (family != "student_t"))[0]
        pit = below + rng.random() * (cdf(new.response)[0] - below)
        records.append((post.inclusion.to_numpy(), beta != 0, rank / 1001, pit))
        found = post.variance_components
        own = found.loc["group sd" if "group" in data else "degrees of freedom"]
        covered.append(own["lower"] <= truth <= own["upper"])
    summary = calibration.Result(*map(np.array, zip(*records, strict=True)), refused).summary()
    return summary | {"covered": np.mean(covered)}


def glmer_seconds(data, nodes):
    """For the full model."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.to_csv(file.name, index=False)
        call = f"lme4::glmer({terms_of(data)}{FORM}, d, binomial, nAGQ = {nodes})"
        script = f"library(lme4); d <- read.csv('{file.name}'); cat(system.time({call})[[1]])"
        return float(subprocess.run(["Rscript", "-e", script], capture_output=True).stdout)


def cost():
    """In CPU time, for the 256 logistic models, beside one model by R's lme4."""
    rows = {}
    for groups, size in [(30, 10), (30, 10), (1000, 5), (10_000, 5)]:
        data, seconds = clusters("binary", np.random.default_rng(0), groups, size), []
        for more in ("", FORM):
            start = time.process_time()
            bs.fit(terms_of(data) + more, data, family="binomial", errors="classical", threads=1)
            seconds.append(time.process_time() - start)
        rows[f"{groups} groups of {size}"] = [*seconds, glmer_seconds(data, 1)]
    return pd.DataFrame(rows, ["plain, s", "random intercept, s", "one model by glmer, s"]).T


def calibrations(count):
    families = "binomial", "poisson", "student_t"
    return pd.DataFrame({each: calibrate(each, count) for each in families})


if __name__ == "__main__":
    print_tables(__doc__, rates, calibrations, cost)
