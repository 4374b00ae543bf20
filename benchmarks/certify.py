"""Time to a proven answer for 2⁴⁰ and 2⁵⁰ models, beside enumeration of 2³⁵.

    python benchmarks/certify.py --ozone ozone35.csv
    python benchmarks/certify.py --enumerate-seconds 100 --fls-seconds 60 600

The file holds the data set Ozone35 of the R package BayesVarSel, with the response y.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesift as bs
from bayesift.methods.certify import Certify

DATA = Path(__file__).parents[1] / "tests" / "data"
KNOWN = {case["data"]: case for case in json.loads((DATA / "certified.json").read_text())["cases"]}


def timed(data, options, **settings):
    settings = {"prior": bs.priors.GPrior(), "threads": options.threads} | settings
    start = time.perf_counter()
    post = bs.fit("y ~ .", data, progress=False, **settings)
    return post, time.perf_counter() - start


def checked_cells(name, post):
    """The bound, the distance from a separate implementation's answer, and what is proven."""
    known = KNOWN[name]
    gaps = np.abs(post.inclusion - pd.Series(known["inclusion"]))
    if not (gaps <= post.inclusion_error + known["error_bound"]).all():
        raise SystemExit(f"{name}: the reference lies outside the bound.")
    proven = [model for model in ("highest", "median") if post.diagnostics[f"{model}_proven"]]
    return f"{post.inclusion_error.max():.2g} | {gaps.max():.2g} | {', '.join(proven) or 'none'} |"


def enumeration_seconds(options):
    if options.ozone is None:
        return options.enumerate_seconds
    data, settings = pd.read_csv(options.ozone), {"method": bs.methods.Enumerate()}
    timed(bs.datasets.load("fls").iloc[:, :17], options, **settings)  # Compile.
    return timed(data, options, model_prior=bs.model_priors.Uniform(), **settings)[1]


def compare_with_enumeration(options):
    baseline = enumeration_seconds(options)
    print(f"Enumerate takes {baseline:.1f} s for the 2³⁵ models of ozone35.\n")
    print("| data | models | seconds | times as fast | bound | from the reference | proven |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |")
    for name, models in (("traps40", "2⁴⁰"), ("sparse50", "2⁵⁰")):
        data = pd.read_csv(DATA / f"{name}.csv")
        post, seconds = timed(data, options, method=Certify(options.tolerance))
        cells = f"| {name} | {models} | {seconds:.1f} | {baseline / seconds:.1f} |"
        print(cells, checked_cells(name, post), flush=True)


def follow_fls(options):
    """One run, stopped at each time and resumed from its checkpoint."""
    print("\nfls (2⁴¹ models) with GPrior('bric') and Uniform():\n")
    print("| seconds | bound | from the reference | proven |\n| ---: | ---: | ---: | --- |")
    settings = {"prior": bs.priors.GPrior("bric"), "model_prior": bs.model_priors.Uniform()}
    data, spent = bs.datasets.load("fls"), 0.0
    with tempfile.TemporaryDirectory() as folder:
        for limit in sorted(options.fls_seconds):
            method = Certify(1e-6, max_seconds=max(limit - spent, 0.01))
            path = Path(folder) / "fls"
            post, seconds = timed(data, options, method=method, checkpoint=path, **settings)
            spent += seconds
            print(f"| {spent:.0f} |", checked_cells("fls", post), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    baseline = parser.add_mutually_exclusive_group(required=True)
    baseline.add_argument("--ozone", type=Path, help="the file to enumerate")
    baseline.add_argument("--enumerate-seconds", type=float, help="its time, if already measured")
    parser.add_argument("--fls-seconds", type=float, nargs="*", default=[60.0])
    parser.add_argument("--tolerance", type=float, default=1e-3)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    timed(bs.datasets.load("uscrime_log"), options, method=Certify())  # Compile.
    compare_with_enumeration(options)
    if options.fls_seconds:
        follow_fls(options)


if __name__ == "__main__":
    main()
