"""Cox and conditional logistic regression beside R's survival: agreement, speed and growth.

python benchmarks/survival.py [agreement] [speed] [growth] [pairs]
"""

import argparse
import io
import itertools
import subprocess
import time

import numpy as np
import pandas as pd
import peers
from scipy.special import expit, softmax

import bayesift as bs

ROWS, TERMS, TIMED = 1000, 14, 150  # R's loop is timed on so many of the models.
REAL = {
    "veteran": ("Surv(time, status)", "trt celltype karno diagtime age prior", ""),
    "na.omit(lung)": ("Surv(time, status)", "age ph.ecog ph.karno meal.cal wt.loss", "sex"),
    "heart": ("Surv(start, stop, event)", "age year surgery transplant", ""),
    "infert": ("case", "spontaneous induced", "stratum"),
    "subset(infert, age > 23)": ("case", "spontaneous induced parity education", "age"),
}
EACH_SUBSET = """{{
    subsets <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), length(terms <- c({terms})))))
    apply(subsets[{chosen}, ], 1, function(held) {fit})
}}"""
FORMULA = 'as.formula(paste(c("{response} ~ {strata}", terms[held]), collapse = " + "))'
# The compiled routine that coxph calls, with the matrices made beforehand.
BARE = (
    "coxph.fit(x[, held, drop = FALSE], y, NULL, NULL, NULL, control, NULL, 'efron', NULL, "
    "resid = FALSE)$loglik[2]"
)
BARE_SET_UP = (
    "x <- as.matrix(data[1:14]); y <- Surv(data$time, data$status); control <- coxph.control()"
)


def simulate(kind: str, rows: int = ROWS, terms: int = TERMS) -> tuple[pd.DataFrame, str, str]:
    """A table, its response and strata. Columns are correlated 0.3, and every fourth matters."""
    rng = np.random.default_rng(0)
    x = 0.7**0.5 * rng.normal(size=(rows, terms)) + 0.3**0.5 * rng.normal(size=(rows, 1))
    eta = x[:, ::4] @ np.resize([0.8, -0.6, 0.4, -0.2], x[:, ::4].shape[1])
    data = pd.DataFrame(x).add_prefix("x")
    if kind.startswith("Cox"):
        event, end = rng.exponential(np.exp(-eta)), rng.exponential(3, rows)
        data = data.assign(time=np.minimum(event, end), status=1 * (event < end))
        if "late" in kind:
            return data.assign(start=data.time * rng.random(rows)), "Surv(start, time, status)", ""
        return data, "Surv(time, status)", ""
    cases, controls = map(int, kind.split()[0].split(":"))
    sets = np.arange(rows) // (cases + controls)
    ranks = pd.Series(eta + rng.logistic(size=rows)).groupby(sets).rank()
    return data.assign(case=1 * (ranks > controls), set=sets), "case", "set"


def fit(
    data: pd.DataFrame, response: str, strata: str, terms: list[str], **options: object
) -> bs.Posterior:
    """By enumeration, on one thread."""
    formula = f"{response} ~ {' + '.join(terms)}" + f" + strata({strata})" * bool(strata)
    family = "cox" if "Surv" in response else "binomial"
    method = bs.methods.Enumerate()
    return bs.fit(formula, data, family=family, method=method, threads=1, progress=False, **options)


def loop(response: str, strata: str, terms: list[str], chosen: str, each: str = "") -> str:
    """R's code for the maxima of some subsets' likelihoods."""
    formula = FORMULA.format(response=response, strata=f"strata({strata})" if strata else "1")
    each = each or f"tail({'coxph' if 'Surv' in response else 'clogit'}({formula}, data)$loglik, 1)"
    return EACH_SUBSET.format(terms=", ".join(map(repr, terms)), chosen=chosen, fit=each)


