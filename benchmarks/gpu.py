"""Check enumeration on a GPU against known answers, and time it beside this machine's CPU.

    python benchmarks/gpu.py
    python benchmarks/gpu.py ozone35.csv --all

The file holds the data set Ozone35 of the R package BayesVarSel, with the response y. The exit
status is 1 if an answer is wrong, or if the 2⁴¹ models of fls take more than a minute.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import pandas as pd

import bayesift as bs

HERE = Path(__file__).parent
CASES = json.loads((HERE / "exact.json").read_text())["cases"]
SETTINGS = {
    "GPrior()": bs.priors.GPrior(),
    "GPrior('bric')": bs.priors.GPrior("bric"),
    "Uniform()": bs.model_priors.Uniform(),
    "BetaBinomial()": bs.model_priors.BetaBinomial(),
}
TOLERANCE = 1e-6
MOST_SECONDS = {"fls": 60}


def timed(data, device, **settings):
    start = time.perf_counter()
    post = bs.fit("y ~ .", data, method=bs.methods.Enumerate(device=device), **settings)
    return post, time.perf_counter() - start


def figures(post):
    """A result in the form of a case of exact.json."""
    return {
        "log_evidence": post.log_evidence,
        "inclusion": post.inclusion.to_dict(),
        "top": post.models.to_dict("records"),
    }


def largest_error(post, case):
    """Over the log evidence, the inclusion probabilities and the best models. NaN is an error."""
    ours = figures(post)
    listed = {frozenset(model["terms"]): model for model in ours["top"]}
    errors = [ours["log_evidence"] - case["log_evidence"]]
    errors += [ours["inclusion"][term] - value for term, value in case["inclusion"].items()]
    for rank, model in enumerate(case["top"][:10]):
        same = listed.get(frozenset(model["terms"]), {})
        errors += [
            same.get(key, float("inf")) - model[key] for key in ("log_bayes_factor", "probability")
        ]
        errors.append(ours["top"][rank]["probability"] - model["probability"])
    return pd.Series(errors).abs().max(skipna=False)


def beside_the_cpu(terms):
    """Each kernel on the first columns of fls. Says whether the devices agree."""
    fls = bs.datasets.load("fls")
    small, data = (fls[["y", *fls.columns.drop("y")[:count]]] for count in (16, terms))
    print(f"| 2^{terms} models of fls | compiling, s | GPU, s | CPU, s | CPU / GPU | difference |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    agree = True
    for prior in (bs.priors.GPrior("bric"), bs.priors.Robust()):
        _, compiling = timed(small, "cuda", prior=prior)
        timed(small, "cpu", prior=prior)
        (gpu, fast), (cpu, slow) = (timed(data, device, prior=prior) for device in ("cuda", "cpu"))
        moments = (gpu.coefficients - cpu.coefficients)[["mean", "sd"]]
        in_sds = moments.div(cpu.coefficients["sd"], axis=0).abs().to_numpy().max()
        error = pd.Series([largest_error(gpu, figures(cpu)), in_sds]).max(skipna=False)
        agree &= error <= 1e-9
        print(
            f"| {prior} | {compiling:.1f} | {fast:.2f} | {slow:.2f} | {slow / fast:.1f} "
            f"| {error:.0e} |",
            flush=True,
        )
    return agree


def against_known_answers(tables):
    """Each case whose data are given. Says whether all pass."""
    print("\n| data | models | seconds | models a second | largest error | allowed | verdict |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
    verdicts = []
    for case in CASES:
        if (name := case["data"]) not in tables:
            continue
        settings = {key: SETTINGS[case[key]] for key in ("prior", "model_prior")}
        post, seconds = timed(tables[name], "cuda", **settings)
        error, allowed = largest_error(post, case), TOLERANCE + case["error_bound"]
        is_quick = seconds <= MOST_SECONDS.get(name, float("inf"))
        verdicts.append(("pass" if is_quick else "SLOW") if error <= allowed else "WRONG")
        print(
            f"| {name} | 2^{len(post.inclusion)} | {seconds:.1f} | {post.space_size / seconds:.2g} "
            f"| {error:.1e} | {allowed:.1e} | {verdicts[-1]} |",
            flush=True,
        )
    return set(verdicts) == {"pass"}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("ozone35", type=Path, nargs="?", help="without it, that case is left out")
    parser.add_argument("--all", action="store_true", help="add sparse50, which has 2⁵⁰ models")
    parser.add_argument("--terms", type=int, default=33, help="of fls, to compare with the CPU")
    options = parser.parse_args()
    simulated = ["traps40", "sparse50"] if options.all else ["traps40"]
    tables = {name: pd.read_csv(HERE.parent / "tests/data" / f"{name}.csv") for name in simulated}
    tables["fls"] = bs.datasets.load("fls")
    if options.ozone35:
        tables["ozone35"] = pd.read_csv(options.ozone35)
    try:
        passed = [beside_the_cpu(options.terms), against_known_answers(tables)]
    except bs.InputError as error:
        sys.exit(str(error))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
