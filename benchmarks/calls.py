"""Every public call, beside the fit that it follows and beside the last release.

python benchmarks/calls.py --release b41bc46 [--only tall] [--calls print best_model]

The release is a git revision, or the folder of a checkout. Each call gets a result with nothing
cached, after a rehearsal on a few rows has compiled what it needs.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from startup import ROOT, checkout_of

NEW_ROWS = 10_000
SHAPES = {"small": (300, 14), "middling": (2000, 24), "tall": (100_000, 12), "wide": (300, 2000)}
RESPONSES = {
    "gaussian": lambda rng, eta: eta + rng.standard_normal(len(eta)),
    "binomial": lambda rng, eta: rng.binomial(1, expit(2 * eta - 0.5)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "negative_binomial": lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "student_t": lambda rng, eta: eta + rng.standard_t(3, len(eta)),
    "cox": lambda rng, eta: rng.exponential(np.exp(-eta)),
    "ordinal": lambda rng, eta: np.digitize(2 * eta + rng.logistic(size=len(eta)), [-1, 0, 1.5]),
    "multinomial": lambda rng, eta: np.array(["a", "b", "c"])[
        (np.outer(eta, [0, 2, -1]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)
    ],
}


def simulated(family, rows, columns):
    """Correlated columns in mixed units, with effects that fade from sure to doubtful."""
    rng = np.random.default_rng(columns)
    x = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        x[:, j] = 0.6 * x[:, j - 1] + 0.8 * x[:, j]
    eta = x[:, [0, 2, 4, 5, 6, 7]] @ np.append(
        [0.5, -0.4, 0.3], np.array([4, -3, 2]) / np.sqrt(rows)
    )
    data = pd.DataFrame(x * 10.0 ** rng.integers(-2, 3, columns)).add_prefix("x")
    data["y"] = RESPONSES[family](rng, eta)
    if family == "cox":
        return "Surv(y, event) ~ .", data.assign(event=rng.random(rows) < 0.7), {}
    return "y ~ .", data, {"family": family}


def many_levels():
    _, data, _ = simulated("gaussian", 20_000, 8)
    site = np.random.default_rng(0).integers(1000, size=len(data))
    return "y ~ . + C(site)", data.assign(site=site, y=data.y + np.sin(site)), {}


def fixed_effects(family):
    formula, data, options = simulated(family, 6000, 8)
    return formula, data.assign(site=np.arange(6000) % 200), options | {"always": "C(site)"}


def breast_cancer():
    from sklearn.datasets import load_breast_cancer

    x, y = load_breast_cancer(return_X_y=True)
    return "y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), {"family": "binomial"}


CASES = {
    f"{family}, {shape}": (simulated, family, *size)
    for family in RESPONSES
    for shape, size in SHAPES.items()
} | {
    "gaussian, 200,000 × 10": (simulated, "gaussian", 200_000, 10),
    "gaussian, a factor of 1,000 levels": (many_levels,),
    "gaussian, fixed effects": (fixed_effects, "gaussian"),
    "poisson, fixed effects": (fixed_effects, "poisson"),
    "binomial, breast cancer": (breast_cancer,),
}


def calls(formula, data, options, folder):
    """Each is a function of a result."""
    import bayesift as bs
    from bayesift import sklearn

    new = data.sample(min(NEW_ROWS, 10**6 // data.shape[1]), replace=True, random_state=0)
    new[data.columns[:4]] *= np.linspace(0.9, 1.1, len(new))[:, None]
    family, x = options.get("family"), data.drop(columns="y")
    is_class = family in ("binomial", "multinomial")

    def estimator(_):
        if "always" in options or "Surv" in formula or family == "ordinal":
            raise NotImplementedError
        if is_class:
            return sklearn.BMAClassifier().fit(x, data.y).predict_proba(x)
        return sklearn.BMARegressor(family=family).fit(x, data.y).predict(x)

    def command(_):
        data.to_parquet(folder / "data.parquet")
        flags = [each for name, value in options.items() for each in (f"--{name}", value)]
        line = [sys.executable, "-m", "bayesift", "fit", folder / "data.parquet", formula, *flags]
        subprocess.run(line, check=True, capture_output=True)

    return {
        "fit": lambda _: bs.fit(formula, data, progress=False, **options),
        "print": str,
        "best_model": lambda post: post.best_model,
        "recommended_model": lambda post: post.recommended_model,
        "coefficients": lambda post: post.coefficients,
        "models": lambda post: post.models,
        "jointness": lambda post: post.jointness(),
        "draws": lambda post: post.draws(4000),
        "predict": lambda post: post.predict(new),
        "predict_interval": lambda post: post.predict_interval(new),
        "log_predictive_density": lambda post: post.log_predictive_density(new),
        "contrast": lambda post: post.contrast(new[:200], new[200:400]),
        "choose": lambda post: post.choose(at=new[:100]),
        "report": lambda post: post.report(folder / "report.html"),
        "save and load": lambda post: (post.save(folder / "post"), bs.load(folder / "post")),
        "search": lambda _: bs.search(formula, data, progress=False, **options),
        "cross_validate": lambda _: bs.cross_validate(formula, data, folds=5, **options),
        "sensitivity": lambda _: bs.sensitivity(formula, data, **options),
        "scikit-learn": estimator,
        "the command": command,
    }


def measure(case, names, clock):
    """Print a line of seconds for each call that this version has for the case."""
    import bayesift as bs

    warnings.simplefilter("ignore")
    (make, *arguments), missing = CASES[case], (bs.InputError, AttributeError, NotImplementedError)
    with tempfile.TemporaryDirectory() as folder:
        every = calls(*make(*arguments), Path(folder))
        try:
            stored = pickle.dumps(every["fit"](None))
        except bs.InputError:
            return
        for name in (each for each in every if each in (names or every) or each == "fit"):
            try:
                seconds = [_timed(every[name], pickle.loads(stored), clock)]
                if seconds[0] < 1 or name == "fit":  # A first call also loads its kernels.
                    seconds.append(_timed(every[name], pickle.loads(stored), clock))
            except missing:
                continue
            print(json.dumps([name, min(seconds)]), flush=True)


def _timed(call, post, clock):
    start = clock()
    call(post)
    return clock() - start


def times(checkout, case):
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    line = [sys.executable, __file__, *sys.argv[1:], "--measure", case]
    lines = subprocess.run(line, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return dict(map(json.loads, lines.splitlines()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the cases' names")
    parser.add_argument("--calls", nargs="+")
    parser.add_argument("--cpu", action="store_true", help="time the processor, not the clock")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        clock = (lambda: sum(os.times()[:4])) if given.cpu else time.perf_counter
        return measure(given.measure, given.calls, clock)
    print("| data | call | seconds | ÷ the fit | the release, s | times as fast |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        release = given.release and checkout_of(given.release, folder)
        for case in (each for each in CASES if any(part in each for part in given.only)):
            now, then = times(ROOT, case), times(release, case) if release else {}
            for name, seconds in now.items():
                seconds, old = max(seconds, 1e-3), then.get(name)
                beside = f"{old:.3g} | {old / seconds:.3g}" if old else "|"
                share = seconds / max(now["fit"], 1e-3)
                print(f"| {case} | {name} | {seconds:.3g} | {share:.2g} | {beside} |", flush=True)
    return None


if __name__ == "__main__":
    main()