def agreement() -> None:
    """On R's own data sets, under BIC with equal prior probabilities."""
    print("\n| data | models | gap in a maximum | in inclusion |\n| --- | ---: | ---: | ---: |")
    for name, (response, names, strata) in REAL.items():
        code = f"library(survival); write.csv({name}, row.names = FALSE)"
        data = pd.read_csv(io.StringIO(subprocess.check_output(["Rscript", "-e", code], text=True)))
        terms = names.split()
        maxima = np.array(
            peers.run("survival", loop(response, strata, terms, "TRUE"), data, "fit").values
        )
        post = fit(
            data,
            response,
            strata,
            terms,
            prior=bs.priors.BIC(),
            model_prior=bs.model_priors.Uniform(),
        )
        held = np.array(list(itertools.product([0, 1], repeat=len(terms))))[:, ::-1]
        events = data[response.strip(")").split()[-1]]
        if "Surv" not in response:
            events = events[events.groupby(data[strata]).transform("nunique") > 1]
        widths = [data[t].nunique() - 1 if data[t].dtype.kind == "O" else 1 for t in terms]
        logs = maxima - maxima[0] - held @ widths * np.log((events == events.max()).sum()) / 2
        own = [post.model(list(np.compress(each, terms))).log_bayes_factor for each in held]
        gaps = np.abs(own - logs).max(), np.abs(post.inclusion - softmax(logs) @ held).max()
        print(f"| {name} | {len(held)} | {gaps[0]:.0e} | {gaps[1]:.0e} |")


def speed() -> None:
    """Whole fits under the default prior, against a loop over a sample of the same models."""
    print(f"\n{ROWS:,} rows and {TERMS} terms\n")
    print("| design | R's fitter | its models/s | ours | ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    terms, chosen = [f"x{j}" for j in range(TERMS)], f"1 + sample({2**TERMS - 1}, {TIMED})"
    for kind in ("Cox", "Cox, late entry", "1:1 sets", "1:4 sets", "2:3 sets", "10:15 sets"):
        data, response, strata = simulate(kind)
        fit(data, response, strata, terms[:2])  # Loading the kernels is not timed.
        start = time.perf_counter()
        fit(data, response, strata, terms)
        own = 2**TERMS / (time.perf_counter() - start)
        calls = {"coxph" if "Surv" in response else "clogit": loop(response, strata, terms, chosen)}
        if kind == "Cox":
            calls["coxph.fit"] = (
                f"{{ {BARE_SET_UP}; {loop(response, strata, terms, chosen, BARE)} }}"
            )
        for name, call in calls.items():
            peer = TIMED / peers.run("survival", call, data, repeats=2).seconds
            print(f"| {kind} | {name} | {peer:,.0f} | {own:,.0f} | {own / peer:.0f} |")


def growth() -> None:
    """Time is linear in the rows if the last column stays level. It includes their sorting."""
    print("\nCox regression, 32 models\n\n| rows | seconds | nanoseconds a model and row |")
    print("| ---: | ---: | ---: |")
    terms = [f"x{j}" for j in range(5)]
    fit(*simulate("Cox"), terms)
    for rows in (10**4, 10**5, 10**6):
        problem, start = simulate("Cox", rows, len(terms)), time.perf_counter()
        fit(*problem, terms)
        seconds = time.perf_counter() - start
        print(f"| {rows:,} | {seconds:.2f} | {1e9 * seconds / rows / 2 ** len(terms):.0f} |")


def pairs(count: int = 100, size: int = 150) -> None:
    """One of eight terms has the coefficient 0.7, and the pairs are an `always` factor."""
    print("\n| likelihood | noise terms over ½ | mean coefficient |\n| --- | ---: | ---: |")
    for name, is_conditional in (("conditional", True), ("plain", False)):
        noise, slopes = [], []
        for rng in map(np.random.default_rng, range(count)):
            x = rng.normal(size=(2 * size, 8))
            first = rng.random(size) < expit(0.7 * (x[::2, 0] - x[1::2, 0]))
            data = pd.DataFrame(x).add_prefix("x").assign(y=np.c_[first, ~first].ravel())
            family = bs.families.Binomial(conditional=is_conditional)
            post = bs.fit(
                "y ~ .", data.assign(pair=data.index // 2), family=family, always="C(pair)"
            )
            noise.append(post.inclusion[1:] > 0.5)
            slopes.append(post.coefficients["mean"]["x0"])
        print(f"| {name} | {np.mean(noise):.1%} | {np.mean(slopes):.3f} |")


def main() -> None:
    """Print the tables that are asked for; by default all."""
    parts = {each.__name__: each for each in (agreement, speed, growth, pairs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    has_peer = peers.find(("survival",))
    for name in parser.parse_args().parts or parts:
        if has_peer or name in ("growth", "pairs"):
            parts[name]()


if __name__ == "__main__":
    main()
