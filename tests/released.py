"""Calls whose results and checkpoints an earlier release wrote, for the tests that open them.

With that release installed, `python tests/released.py FOLDER` writes the files and their answers.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from trial import trial

import bayesift as bs
from bayesift.methods import Certify, Enumerate, Sample
from bayesift.model_priors import Bernoulli, BetaBinomial
from bayesift.priors import BIC, EmpiricalBayes, GPrior, Independent
from bayesift.running import Runner
from bayesift.spaces import Subsets


def rows(count=120, seed=0):
    """Level 9 of `unit` and those after it have one row each."""
    number = np.arange(count)
    data = trial(count, seed).set_axis([f"row {i}" for i in number])
    more = {"h": np.array(list("uvwx"))[number % 4], "unit": np.maximum(number % 9, number - 100)}
    return data.assign(**more, twin=2 * data.a, flag=data.c > 0)


def with_gap():
    return rows().assign(a=lambda d: d.a.mask(d.index == "row 1"))


RESULTS = {
    "gaussian": lambda: bs.fit(
        "y ~ a * C(g, Treatment('mid')) + twin + bs(b, df=4) + cr(c, df=3, constraints='center')"
        " + cc(exposure, df=3, constraints='center') + poly(size, 2) + scale(visits):C(h, Sum)",
        with_gap(),
        always="C(k)",
        weights="exposure",
        missing="drop",
        prior=EmpiricalBayes("global"),
        model_prior=BetaBinomial(expected_size=3),
        space=Subsets(max_size=6),
    ),
    "poisson": lambda: bs.fit(
        "visits ~ a + C(g, Helmert) + bs(b, df=4) + C(h, Poly) + C(k, Diff)",
        with_gap(),
        family="poisson",
        offset="log(exposure)",
        frequencies="size",
        missing="drop",
    ),
    "panel": lambda: bs.fit("y ~ a + b + c", rows(), always="C(unit)"),
    "panel-ridge": lambda: bs.fit("y ~ a + b + g", rows(), always="C(unit)", prior=Independent(1)),
    "panel-gamma": lambda: bs.fit(
        "cost ~ a + b + c", rows(), family="gamma", weights="exposure", always="C(unit)"
    ),
    "logistic": lambda: bs.fit("cured ~ a + b + g", rows(), family="binomial", event="cured"),
    "pairs": lambda: bs.fit(
        "flag ~ a + b",
        rows(60).assign(unit=np.arange(60) // 2, flag=np.arange(60) % 2 == 1),
        family="binomial",
        always="C(unit)",
    ),
    "negative-binomial": lambda: bs.fit("visits ~ a + b", rows(), family="negative_binomial"),
    "copies": lambda: bs.fit(
        "y ~ b + a + twin + c",
        rows(),
        model_prior=Bernoulli({"a": 0.01, "twin": 0.9, "b": 0.5, "c": 0.5}),
        space=Subsets(requires={"twin": "b"}),
    ),
    "dot": lambda: bs.fit("y ~ . + I(a^2)", rows()[["y", "a", "b"]]),
    "boolean": lambda: bs.fit("y ~ flag / a + b", rows()),
    "crowded": lambda: bs.fit("y ~ a + b + c + exposure + size + visits + k", rows(10)),
    "sampled": lambda: bs.fit("y ~ a * g + b + c", rows(), method=Sample(tolerance=0.05)),
}


def skewed():
    """Nearly separated, so that the release reported the moments of draws."""
    x = np.cos(np.outer(np.arange(32.0), np.arange(1, 7) ** 1.5))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + 0.5 * x[:, 1] > 0.4)
    return bs.fit("y ~ .", data, family="binomial")


def answers(post, new):
    """What a user would have noted of a result."""
    last = post.model(post.inclusion.index[:1].tolist())  # It is scored afresh after loading.
    return {
        "inclusion": post.inclusion.to_dict(),
        "highest_model": list(post.highest_model.terms),
        "first_term": [last.log_bayes_factor, last.log_prior, last.probability],
        "coefficients": post.coefficients["mean"].to_dict(),
        "predictions": post.predict_interval(new).to_dict("list"),
        "log_density": post.log_predictive_density(new).tolist(),
    }


def call(name, formula, entry=bs.fit, rows=None, **options):
    """Bundled data, since a checkpoint knows its data to the bit."""
    data = bs.datasets.load(name)[:rows]
    if name == "pima":
        data = data.assign(unit=np.arange(len(data)) % 5, old=data["age"] > 30)
        data = data.assign(pair=data.index // 2, odd=data.index % 2)
    return lambda **more: entry(formula, data, **options | more)


CHECKPOINTS = {
    "hald": call("hald", "y ~ .", prior=GPrior(), method=Enumerate()),
    "crime": call("uscrime_log", "y ~ ."),
    "certified": call("uscrime_log", "y ~ .", method=Certify()),
    "sampled": call("uscrime_log", "y ~ .", method=Sample(tolerance=0.05)),
    "search": call("fls", "y ~ .", bs.search, method=bs.methods.Hybrid(evaluations=3000)),
    "tuned": call("hald", "y ~ .", prior=EmpiricalBayes("global")),
    "crowded": call("uscrime_log", "y ~ M + Ed + Po1 + LF + NW + U1 + GDP", rows=10),
    "panel": call("pima", "bmi ~ glu + bp + skin", always="C(unit)"),
    "dot": call("hald", "y ~ . + I(x1^2)"),
    "boolean": call("pima", "bmi ~ old / skin"),
    "copies": call(
        "hald",
        "y ~ x1 + I(2 * x1) + x2",
        model_prior=Bernoulli({"x1": 0.1, "I(2 * x1)": 0.5, "x2": 0.5}),
    ),
    "logistic": call("pima", "type ~ glu + bp + bmi", family="binomial"),
    "logistic-bic": call("pima", "type ~ glu + bp + bmi", family="binomial", prior=BIC()),
    "pairs": call(
        "pima", "odd ~ glu + bp", rows=60, family="binomial", always="C(pair)", prior=BIC()
    ),
    "gamma": call("pima", "ped ~ glu + bp", family="gamma", weights="age", prior=GPrior()),
}


def interrupted(run, path, after=0):
    """Stop a call when it reports its progress."""
    stop = mock.patch.object(Runner, "report", side_effect=[*[None] * after, KeyboardInterrupt])
    with stop, suppress(KeyboardInterrupt):
        run(checkpoint=path)


def write(folder):
    new = rows(5, seed=1).reset_index(drop=True).assign(visits=[4, 6, 4, 0, 14])
    noted = {"new": new.to_dict("list")}
    for name, fit in RESULTS.items():
        (post := fit()).save(folder / f"{name}.bayesift")
        noted[name] = answers(post, pd.DataFrame(noted["new"]))
    (post := skewed()).save(folder / "skewed.bayesift")
    noted["skewed"] = post.coefficients[["mean", "sd"]].to_dict("list")
    few = bs.datasets.load("pima")[:120]
    bs.fit("type ~ glu", few, family="binomial").save(folder / "mildly-skewed.bayesift")
    (folder / "answers.json").write_text(json.dumps(noted) + "\n")
    for name, run in CHECKPOINTS.items():
        run(checkpoint=folder / f"{name}.checkpoint")
    for name in ("hald", "crime", "sampled"):
        interrupted(CHECKPOINTS[name], folder / f"{name}-midway.checkpoint")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
