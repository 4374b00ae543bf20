"""Enumerate generalised linear models, beside BAS's bas.glm, and see how time grows with rows.

python benchmarks/glm.py [--terms 16] [--rows 1000] [--most-rows 100000]
"""

import argparse
import time

import numpy as np
import pandas as pd
import peers
from scipy.special import expit

import bayesift as bs

BAS = (
    "bas.glm(y ~ ., data = data, family = binomial(), betaprior = bic.prior(nrow(data)), "
    'modelprior = beta.binomial(1, 1), method = "{method}", n.models = {models})'
)
FAMILIES = {
    "probit": bs.families.Binomial("probit"),
    "poisson": bs.families.Poisson(),
    "negative binomial": bs.families.NegativeBinomial(),
    "gamma": bs.families.Gamma(),
}


def simulate(rows: int, terms: int, kind: str = "logit") -> pd.DataFrame:
    """Columns with correlation 0.3, of which every fourth matters."""
    rng = np.random.default_rng(0)
    x = 0.7**0.5 * rng.normal(size=(rows, terms)) + 0.3**0.5 * rng.normal(size=(rows, 1))
    eta = x[:, ::4] @ np.resize([0.8, -0.6, 0.4, -0.2], x[:, ::4].shape[1])
    if kind in ("logit", "probit"):
        y = rng.binomial(1, expit(eta))
    else:
        mean = np.exp(eta) * (1 if kind == "poisson" else rng.gamma(3, 1 / 3, rows))
        y = mean if kind == "gamma" else rng.poisson(mean)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def enumerate_models(data: pd.DataFrame, **options: object) -> tuple[float, pd.Series]:
    """The seconds that the quickest of three whole fits takes, and its inclusion probabilities."""
    times = []
    for _ in range(3):
        time.sleep(0.2)  # OpenBLAS's threads spin for a while after the last fit.
        start = time.perf_counter()
        post = bs.fit("y ~ .", data, method=bs.methods.Enumerate(), progress=False, **options)
        times.append(time.perf_counter() - start)
    return min(times), post.inclusion


def against_bas(rows: int, terms: int) -> None:
    """BAS has the benefit of its quicker way to enumerate. It uses one thread."""
    data, models = simulate(rows, terms), 2**terms
    runs = [
        peers.run("BAS", BAS.format(method=method, models=models), data, "fit$probne0[-1]")
        for method in (("BAS", "deterministic") if peers.find(("BAS",)) else ())
    ]
    peer = min(runs, key=lambda run: run.seconds, default=None)
    print(f"\nLogistic regression, {rows:,} rows, {models:,} models\n")
    print("| tool | prior | threads | seconds | models/s | ratio to BAS | largest gap to BAS |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: |")
    if peer:
        print(f"| BAS | BIC() | 1 | {peer.seconds:.2f} | {models / peer.seconds:,.0f} | 1 | |")
    for prior in (bs.priors.BIC(), bs.priors.GPrior("effective"), bs.priors.Robust()):
        for threads in (1, None):
            seconds, inclusion = enumerate_models(
                data, family="binomial", prior=prior, threads=threads
            )
            ratio = f"{peer.seconds / seconds:.0f}" if peer else ""
            is_same = peer and prior == bs.priors.BIC()
            gap = f"{np.abs(inclusion - np.array(peer.values)).max():.0e}" if is_same else ""
            print(
                f"| bayesift | {prior} | {threads or 'all'} | {seconds:.2f} "
                f"| {models / seconds:,.0f} | {ratio} | {gap} |"
            )


def other_families(rows: int, terms: int) -> None:
    """Under the default prior, on all threads."""
    print("\n| family | seconds | models/s |\n| --- | ---: | ---: |")
    cases = {kind: (simulate(rows, terms, kind), family) for kind, family in FAMILIES.items()}
    noise = simulate(rows, terms).assign(y=np.random.default_rng(1).integers(2, size=rows))
    for kind, (data, family) in ({"logistic, pure noise": (noise, "binomial")} | cases).items():
        seconds = enumerate_models(data, family=family)[0]
        print(f"| {kind} | {seconds:.2f} | {2**terms / seconds:,.0f} |")


def growth(most_rows: int, terms: int) -> None:
    """Time is linear in the rows if the last column stays level."""
    print(f"\nLogistic regression, {2**terms:,} models\n")
    print("| rows | seconds | nanoseconds a model and row |\n| ---: | ---: | ---: |")
    for rows in (most_rows // 100, most_rows // 10, most_rows):
        seconds = enumerate_models(simulate(rows, terms), family="binomial")[0]
        print(f"| {rows:,} | {seconds:.2f} | {1e9 * seconds / rows / 2**terms:.1f} |")


def main() -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--terms", type=int, default=16)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--most-rows", type=int, default=100_000)
    arguments = parser.parse_args()
    enumerate_models(simulate(100, 4), family="binomial")  # Loading the kernels is not timed.
    against_bas(arguments.rows, arguments.terms)
    other_families(arguments.rows, arguments.terms)
    growth(arguments.most_rows, min(arguments.terms, 12))


if __name__ == "__main__":
    main()
