"""Check that the probabilities mean what they say.

    python benchmarks/calibration.py --plot docs/images/calibration.png

Each replicate draws a model and its coefficients from the prior, simulates a response and fits it.
Terms given probability q must then be present a share q of the time, and the randomised
probability integral transforms (PIT) of a true coefficient and of a new response must be uniform.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesift as bs

TERMS = [f"x{j}" for j in range(6)]
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(48)


@dataclass(frozen=True)
class Scenario:
    family: str
    prior: object
    method: object
    rows: int
    share: float = 1.0  # of the replicates, since sampled fits take longer
    is_prior_true: bool = True  # False if the prior depends on y, so no data come from it


def scenarios():
    exact, sampled, priors = bs.methods.Enumerate(), bs.methods.Sample(tolerance=0.01), bs.priors
    return {
        "Gaussian, Robust, exact": Scenario("gaussian", priors.Robust(), exact, 20),
        "Gaussian, Robust, sampled": Scenario("gaussian", priors.Robust(), sampled, 20, 0.3),
        "logistic, UnitInformation, exact": Scenario(
            "binomial", priors.UnitInformation(), exact, 100
        ),
        "logistic, UnitInformation, sampled": Scenario(
            "binomial", priors.UnitInformation(), sampled, 100, 0.3
        ),
        "logistic, default, exact": Scenario("binomial", priors.GPrior("effective"), exact, 100),
        "logistic, Robust, exact": Scenario("binomial", priors.Robust(), exact, 100, 0.5, False),
        "logistic, BIC, exact": Scenario("binomial", priors.BIC(), exact, 100, 0.5, False),
    }


def simulate(scenario, rng):
    """A table with one more row than is fitted, and the true coefficients."""
    n, p = scenario.rows, len(TERMS)
    x = rng.standard_normal((n + 1, p)) + 0.7 * rng.standard_normal((n + 1, 1))
    held = rng.random(p) < rng.random()  # BetaBinomial(1, 1)
    beta = np.zeros(p + 1)
    if scenario.family == "gaussian":  # The intercept is 0 and σ is 1: their priors are flat.
        centred = x[:n, held] - x[:n, held].mean(axis=0)
        g = (n + 1) / (held.sum() + 1) / rng.random() ** 2 - 1  # Robust, by inverting its cdf
        beta[1:][held] = np.sqrt(g) * np.linalg.pinv(centred) @ rng.standard_normal(n)
        y = x @ beta[1:] + rng.standard_normal(n + 1)
    else:  # UnitInformation, whose slopes have the default prior too
        columns = np.column_stack([np.ones(n), x[:n, held]])
        beta[np.append(True, held)] = (
            2 * np.sqrt(n) * np.linalg.pinv(columns) @ rng.standard_normal(n)
        )
        is_flat = scenario.prior == bs.priors.GPrior("effective")
        if is_flat:  # Beyond this range of the intercept, all rows have one outcome.
            beta[0] += rng.uniform(-25, 25)
        y = 1.0 * (rng.random(n + 1) < special.expit(beta[0] + x @ beta[1:]))
        if is_flat and np.ptp(y[:n]) == 0:
            return simulate(scenario, rng)
    return pd.DataFrame(x, columns=TERMS).assign(y=y), beta[1:]


def response_pit(post, row, family, rng):
    y = row["y"].item()
    if family == "binomial":
        zero = 1 - post.predict(row).item()
        return rng.uniform(zero, 1) if y else rng.uniform(0, zero)
    # The density's integral up to y, over the angle whose tangent is the standardised response.
    centre = post.predict(row).item()
    span = np.arctan((y - centre) / 1.5) + np.pi / 2
    angles = span * (NODES + 1) / 2 - np.pi / 2
    below = row.iloc[[0] * len(angles)].assign(y=centre + 1.5 * np.tan(angles))
    density = np.exp(post.log_predictive_density(below))
    return span / 2 * NODE_WEIGHTS @ (density * 1.5 / np.cos(angles) ** 2)


@dataclass(frozen=True)
class Result:
    inclusion: np.ndarray  # replicates by terms
    present: np.ndarray
    coefficient_pit: np.ndarray
    response_pit: np.ndarray
    refused: int

    def bins(self, count=5):
        """By bin of inclusion: its mean, the share present, and the standard error of the gap."""
        labels, rows = np.minimum(self.inclusion * count, count - 1).astype(int), []
        for inside in (labels == label for label in np.unique(labels)):
            # The terms of one replicate are not independent, so its misses are summed first.
            q, present = self.inclusion * inside, self.present * inside
            variance = max(((present - q).sum(axis=1) ** 2).sum(), (q * (1 - q)).sum())
            rows.append(np.array([q.sum(), present.sum(), np.sqrt(variance)]) / inside.sum())
        return pd.DataFrame(rows, columns=["inclusion", "present", "error"])

    def summary(self):
        bins = self.bins()
        gaps = (bins["present"] - bins["inclusion"]).abs()
        coefficient, response = (
            stats.kstest(u, "uniform") for u in (self.coefficient_pit, self.response_pit)
        )
        return {
            "fits": len(self.inclusion),
            "refused": self.refused,
            "inclusion: largest gap": gaps.max(),
            "in standard errors": (gaps / bins["error"]).max(),
            "coefficient PIT: KS distance": coefficient.statistic,
            "coefficient PIT: p": coefficient.pvalue,
            "response PIT: KS distance": response.statistic,
            "response PIT: p": response.pvalue,
        }


def calibrate(scenario, replicates, seed=0):
    rng, records, refused = np.random.default_rng(seed), [], 0
    options = {"family": scenario.family, "prior": scenario.prior, "method": scenario.method}
    for replicate in range(replicates):
        data, beta = simulate(scenario, rng)
        try:
            post = bs.fit("y ~ .", data[:-1], seed=replicate, progress=False, threads=1, **options)
        except bs.InputError:  # One outcome only, or separation. A rule on the data biases nothing.
            refused += 1
            continue
        j = rng.integers(len(TERMS))
        draws = post.draws(1000, seed=replicate)[TERMS[j]]
        rank = (draws < beta[j]).sum() + rng.random() * ((draws == beta[j]).sum() + 1)
        pit = response_pit(post, data[-1:], scenario.family, rng)
        records.append((post.inclusion.to_numpy(), beta != 0, rank / 1001, pit))
    return Result(*map(np.array, zip(*records, strict=True)), refused)


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for i, (name, result) in enumerate(results.items()):
        style = {"color": f"C{i}", "linestyle": "-" if scenarios()[name].is_prior_true else ":"}
        bins = result.bins()
        gaps = bins["present"] - bins["inclusion"]
        axes[0].errorbar(
            bins["inclusion"], gaps, 2 * bins["error"], label=name, elinewidth=0.6, **style
        )
        for ax, pit in zip(axes[1:], (result.coefficient_pit, result.response_pit), strict=True):
            ax.plot(np.sort(pit), np.linspace(0, 1, len(pit)) - np.sort(pit), linewidth=1, **style)
    titles = ["Inclusion (± 2 standard errors)", "A coefficient's PIT", "A new response's PIT"]
    for ax, title in zip(axes, titles, strict=True):
        ax.axhline(0, color="black", linewidth=0.6)
        ax.set(title=title, xlabel="stated probability", xlim=(0, 1))
    axes[0].set_ylabel("observed share − stated probability")
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--plot", help="where to write the picture")
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    options = parser.parse_args()
    results = {
        name: calibrate(scenario, round(scenario.share * options.replicates), seed)
        for seed, (name, scenario) in enumerate(scenarios().items())
        if options.only in name
    }
    table = pd.DataFrame({name: result.summary() for name, result in results.items()}).T
    print(table.to_string(float_format="{:.4g}".format))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
