"""How often noise terms pass ½, and a signal is found, when the errors are not the textbook's.

python benchmarks/errors.py rates cost [--count N] [--guns guns.csv]

For guns.csv, in R: data("Guns", package = "AER"); write.csv(Guns, "guns.csv", row.names = FALSE)
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, logit, roots_hermitenorm

import bayesift as bs

P = 8
FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(P))


def table(x, **more):
    return pd.DataFrame(x).add_prefix("x").assign(**more)


# Each scenario gives a table, the options that a user would give anyway, and x0's coefficient.


def unequal_variances(rng, n=300):
    x = rng.lognormal(0, 0.7, size=(n, P))
    return table(x, y=1.5 * x[:, 0] + rng.normal(size=n) * (x**2).mean(axis=1) ** 0.75), {}, 1.5


def overdispersed_counts(rng, n=300):
    x = rng.normal(size=(n, P))
    y = rng.poisson(np.exp(2 + 0.4 * x[:, 0]) * rng.gamma(2, 0.5, n))
    return table(x, y=y), {"family": "poisson"}, 0.4


def overdispersed_proportions(rng, n=100):
    """A row's own effect flattens the mean response, whose slope is what a fit estimates."""
    x = rng.normal(size=(n, P))
    y = rng.binomial(50, expit(0.6 * x[:, 0] + rng.normal(size=n)))
    effects, weights = roots_hermitenorm(40)
    slope = logit(np.average(expit(0.6 + effects), weights=weights))
    return table(x, y=y, n=50), {"family": "binomial", "trials": "n"}, slope


def long_tailed_amounts(rng, n=500):
    x = rng.normal(size=(n, P))
    return table(x, y=np.exp(0.5 * x[:, 0] + 1.5 * rng.normal(size=n))), {"family": "gamma"}, 0.5


def outliers(rng, n=100):
    x = rng.normal(size=(n, P))
    y = 0.5 * x[:, 0] + rng.standard_t(1.5, size=n)
    return table(x, y=y), {"family": "student_t"}, 0.5


def persistent_panel(rng, groups=50, size=20):
    z = lfilter([1], [1, -0.9], rng.normal(size=(groups, size, P + 1)), axis=1).reshape(-1, P + 1)
    group = np.repeat(np.arange(groups), size)
    return table(z[:, :P], y=0.5 * z[:, 0] + z[:, P], group=group), {"always": "C(group)"}, 0.5


def clusters(rng, groups=30, size=10):
    group = np.repeat(np.arange(groups), size)
    x = rng.normal(size=(groups, P))[group] + 0.3 * rng.normal(size=(len(group), P))
    y = 0.5 * x[:, 0] + rng.normal(size=groups)[group] + rng.normal(size=len(group))
    return table(x, y=y, group=group), {"cluster": "group"}, 0.5


def classical(rng, kind, n=300):
    x, group = rng.normal(size=(n, P)), np.arange(n) // 10
    signal = 0.5 * x[:, 0]
    y, options = {
        "gaussian": (signal + rng.normal(size=n), {}),
        "fixed effects": (signal + group + rng.normal(size=n), {"always": "C(group)"}),
        "poisson": (rng.poisson(np.exp(1 + signal)), {}),
        "negative_binomial": (rng.poisson(np.exp(1 + signal) * rng.gamma(2, 0.5, n)), {}),
        "binomial": (rng.binomial(20, expit(signal)), {"trials": "n"}),
        "gamma": (rng.gamma(2, np.exp(signal)), {}),
    }[kind]
    family = "gaussian" if "always" in options else kind
    return table(x, y=y, n=20, group=group), options | {"family": family}


def score(scenario, count):
    rows = []
    for seed in range(count):
        data, options, truth = scenario(np.random.default_rng(seed))
        textbook = {"errors": "classical", "cluster": None}
        textbook |= {"family": "gaussian"} if scenario is outliers else {}
        plain = bs.fit(FORMULA, data, **options | textbook)
        post = bs.fit(FORMULA, data, **options)
        new = scenario(np.random.default_rng(count + seed))[0][:20]
        covered = np.nan  # Another panel has other effects.
        if "always" not in options:
            limits = post.predict_interval(new, kind="observation")
            covered = (new.y / new.get("n", 1)).between(limits.lower, limits.upper).mean()
        own = post.coefficients.loc["x0"]
        rows.append(
            {
                "classical noise": (plain.inclusion.iloc[1:] > 0.5).mean(),
                "robust": post.errors == "robust",
                "noise": (post.inclusion.iloc[1:] > 0.5).mean(),
                "signal": post.inclusion["x0"] > 0.5,
                "x0 covered": own.lower <= truth <= own.upper,
                "new covered": covered,
            }
        )
    return pd.DataFrame(rows).mean()


def cost(kind, count):
    unchanged, seconds = 0, {"classical": [], "auto": []}
    for seed in range(count):
        (data, options), fits = classical(np.random.default_rng(seed), kind), {}
        for errors in sorted(seconds, reverse=bool(seed % 2)):
            start = time.process_time()
            fits[errors] = bs.fit(FORMULA, data, errors=errors, **options)
            seconds[errors].append(time.process_time() - start)
        unchanged += fits["auto"].inclusion.equals(fits["classical"].inclusion)
    more = np.median(np.divide(seconds["auto"], seconds["classical"])) - 1
    return pd.Series({"unchanged": unchanged / count, "more time": more})


def placebo_laws(guns, errors, count):
    """Half of the states each get a law from a random year on."""
    passed, (codes, states) = [], pd.factorize(guns.state)
    for seed in range(count):
        rng = np.random.default_rng(seed)
        start = rng.integers(guns.year.min() + 3, guns.year.max() - 2, len(states))
        is_treated = rng.permutation(len(states)) < len(states) // 2
        data = guns.assign(placebo=1 * (is_treated[codes] & (guns.year >= start[codes])))
        terms = "placebo + law + prisoners + afam + cauc + male + population + income + density"
        post = bs.fit(f"log(violent) ~ {terms}", data, always=["state", "C(year)"], errors=errors)
        passed.append(post.inclusion["placebo"] > 0.95)
    return np.mean(passed)


def show(rows):
    print(pd.DataFrame(rows).T.to_string(float_format="{:.1%}".format), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="rates, cost or both")
    parser.add_argument("--count", type=int, default=200, help="data sets for each row")
    parser.add_argument("--guns", help="a CSV file of AER's Guns")
    options = parser.parse_args()
    scenarios = (
        unequal_variances,
        overdispersed_counts,
        overdispersed_proportions,
        long_tailed_amounts,
        persistent_panel,
        clusters,
        outliers,
    )
    if "rates" in options.tables:
        show({each.__name__: score(each, options.count) for each in scenarios})
    kinds = "gaussian", "fixed effects", "poisson", "negative_binomial", "binomial", "gamma"
    if "cost" in options.tables:
        show({kind: cost(kind, options.count) for kind in kinds})
    for errors in ("classical", "auto") if options.guns else ():
        share = placebo_laws(pd.read_csv(options.guns), errors, options.count)
        print(f"Placebo laws over 0.95 with errors={errors!r}: {share:.1%}")


if __name__ == "__main__":
    main()
