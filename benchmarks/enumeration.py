"""Models a second in exact enumeration, beside BAS, BayesVarSel and BMS.

    python benchmarks/enumeration.py ozone35.csv
    python benchmarks/enumeration.py ozone35.csv --all

The file holds the data set Ozone35 of the R package BayesVarSel, with the response y. To time
another release, put its src on PYTHONPATH.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers

import bayesift as bs

# Each peer enumerates under g = n and a uniform prior on models: its call, then its inclusion.
# BAS gets the settings under which it is quickest.
PEER_CALLS = {
    "BAS": (
        'bas.lm(y ~ ., data, prior = "g-prior", alpha = nrow(data), modelprior = uniform(),'
        ' method = "deterministic", n.models = 2^(ncol(data) - 1),'
        " pivot = FALSE, force.heredity = FALSE)",
        "fit$probne0[-1]",
    ),
    "BayesVarSel": (
        'Bvs(y ~ ., data = data, prior.betas = "gZellner", prior.models = "Constant",'
        " time.test = FALSE)",
        "fit$inclprob",
    ),
    "BMS": (
        'bms(data, g = "UIP", mprior = "uniform", mcmc = "enumerate", user.int = FALSE)',
        'coef(fit, order.by.pip = FALSE)[, "PIP"]',
    ),
}
MIXTURES = [bs.priors.Robust(), bs.priors.HyperG(), bs.priors.HyperGN(), bs.priors.ZellnerSiow()]


def first(data, candidates):
    return data[["y", *data.columns.drop("y")[:candidates]]]


def with_factors(data):
    """Cut every seventh candidate into three levels."""
    thirds = {
        name: pd.qcut(data[name].rank(method="first"), 3, labels=["low", "middle", "high"])
        for name in data.columns.drop("y")[1::7]
    }
    return data.assign(**thirds)


def with_heredity(data):
    """The same candidates, where x4.x5 becomes the interaction x4:x5, and x4.x4 needs x4."""
    terms, requires = [], {}
    for name in data.columns.drop("y"):
        left, _, right = name.partition(".")
        if left == right:
            requires[name] = [left]
        terms.append(f"{left}:{right}" if right and left != right else f"`{name}`")
    return {"formula": "y ~ " + " + ".join(terms), "space": bs.spaces.Subsets(requires=requires)}


def wide_data(rows=500, terms=200):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, terms)) + 0.5 * rng.normal(size=(rows, 1))
    return (
        pd.DataFrame(x).add_prefix("x").assign(y=0.2 * x[:, :2].sum(axis=1) + rng.normal(size=rows))
    )


def fit(data, options, formula="y ~ .", **changes):
    settings = {
        "prior": bs.priors.GPrior(),
        "model_prior": bs.model_priors.Uniform(),
        "method": bs.methods.Enumerate(),
        "threads": options.threads,
    }
    return bs.fit(formula, data, **(settings | changes))


def best_time(data, options, **changes):
    """The count of admissible models, and the time of the quickest whole fit."""
    times = []
    for _ in range(options.repeats):
        time.sleep(0.2)  # OpenBLAS's threads spin for a while after the last fit.
        start = time.perf_counter()
        post = fit(data, options, **changes)
        times.append(time.perf_counter() - start)
    return post.space_size, min(times)


def best_rate(peer, data, options):
    """A peer's highest rate over the sizes, having checked that it solves the same problem."""
    call, inclusion = PEER_CALLS[peer]
    rates = []
    for size in options.peer_sizes:
        part = first(data, size)
        run = peers.run(peer, call, part, inclusion, options.repeats)
        ours = fit(part, options).inclusion.to_numpy()
        rates.append(2**size / run.seconds)
        print(
            f"{peer:<12} {size} candidates {run.seconds:8.3f} s {rates[-1]:10.3g} models/s"
            f"   inclusion within {np.abs(ours - run.values).max():.0e} of ours"
        )
    return max(rates)


def compare(data, options):
    rates = {peer: best_rate(peer, data, options) for peer in peers.find(options.peers)}
    part = first(data, options.candidates)
    noise = part.assign(y=np.random.default_rng(0).normal(size=len(part)))
    rows = {
        "GPrior": best_time(part, options),
        **{type(prior).__name__: best_time(part, options, prior=prior) for prior in MIXTURES},
        "factors": best_time(with_factors(part), options),
        "noise": best_time(noise, options),
        "noise, Robust": best_time(noise, options, prior=bs.priors.Robust()),
        "heredity": best_time(part, options, **with_heredity(part)),
        "heredity, all": best_time(data, options, **with_heredity(data)),
        "3 of 200": best_time(wide_data(), options, space=bs.spaces.Subsets(max_size=3)),
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["models", "seconds"])
    table["models/s"] = table["models"] / table["seconds"]
    table["time / GPrior"] = table["seconds"] / table.loc["GPrior", "seconds"]
    for peer, rate in rates.items():
        table[f"rate / {peer}"] = table["models/s"] / rate
    print(f"\nThe whole fit on {options.candidates} terms, best of {options.repeats}:")
    print(table.to_string(float_format="{:.4g}".format))
    post, start = fit(part, options), time.perf_counter()
    assert post.best_model.choice.is_exact
    seconds = time.perf_counter() - start
    ratio = seconds / table.loc["GPrior", "seconds"]
    print(f"best_model under GPrior: {seconds:.3f} s, {ratio:.2f} of the fit's time")


def enumerate_all(data, options):
    start = time.perf_counter()
    post = fit(data, options)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(post.inclusion.to_string(float_format="{:.9f}".format))
    print(post.models.head(5).to_string(float_format="{:.9g}".format))
    print(f"log evidence {post.log_evidence:.7f}")
    print(f"{post.space_size:,.0f} models in {seconds:.1f} s, {post.space_size / seconds:.3g}/s")
    print(f"peak memory of the process {peak / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the path of ozone35.csv")
    parser.add_argument("--all", action="store_true", help="one fit of all candidates, no peers")
    parser.add_argument("--candidates", type=int, default=28)
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=peers.PEERS)
    parser.add_argument("--peer-sizes", type=int, nargs="+", default=[13, 14, 15, 16, 17])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, help="by default all cores; the peers use one")
    options = parser.parse_args()
    data = pd.read_csv(options.data)
    # Compiling, or loading compiled code, is what startup.py measures.
    assert fit(first(data, 16), options).best_model
    (enumerate_all if options.all else compare)(data, options)


if __name__ == "__main__":
    main()
