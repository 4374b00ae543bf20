"""Enumerate ordinal and multinomial models, beside loops over R's polr and multinom.

python benchmarks/categorical.py [--terms 14] [--rows 1000] [--labels 4] [--peer-models 100]
"""

import argparse

import numpy as np
import pandas as pd
import peers
from glm import enumerate_models
from scipy.special import softmax

import bayesift as bs

KINDS = {
    "ordinal logit": (bs.families.Ordinal(), "MASS", "polr(f, data{more})"),
    "ordinal probit": (
        bs.families.Ordinal("probit"),
        "MASS",
        'polr(f, data, method = "probit"{more})',
    ),
    "multinomial": (bs.families.Multinomial(), "nnet", "multinom(f, data, trace = FALSE{more})"),
}
LOOP = """{{
    data$y <- factor(data$y)
    sapply(c({formulas}), function(f) as.numeric(logLik({fitter})))
}}"""
GLASS = ["RI", "Na", "Mg", "Al", "Si"]  # With more of its columns, the types are separated.


def simulate(rows: int, terms: int, labels: int, is_ordered: bool) -> pd.DataFrame:
    """Columns with correlation 0.3, of which every fourth matters."""
    rng = np.random.default_rng(0)
    x = 0.7**0.5 * rng.normal(size=(rows, terms)) + 0.3**0.5 * rng.normal(size=(rows, 1))
    slopes = np.resize([0.8, -0.6, 0.4, -0.2], x[:, ::4].shape[1])
    if is_ordered:
        y = pd.qcut(x[:, ::4] @ slopes + rng.logistic(size=rows), labels, labels=False)
    else:
        logits = (x[:, ::4] * slopes) @ rng.normal(size=(len(slopes), labels))
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def loop(kind: str, data: pd.DataFrame, held: np.ndarray, more: str = "") -> peers.Run:
    """R's maximum of the log-likelihood, for each row of a matrix of models by terms."""
    _, package, fitter = KINDS[kind]
    formulas = ",\n".join(" + ".join(["y ~ 1", *data.columns[:-1][model]]) for model in held)
    fitter = fitter.format(more=more)
    return peers.run(package, LOOP.format(formulas=formulas, fitter=fitter), data, "fit")


def speed(rows: int, terms: int, labels: int, peer_models: int) -> None:
    """R fits a random sample of the models, at its default tolerance. Both use one thread."""
    held = np.random.default_rng(0).random((peer_models, terms)) < 0.5
    print(f"\n{rows:,} rows, {labels} labels, {2**terms:,} models\n")
    print("| family | R, models/s | BIC(), models/s | ratio | default prior, models/s | ratio |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for kind, (family, package, _) in KINDS.items():
        data = simulate(rows, terms, labels, package == "MASS")
        enumerate_models(data.iloc[:, -3:], family=family)  # Loading the kernels is not timed.
        peer, cells = peer_models / loop(kind, data, held).seconds, []
        for prior in (bs.priors.BIC(), None):
            rate = 2**terms / enumerate_models(data, family=family, prior=prior, threads=1)[0]
            cells += [f"{rate:,.0f}", f"{rate / peer:.0f}"]
        print(f"| {kind} | {peer:.0f} | {' | '.join(cells)} |")


def agreement() -> None:
    """On the forensic glass data of MASS, with R's tolerance tightened."""
    read = peers.run(
        "MASS", f"data.matrix(fgl[c{(*GLASS, 'type')}])", pd.DataFrame({"a": [0]}), "fit"
    )
    data = pd.DataFrame(np.reshape(read.values, (len(GLASS) + 1, -1)).T, columns=[*GLASS, "y"])
    data[GLASS] = (data[GLASS] - data[GLASS].mean()) / data[GLASS].std()  # as R's optimiser needs
    held = (np.arange(2 ** len(GLASS))[:, None] >> np.arange(len(GLASS))) % 2 > 0
    cost = held.sum(axis=1) * (data["y"].nunique() - 1) / 2 * np.log(len(data))
    logs = np.array(loop("multinomial", data, held, ", reltol = 1e-16, maxit = 5000").values) - cost
    options = {"prior": bs.priors.BIC(), "model_prior": bs.model_priors.Uniform()}
    post = bs.fit("y ~ .", data, family="multinomial", **options)
    own = [post.model(np.array(GLASS)[model].tolist()).log_bayes_factor for model in held]
    gaps = np.abs(own - (logs - logs[0])), np.abs(post.inclusion - softmax(logs) @ held)
    print(
        f"\nOver {len(held)} multinomial models of fgl under BIC(), the largest gap to R is "
        f"{gaps[0].max():.0e} in a maximum and {gaps[1].max():.0e} in an inclusion probability."
    )


def main() -> None:
    """Print the table of speeds, and the agreement."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--terms", type=int, default=14)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--labels", type=int, default=4)
    parser.add_argument("--peer-models", type=int, default=100)
    arguments = parser.parse_args()
    if len(peers.find(("MASS", "nnet"))) == 2:
        speed(arguments.rows, arguments.terms, arguments.labels, arguments.peer_models)
        agreement()


if __name__ == "__main__":
    main()
